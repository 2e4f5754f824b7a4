"""The convolution layers."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import torch
from torch import nn

from tenon._arguments import Arguments
from tenon._sparse import Form, Sizes
from tenon.torch._convolutions import convolve_sites
from tenon.torch._products import linear
from tenon.torch.spconv._absent import FOUR_AXES, OWN_KERNELS, absent
from tenon.torch.spconv._counting import CountingModule
from tenon.torch.spconv._pairs import Window, check_input, connect, connect_back
from tenon.torch.spconv.core import ConvAlgo, SparseConvTensor


class SparseConvolution(CountingModule):
    """The base of every form. `weight` is [out_channels, *kernel_size, in_channels].

    `algo`, `fp32_accum` and `large_kernel_fast_algo` are ignored: sums are never narrower than f32.
    """

    bias: nn.Parameter | None
    output_padding: Sequence[int] = (0, 0, 0)
    act_type: Any = None

    def __init__(
        self,
        ndim: int,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes = 3,
        stride: Sizes = 1,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        bias: bool = True,
        subm: bool = False,
        output_padding: Sizes = 0,
        transposed: bool = False,
        inverse: bool = False,
        indice_key: Hashable = None,
        algo: ConvAlgo | None = None,
        fp32_accum: bool | None = None,
        record_voxel_count: bool = False,
        act_type: Any = None,
        act_alpha: float = 0,
        act_beta: float = 0,
        large_kernel_fast_algo: bool = False,
        name: str | None = None,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__(name)
        call = Arguments(type(self).__name__)
        if groups != 1:
            raise ValueError(f"{call.call}: groups is {groups}, but must be 1.")
        if ndim not in (1, 2, 3):
            raise ValueError(f"{call.call}: ndim is {ndim}, but must be from 1 to 3.")
        self.ndim, self.in_channels, self.out_channels = ndim, in_channels, out_channels
        self.kernel_size = call.sizes("kernel_size", kernel_size, ndim)
        self.stride = call.sizes("stride", stride, ndim)
        self.padding = call.sizes("padding", padding, ndim)
        self.dilation = call.sizes("dilation", dilation, ndim)
        self.output_padding = call.sizes("output_padding", output_padding, ndim)
        self.act_type, self.act_alpha, self.act_beta = act_type, act_alpha, act_beta
        self.fp32_accum = fp32_accum
        if record_voxel_count and not subm and not inverse:
            self._start_counting(device)
        self.subm, self.transposed, self.inverse = subm, transposed, inverse
        self.groups, self.indice_key, self.algo = groups, indice_key, algo
        self.conv1x1 = math.prod(self.kernel_size) == 1 and (subm or math.prod(self.stride) == 1)
        self.weight_shape = [out_channels, *self.kernel_size, in_channels]
        self.weight = nn.Parameter(torch.empty(self.weight_shape, device=device, dtype=dtype))
        self.register_parameter(
            "bias", nn.Parameter(self.weight.new_empty(out_channels)) if bias else None
        )
        self.reset_parameters()

    def reset_parameters(self) -> None:
        bound = max(1, math.prod(self.weight.shape[1:])) ** -0.5
        for parameter in self.parameters(recurse=False):
            nn.init.uniform_(parameter, -bound, bound)

    def extra_repr(self) -> str:
        return (
            f"{self.in_channels}, {self.out_channels}, kernel_size={self.kernel_size}, "
            f"stride={self.stride}, padding={self.padding}, dilation={self.dilation}, "
            f"bias={self.bias is not None}, indice_key={self.indice_key!r}"
        )

    def is_inverseable(self) -> bool:
        return self.indice_key is not None and not self.subm

    def _keeps_each_row(self, x: SparseConvTensor) -> bool:
        """Such a layer is a plain product, which neither reads nor stores pairs."""
        if self.inverse:
            return self.conv1x1 and self.indice_key not in x.indice_dict
        return self.conv1x1 and (self.subm or not any([*self.padding, *self.output_padding]))

    def forward(
        self, input: SparseConvTensor, add_input: SparseConvTensor | None = None
    ) -> SparseConvTensor:
        if self.act_type is not None and getattr(self.act_type, "name", "") != "None_":
            raise NotImplementedError("Tenon's spconv has no act_type: add the activation's layer.")
        out = self._convolve(input)
        return out if add_input is None else out + add_input

    def _convolve(self, input: SparseConvTensor) -> SparseConvTensor:
        layer, weight = type(self).__name__, self.weight
        check_input(layer, input, self.ndim)
        features = input.features
        if features.ndim != 2 or features.shape[1] != self.in_channels:
            raise ValueError(
                f"{layer}: features has shape {tuple(features.shape)}, but the layer takes "
                f"{self.in_channels} channels."
            )
        if self.conv1x1:
            # spconv reads one tap's memory with no transpose, and its checkpoints depend on that.
            taps = weight.reshape(1, self.in_channels, self.out_channels)
        else:
            taps = weight.movedim(0, -1)
        if self._keeps_each_row(input):
            return input.replace_feature(linear(features, taps[0].t(), self.bias))
        if self.inverse:
            neighbours, out = connect_back(layer, self.indice_key, self.kernel_size, input)
        else:
            form: Form = (
                "submanifold" if self.subm else "transposed" if self.transposed else "regular"
            )
            sizes = self.kernel_size, self.stride, self.padding, self.dilation, self.output_padding
            pairs, out = connect(layer, self.indice_key, Window(form, *sizes), input)
            neighbours = pairs.output.neighbours
            self._note_outputs(out.indices.shape[0])
        out.features = convolve_sites(neighbours, features, taps, self.bias)
        return out


_LAST_ARGUMENTS = ["large_kernel_fast_algo", "name"]


def _named(names: list[str], values: tuple[Any, ...]) -> dict[str, Any]:
    if len(values) > len(names):
        raise TypeError(f"a layer's last arguments are {names}, but it was given {values}.")
    return dict(zip(names, values, strict=False))


class _Forward(SparseConvolution):
    _ndim: int
    _form: Form

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        bias: bool = True,
        indice_key: Hashable = None,
        algo: ConvAlgo | None = None,
        fp32_accum: bool | None = None,
        *more: Any,
        **others: Any,
    ) -> None:
        names = ["record_voxel_count"] * (self._form != "submanifold") + _LAST_ARGUMENTS
        super().__init__(
            self._ndim,
            in_channels,
            out_channels,
            kernel_size,
            stride,
            padding,
            dilation,
            groups,
            bias,
            subm=self._form == "submanifold",
            transposed=self._form == "transposed",
            indice_key=indice_key,
            algo=algo,
            fp32_accum=fp32_accum,
            **_named(names, more),
            **others,
        )


class _Inverse(SparseConvolution):
    _ndim: int

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        indice_key: Hashable,
        bias: bool = True,
        algo: ConvAlgo | None = None,
        fp32_accum: bool | None = None,
        *more: Any,
        **others: Any,
    ) -> None:
        sizes = self._ndim, in_channels, out_channels, kernel_size
        others.update(_named(_LAST_ARGUMENTS, more), algo=algo, fp32_accum=fp32_accum)
        super().__init__(*sizes, bias=bias, inverse=True, indice_key=indice_key, **others)


class SubMConv3d(_Forward):
    """Its outputs are its input's sites, in order. It ignores `stride` and `padding`."""

    _ndim, _form = 3, "submanifold"


