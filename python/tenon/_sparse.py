"""Convolution on the occupied cells of a grid."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from tenon import _core
from tenon._arguments import Arguments, cast, common_float, type_of
from tenon._libraries import UNSEEN, describe, is_recorded, is_tensor, pytorch
from tenon._products import Activation, number_of_activation

Sizes = int | Sequence[int]
Form = Literal["submanifold", "regular", "transposed"]
# In the order of tenon::conv_form.
FORMS = ("submanifold", "regular", "transposed")
_NO_SITES = np.zeros((0, 3), "int32")


class Geometry(NamedTuple):
    """What a map is made from, besides its sites."""

    form: str
    kernel_size: Sequence[int]
    stride: Sequence[int]
    padding: Sequence[int]
    dilation: Sequence[int]
    grid: Sequence[int] = (0, 0, 0)
    allow_duplicates: bool = False
    crop: Sequence[int] = (-1, 0, 0, 0)
    """tenon::output_crop's batches and grid."""

    def numbers(self) -> list[int]:
        """As the compiled part and PyTorch's operators take it."""
        sizes = *self.kernel_size, *self.stride, *self.padding, *self.dilation, *self.grid
        return [FORMS.index(self.form), *sizes, int(self.allow_duplicates), *self.crop]


def find_map(inputs: Any, outputs: Any, geometry: list[int]) -> _core.Map:
    """The map for which two tensors stand in a graph. See tenon.torch._sparse_operators."""
    library = pytorch()
    found: _core.Map | None = library.built_maps.get(outputs)
    if found is None:
        coords = Arguments("tenon.NeighbourMap").integers("coords", inputs)
        found = _core.build_map(library.describe_memory, coords, geometry, None)
        library.built_maps[outputs] = found
    return found


class NeighbourMap:
    """Which input each tap of each output reads. Layers with one geometry may share it.

    It never changes. A pickle holds its sites and geometry, from which loading builds it again.

    Along each axis, input i reaches output o by tap t if:

    - submanifold: i = o + (t - kernel_size // 2) * dilation. The outputs are the inputs, in order.
      It takes no stride or padding.
    - regular: i = o * stride - padding + t * dilation.
    - transposed: o = i * stride - padding + t * dilation.

    Args:
        coords: Integer rows, [N, 3], or [N, 4] with a batch number first.
        grid: The input's size, which must hold every site. The outputs are then those of a dense
            convolution. Without it, every site that is reached is an output.
        allow_duplicates: Rows may share a site, and all add to whatever it reaches. In the
            submanifold form each keeps its own output, whose centre tap reads that row alone.
    """

    _is_inverted = False
    _built: _core.Map | None = None
    _sites: Any = None
    """For tensors, the input and output sites before any inversion."""

    def __init__(
        self,
        coords: Any,
        kernel_size: Sizes = 3,
        form: Form = "submanifold",
        *,
        stride: Sizes = 1,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        grid: Sizes | None = None,
        allow_duplicates: bool = False,
    ) -> None:
        call = Arguments("tenon.NeighbourMap")
        call.choice("form", form, FORMS)
        geometry = Geometry(
            form,
            call.sizes("kernel_size", kernel_size),
            call.sizes("stride", stride),
            call.sizes("padding", padding),
            call.sizes("dilation", dilation),
            call.sizes("grid", 0 if grid is None else grid),
            bool(allow_duplicates),
        )
        if not is_recorded(coords):
            coords = call.integers("coords", coords)
        self._build(coords.clone() if is_tensor(coords) else coords, geometry)

    def _build(self, coords: Any, geometry: Geometry, earlier: _core.Map | None = None) -> None:
        """The outputs of `earlier` are the same as `coords`."""
        self._like, self._geometry = coords, geometry
        self.kernel_size = tuple(geometry.kernel_size)
        if is_recorded(coords):
            from tenon.torch._sparse_operators import output_sites

            self._sites = coords, output_sites(coords, geometry.numbers())
            return
        self._built = _core.build_map(describe, coords, geometry.numbers(), earlier)
        if is_tensor(coords):
            keeps_sites = geometry.form == "submanifold"
            self._sites = coords, coords.detach() if keeps_sites else self._read_outputs()
            pytorch().built_maps[self._sites[1]] = self._built

    def _read_outputs(self) -> Any:
        sites = self._compiled.output_sites(describe, self._like)
        return sites if self._like.shape[1] == 4 else sites[:, 1:]

    @property
    def _compiled(self) -> _core.Map:
        if self._built is None:
            if pytorch().is_recording():
                raise ValueError(f"tenon.NeighbourMap: {UNSEEN}")
            self._like = Arguments("tenon.NeighbourMap").integers("coords", self._like)
            built = find_map(self._sites[0], self._sites[1], self._geometry.numbers())
            self._built = built.inverted() if self._is_inverted else built
        return self._built

    @property
    def inputs(self) -> int:
        return self.inverted().outputs

    @property
    def outputs(self) -> int:
        if self._sites is None:
            return self._compiled.outputs
        count: int = self._sites[0 if self._is_inverted else 1].shape[0]
        return count

    @property
    def pairs(self) -> int:
        return self._compiled.pairs

    @property
    def output_grid(self) -> tuple[int, ...] | None:
        """None if the map has no grid."""
        built = _core.build_map(describe, _NO_SITES, self._geometry.numbers(), None)
        grid = (built.inverted() if self._is_inverted else built).output_grid
        return tuple(grid) if any(grid) else None

    def output_coords(self) -> Any:
        """A fresh int32 array, with the columns of `coords`."""
        if is_recorded(self._like):
            return self._sites[0 if self._is_inverted else 1].int().clone()
        return self._read_outputs()

    def inverted(self) -> "NeighbourMap":
        """The same pairs and taps, from the outputs to the inputs: an inverse convolution's map."""
        other = object.__new__(type(self))
        other._like, other._geometry, other._sites = self._like, self._geometry, self._sites
        other.kernel_size, other._is_inverted = self.kernel_size, not self._is_inverted
        if not is_recorded(self._like):
            other._built = self._compiled.inverted()
        return other

    def __copy__(self) -> "NeighbourMap":
        return self

    def __deepcopy__(self, memo: object) -> "NeighbourMap":
        return self

    def __getstate__(self) -> dict[str, Any]:
        # The caller may have changed `coords` since, so they come from the map.
        coords = (self if self._is_inverted else self.inverted()).output_coords()
        geometry = self._geometry._asdict()
        return {"coords": coords, "geometry": geometry, "is_inverted": self._is_inverted}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._build(state["coords"], Geometry(**state["geometry"]))
        if state["is_inverted"]:
            vars(self).update(vars(self.inverted()))


