"""Convolution over lists of neighbours, as Open3D defines it."""

import sys
from typing import Any, NamedTuple

from tenon import _core
from tenon._arguments import Arguments, cast, common_float
from tenon._libraries import describe, is_tensor

# In the orders of tenon::coordinate_mapping and tenon::interpolation.
MAPPINGS = ("identity", "ball_to_cube_radial", "ball_to_cube_volume_preserving")
INTERPOLATIONS = ("linear", "linear_border", "nearest_neighbor")


class PairTerms(NamedTuple):
    """What tenon::pair_terms holds. An importance, the divisors or the offset may be empty."""

    index: Any
    row_splits: Any
    choices: list[int]
    """normalize; the filter's three sizes; mapping, interpolation, align_corners and transposed."""
    kernel_index: Any
    pair_importance: Any
    input_importance: Any
    output_importance: Any
    input_divisors: Any
    input_positions: Any
    output_positions: Any
    extents: Any
    offset: Any


class Terms:
    """Gathers the operands and their PairTerms. Each method adds one group of arguments."""

    kernel_index: Any = None
    pair_importance: Any = None
    input_importance: Any = None
    output_importance: Any = None
    input_divisors: Any = None
    input_positions: Any = None
    output_positions: Any = None
    extents: Any = None
    offset: Any = None
    placement: tuple[int, ...] = (0,) * 7
    normalize = False

    def __init__(
        self, call: str, filters: Any, features: Any, index: Any, row_splits: Any, *positions: Any
    ) -> None:
        self.call = arguments = Arguments(call)
        self.filters = arguments.floats("filters", filters)
        self.features = arguments.floats("inp_features", features)
        self.index = arguments.integers("neighbors_index", index)
        self.row_splits = arguments.integers("neighbors_row_splits", row_splits, "int64")
        self.result_type = common_float(self.features, self.filters)
        self.positions = [arguments.reals("the positions", given) for given in positions]
        widest = common_float(self.features, self.filters, *self.positions)
        self.dtype = widest if widest == "float64" else "float32"

    def _reals(self, role: str, given: Any) -> Any:
        if given is None:
            return None
        if not is_tensor(self.features):
            return cast(self.call.reals(role, given), self.dtype)
        torch = sys.modules["torch"]
        if isinstance(given, int | float):
            return self.features.new_full((), given, dtype=getattr(torch, self.dtype))
        array = cast(self.call.reals(role, given), self.dtype)
        return torch.as_tensor(array, device=self.features.device)

    def place(
        self,
        extents: Any,
        offset: Any,
        align_corners: bool,
        coordinate_mapping: str,
        interpolation: str,
        transposed: bool = False,
    ) -> "Terms":
        if self.filters.ndim != 5:
            raise ValueError(
                f"{self.call.call}: filters has shape {tuple(self.filters.shape)}, "
                "but must be [z, y, x, Cin, Cout]."
            )
        self.input_positions, self.output_positions = [cast(p, self.dtype) for p in self.positions]
        extents = self._reals("extents", extents)
        if extents is None:
            extents = self.output_positions[:0]
        self.extents = extents if extents.ndim > 1 else extents.reshape(-1, 1)
        self.offset = self._reals("offset", offset)
        self.placement = (
            *self.filters.shape[:3],
            self.call.choice("coordinate_mapping", coordinate_mapping, MAPPINGS),
            self.call.choice("interpolation", interpolation, INTERPOLATIONS),
            int(bool(align_corners)),
            int(transposed),
        )
        return self

    def choose_taps(self, kernel_index: Any) -> "Terms":
        self.kernel_index = self.call.integers("neighbors_kernel_index", kernel_index)
        return self

    def weigh(self, inputs: Any, pairs: Any, normalize: bool) -> "Terms":
        self.input_importance = self._reals("inp_importance", inputs)
        self.pair_importance = self._reals("neighbors_importance", pairs)
        self.normalize = bool(normalize)
        return self

    def weigh_transposed(
        self, outputs: Any, pairs: Any, normalize: bool, input_sums: Any, input_splits: Any
    ) -> "Terms":
        self.output_importance = self._reals("out_importance", outputs)
        self.pair_importance = self._reals("neighbors_importance", pairs)
        if normalize:
            self.input_divisors = self._reals("inp_neighbors_importance_sum", input_sums)
        if normalize and (self.input_divisors is None or 0 in self.input_divisors.shape):
            splits = self.call.integers("inp_neighbors_row_splits", input_splits, "int64")
            self.input_divisors = cast(splits[1:] - splits[:-1], self.dtype)
        return self

    def operands(self) -> tuple[Any, Any]:
        """The features and filters, in the type of the work."""
        return cast(self.features, self.dtype), cast(self.filters, self.dtype)

    def pairs(self) -> PairTerms:
        choices = [int(self.normalize), *self.placement]
        others = [getattr(self, name) for name in PairTerms._fields[3:]]
        return PairTerms(self.index, self.row_splits, choices, *others)


def continuous_conv(
    filters: Any,
    out_positions: Any,
    extents: Any,
    offset: Any,
    inp_positions: Any,
    inp_features: Any,
    inp_importance: Any,
    neighbors_index: Any,
    neighbors_importance: Any,
    neighbors_row_splits: Any,
    align_corners: bool = False,
    coordinate_mapping: str = "ball_to_cube_radial",
    normalize: bool = False,
    interpolation: str = "linear",
    max_temp_mem_MB: int = 64,
    allow_tf32: bool = False,
) -> Any:
    """Open3D's continuous convolution, over neighbours such as `radius_search` finds.

    Args:
        filters: [z, y, x, Cin, Cout].
        out_positions: [M, 3], as x, y and z.
        extents: The filter's diameter, which is positive: a number, or [1 or M, 1 or 3].
        offset: [3], in cells, or None. Unused with `align_corners`.
        inp_positions: [N, 3].
        inp_features: [N, Cin].
        inp_importance: A factor for each input. None or an empty array means ones.
        neighbors_index: The inputs of each output in turn.
        neighbors_importance: A factor for each of those, likewise.
        neighbors_row_splits: [M + 1], where each output's neighbours start.
        align_corners: The outer cells' centres, not their faces, lie on the filter's edge.
        coordinate_mapping: "identity", "ball_to_cube_radial" or "ball_to_cube_volume_preserving".
        normalize: Divides each output by the sum of its `neighbors_importance`.
        interpolation: "linear", "linear_border" or "nearest_neighbor".
        max_temp_mem_MB: A hint, which changes no result.
        allow_tf32: A permission that is never used: products keep float32's precision.
    """
    terms = Terms(
        "tenon.continuous_conv",
        filters,
        inp_features,
        neighbors_index,
        neighbors_row_splits,
        inp_positions,
        out_positions,
    )
    terms.place(extents, offset, align_corners, coordinate_mapping, interpolation)
    terms.weigh(inp_importance, neighbors_importance, normalize)
    result = _core.continuous_conv(describe, terms.pairs(), *terms.operands(), None)
    return cast(result, terms.result_type)