class SparseConv3d(_Forward):
    """Its outputs are the sites of a dense convolution that an input reaches."""

    _ndim, _form = 3, "regular"


class SparseConvTranspose3d(_Forward):
    """Its outputs are the sites of a dense transposed convolution that an input reaches."""

    _ndim, _form = 3, "transposed"


class SparseInverseConv3d(_Inverse):
    """Leads back to the input's sites of the regular layer or pool with its `indice_key`."""

    _ndim = 3


class SubMConv2d(_Forward):
    _ndim, _form = 2, "submanifold"


class SparseConv2d(_Forward):
    _ndim, _form = 2, "regular"


class SparseConvTranspose2d(_Forward):
    _ndim, _form = 2, "transposed"


class SparseInverseConv2d(_Inverse):
    _ndim = 2


class SubMConv1d(_Forward):
    _ndim, _form = 1, "submanifold"


class SparseConv1d(_Forward):
    _ndim, _form = 1, "regular"


class SparseConvTranspose1d(_Forward):
    _ndim, _form = 1, "transposed"


class SparseInverseConv1d(_Inverse):
    _ndim = 1


SubMConv4d = absent("SubMConv4d", FOUR_AXES, SparseConvolution)
SparseConv4d = absent("SparseConv4d", FOUR_AXES, SparseConvolution)
SparseConvTranspose4d = absent("SparseConvTranspose4d", FOUR_AXES, SparseConvolution)
SparseInverseConv4d = absent("SparseInverseConv4d", FOUR_AXES, SparseConvolution)
SparseConvolutionBase = absent("SparseConvolutionBase", OWN_KERNELS)
FILTER_HWIO = False