def checked_operands(
    call: Arguments, neighbours: NeighbourMap, features: Any, weights: Any, bias: Any
) -> tuple[Any, Any, Any]:
    """All three have one type."""
    if not isinstance(neighbours, NeighbourMap):
        raise TypeError(f"{call.call}: the map is a {type(neighbours).__name__}.")
    features, weights = call.floats("features", features), call.floats("weights", weights)
    if tuple(weights.shape[:-2]) != neighbours.kernel_size:
        raise ValueError(
            f"{call.call}: weights has shape {tuple(weights.shape)}, but must be "
            f"{neighbours.kernel_size} and then the channels in and out."
        )
    if features.dtype != weights.dtype:
        dtype = common_float(features, weights)
        features, weights = cast(features, dtype), cast(weights, dtype)
    if bias is not None:
        bias = cast(call.floats("bias", bias), type_of(features))
    return features, weights, bias


def submanifold_map(
    call: Arguments, coords: Any, weights: Any, dilation: Sizes, allow_duplicates: bool
) -> NeighbourMap:
    shape = tuple(call.array("weights", weights).shape)
    if len(shape) != 5:
        raise ValueError(
            f"{call.call}: weights has shape {shape}, but must be [kd, kh, kw, Cin, Cout]."
        )
    return NeighbourMap(coords, shape[:3], dilation=dilation, allow_duplicates=allow_duplicates)


def sparse_conv(
    neighbours: NeighbourMap,
    features: Any,
    weights: Any,
    bias: Any = None,
    *,
    activation: Activation | None = None,
) -> Any:
    """Returns out[o] = activation(bias + the sum of features[i] @ weights[t] over the map's pairs).

    Args:
        neighbours: The map.
        features: [inputs, Cin], of float64, float32, bfloat16 or float16.
        weights: [kd, kh, kw, Cin, Cout]. The first three axes follow the coordinates' columns.
        bias: [Cout].
        activation: "relu", "gelu", "gelu_tanh" or "silu".
    """
    call = Arguments("tenon.sparse_conv")
    operands = checked_operands(call, neighbours, features, weights, bias)
    number = number_of_activation(call.call, activation)
    return neighbours._compiled.convolve(describe, *operands, number)


def submanifold_conv(
    coords: Any,
    features: Any,
    weights: Any,
    bias: Any = None,
    *,
    dilation: Sizes = 1,
    activation: Activation | None = None,
    allow_duplicates: bool = False,
) -> Any:
    """`sparse_conv` with a submanifold map of `coords`. Rows keep their order."""
    call = Arguments("tenon.submanifold_conv")
    neighbours = submanifold_map(call, coords, weights, dilation, allow_duplicates)
    return sparse_conv(neighbours, features, weights, bias, activation=activation)
