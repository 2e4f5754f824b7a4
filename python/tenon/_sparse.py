"""Convolution on the occupied cells of a grid."""

import copy
from collections.abc import Sequence
from typing import Any, Literal

from tenon import _core
from tenon._arguments import Arguments, cast, common_float, type_of
from tenon._libraries import describe
from tenon._products import Activation, number_of_activation

Sizes = int | Sequence[int]
Form = Literal["submanifold", "regular", "transposed"]
# In the order of tenon::conv_form.
_FORMS = ("submanifold", "regular", "transposed")


class NeighbourMap:
    """Which input each tap of each output reads. Layers with one geometry may share it.

    Along each axis, input i reaches output o by tap t if:

    - submanifold: i = o + (t - kernel_size // 2) * dilation. The outputs are the inputs, in order.
    - regular: i = o * stride - padding + t * dilation.
    - transposed: o = i * stride - padding + t * dilation.

    Args:
        coords: Distinct integer rows, [N, 3], or [N, 4] with a batch number first.
        grid: The input's size, which the last two forms need. It gives the output's, outside which
            they drop sites.
    """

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
        self._like = call.integers("coords", coords)
        self.kernel_size = tuple(call.sizes("kernel_size", kernel_size))
        self._compiled = _core.build_map(
            describe,
            self._like,
            self.kernel_size,
            call.choice("form", form, _FORMS),
            call.sizes("stride", stride),
            call.sizes("padding", padding),
            call.sizes("dilation", dilation),
            call.sizes("grid", grid),
        )

    @property
    def inputs(self) -> int:
        return self._compiled.inputs

    @property
    def outputs(self) -> int:
        return self._compiled.outputs

    @property
    def pairs(self) -> int:
        return self._compiled.pairs

    @property
    def output_grid(self) -> tuple[int, ...]:
        return tuple(self._compiled.output_grid)

    def output_coords(self) -> Any:
        """A fresh int32 array, with the columns of `coords`."""
        sites = self._compiled.output_sites(describe, self._like)
        return sites if self._like.shape[1] == 4 else sites[:, 1:]

    def inverted(self) -> "NeighbourMap":
        """The same pairs and taps, from the outputs to the inputs: an inverse convolution's map."""
        other = copy.copy(self)
        other._compiled = self._compiled.inverted()
        return other

    def __deepcopy__(self, memo: object) -> "NeighbourMap":
        return self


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
