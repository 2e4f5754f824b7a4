"""Convolution on the occupied cells of a grid."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any, Literal, NamedTuple

import numpy as np

from tenon import _core
from tenon._arguments import Arguments, cast, common_float, type_of
from tenon._libraries import describe, is_tensor, pytorch
from tenon._products import Activation, number_of_activation

Sizes = int | Sequence[int]
Form = Literal["submanifold", "regular", "transposed"]
# In the order of tenon::conv_form.
_FORMS = ("submanifold", "regular", "transposed")
_NO_SITES = np.zeros((0, 3), "int32")


class Geometry(NamedTuple):
    """What a map is made from, besides its sites."""

    kernel_size: Sequence[int]
    form: int
    stride: Sequence[int]
    padding: Sequence[int]
    dilation: Sequence[int]
    grid: Sequence[int]

    def numbers(self) -> list[int]:
        return [
            self.form,
            *self.kernel_size,
            *self.stride,
            *self.padding,
            *self.dilation,
            *self.grid,
        ]

    @classmethod
    def from_numbers(cls, numbers: Sequence[int]) -> "Geometry":
        kernel_size, *others = (list(numbers[at : at + 3]) for at in range(1, 16, 3))
        return cls(kernel_size, numbers[0], *others)


class NeighbourMap:
    """Which input each tap of each output reads. Layers with one geometry may share it.

    It never changes. A pickle holds its sites and geometry, from which loading builds it again.

    Along each axis, input i reaches output o by tap t if:

    - submanifold: i = o + (t - kernel_size // 2) * dilation. The outputs are the inputs, in order.
    - regular: i = o * stride - padding + t * dilation.
    - transposed: o = i * stride - padding + t * dilation.

    Args:
        coords: Distinct integer rows, [N, 3], or [N, 4] with a batch number first.
        grid: The input's size, which the last two forms need. It gives the output's, outside which
            they drop sites.
    """

    _is_inverted = False
    _built: _core.Map | None = None
    _recorded: Any = None
    """The input and output sites before any inversion, as tensors that a tracer has seen."""

    def __init__(
        self,
        coords: Any,
        kernel_size: Sizes = 3,
        form: Form = "submanifold",
        *,
        stride: Sizes = 1,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        grid: Sizes = 0,
    ) -> None:
        call = Arguments("tenon.NeighbourMap")
        self.kernel_size = tuple(call.sizes("kernel_size", kernel_size))
        self._geometry = Geometry(
            self.kernel_size,
            call.choice("form", form, _FORMS),
            call.sizes("stride", stride),
            call.sizes("padding", padding),
            call.sizes("dilation", dilation),
            call.sizes("grid", grid),
        )
        if is_tensor(coords) and pytorch().is_recording():
            self._like = coords
            self._recorded = import_module("tenon.torch._sparse_operators").record_sites(
                coords, self._geometry
            )
        else:
            self._like = call.integers("coords", coords)
            self._built = _core.build_map(describe, self._like, *self._geometry)

    @property
    def _compiled(self) -> _core.Map:
        if self._built is None:
            self._like = Arguments("tenon.NeighbourMap").integers("coords", self._recorded[0])
            built = _core.build_map(describe, self._like, *self._geometry)
            self._built = built.inverted() if self._is_inverted else built
        return self._built

    @property
    def inputs(self) -> int:
        return self.inverted().outputs

    @property
    def outputs(self) -> int:
        if self._built is not None:
            return self._built.outputs
        count: int = self._recorded[not self._is_inverted].shape[0]
        return count

    @property
    def pairs(self) -> int:
        return self._compiled.pairs

    @property
    def output_grid(self) -> tuple[int, ...]:
        if self._is_inverted:
            return tuple(self._geometry.grid)
        built = self._built or _core.build_map(describe, _NO_SITES, *self._geometry)
        return tuple(built.output_grid)

    def output_coords(self) -> Any:
        """A fresh int32 array, with the columns of `coords`."""
        if is_tensor(self._like) and pytorch().is_recording():
            ends = import_module("tenon.torch._sparse_operators").sites_of(self)
            return ends[not self._is_inverted].int().clone()
        sites = self._compiled.output_sites(describe, self._like)
        return sites if self._like.shape[1] == 4 else sites[:, 1:]

    def inverted(self) -> "NeighbourMap":
        """The same pairs and taps, from the outputs to the inputs: an inverse convolution's map."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), _is_inverted=not self._is_inverted)
        other._built = self._built and self._built.inverted()
        return other

    def __copy__(self) -> "NeighbourMap":
        return self

    def __deepcopy__(self, memo: object) -> "NeighbourMap":
        return self

    def __getstate__(self) -> dict[str, Any]:
        # The caller may have changed `coords` since, so they come from the map.
        coords = (self if self._is_inverted else self.inverted()).output_coords()
        geometry = self._geometry._asdict() | {"form": _FORMS[self._geometry.form]}
        return {"arguments": geometry | {"coords": coords}, "is_inverted": self._is_inverted}

    def __setstate__(self, state: dict[str, Any]) -> None:
        built = NeighbourMap(**state["arguments"])
        vars(self).update(vars(built.inverted() if state["is_inverted"] else built))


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


def submanifold_map(call: Arguments, coords: Any, weights: Any, dilation: Sizes) -> NeighbourMap:
    shape = tuple(call.array("weights", weights).shape)
    if len(shape) != 5:
        raise ValueError(
            f"{call.call}: weights has shape {shape}, but must be [kd, kh, kw, Cin, Cout]."
        )
    return NeighbourMap(coords, shape[:3], dilation=dilation)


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
) -> Any:
    """`sparse_conv` with a submanifold map of `coords`. Rows keep their order."""
    neighbours = submanifold_map(Arguments("tenon.submanifold_conv"), coords, weights, dilation)
    return sparse_conv(neighbours, features, weights, bias, activation=activation)
