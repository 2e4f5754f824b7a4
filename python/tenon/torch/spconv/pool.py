"""Pooling layers."""

from collections.abc import Hashable
from typing import Any

import torch
from torch import Tensor

from tenon._arguments import Arguments
from tenon._sparse import Sizes
from tenon.torch._convolutions import sparse_max_pool
from tenon.torch._eager import eager
from tenon.torch._point_operators import voxel_means
from tenon.torch.spconv._absent import FOUR_AXES, absent
from tenon.torch.spconv._counting import CountingModule
from tenon.torch.spconv._pairs import IndiceData, Window, check_input, connect
from tenon.torch.spconv._sites import take_rows
from tenon.torch.spconv.core import ConvAlgo, SparseConvTensor
from tenon.torch.spconv.modules import SparseModule


class _Pool(CountingModule):
    ndim: int

    def __init__(
        self,
        ndim: int,
        kernel_size: Sizes = 3,
        stride: Sizes | None = 1,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        indice_key: Hashable = None,
        subm: bool = False,
        algo: ConvAlgo | None = None,
        record_voxel_count: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(name)
        call = Arguments(type(self).__name__)
        if subm or ndim not in (1, 2, 3):
            raise NotImplementedError(f"{call.call}: it has 1 to 3 axes, and no submanifold form.")
        self.ndim, self.indice_key, self.subm, self.algo = ndim, indice_key, subm, algo
        self.kernel_size = call.sizes("kernel_size", kernel_size, ndim)
        self.stride = call.sizes("stride", kernel_size if stride is None else stride, ndim)
        self.padding = call.sizes("padding", padding, ndim)
        self.dilation = call.sizes("dilation", dilation, ndim)
        if record_voxel_count:
            self._start_counting()

    def _reduce(self, pairs: IndiceData, features: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, input: SparseConvTensor) -> SparseConvTensor:
        check_input(type(self).__name__, input, self.ndim)
        window = Window("regular", self.kernel_size, self.stride, self.padding, self.dilation)
        pairs, out = connect(type(self).__name__, self.indice_key, window, input)
        out.features = self._reduce(pairs, input.features)
        self._note_outputs(out.indices.shape[0])
        return out


class SparseMaxPool(_Pool):
    """The maximum over a regular layer's pairs. As in spconv it starts at 0, so is never less."""

    def _reduce(self, pairs: IndiceData, features: Tensor) -> Tensor:
        largest = sparse_max_pool(pairs.output.neighbours, features)
        return largest.masked_fill(largest < 0, 0)


class SparseAvgPool(_Pool):
    """The mean over a regular layer's pairs, in which absent sites do not count."""

    @eager
    def _reduce(self, pairs: IndiceData, features: Tensor) -> Tensor:
        table = pairs.outputs_by_tap()
        inputs, taps = (table >= 0).nonzero().unbind(1)
        outputs, count = table[inputs, taps].long(), pairs.output.neighbours.outputs
        means: Tensor = voxel_means(take_rows(features, inputs), outputs, count)
        return means


class _WithAxes(_Pool):
    """Its stride is by default its kernel's size."""

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        indice_key: Hashable = None,
        *more: Any,
        **others: Any,
    ) -> None:
        sizes = kernel_size, stride, padding, dilation
        super().__init__(self.ndim, *sizes, indice_key, False, *more, **others)


class SparseMaxPool1d(_WithAxes, SparseMaxPool):
    ndim = 1


class SparseMaxPool2d(_WithAxes, SparseMaxPool):
    ndim = 2


class SparseMaxPool3d(_WithAxes, SparseMaxPool):
    ndim = 3


class SparseAvgPool1d(_WithAxes, SparseAvgPool):
    ndim = 1


class SparseAvgPool2d(_WithAxes, SparseAvgPool):
    ndim = 2


class SparseAvgPool3d(_WithAxes, SparseAvgPool):
    ndim = 3


SparseMaxPool4d = absent("SparseMaxPool4d", FOUR_AXES, SparseMaxPool)


class SparseGlobalMaxOrAvgPool(SparseModule):
    """Gives [batch, C]. A cloud without sites gets zeros."""

    def __init__(self, is_mean: bool, name: str | None = None) -> None:
        super().__init__(name)
        self.is_mean = is_mean

    def forward(self, input: SparseConvTensor) -> Tensor:
        features, clouds = input.features, input.indices[:, 0].long()
        if self.is_mean:
            means: Tensor = voxel_means(features, clouds, input.batch_size)
            return means
        result = features.new_full((input.batch_size, features.shape[1]), -torch.inf)
        result = result.scatter_reduce(0, clouds[:, None].expand_as(features), features, "amax")
        is_empty = result.new_ones(input.batch_size, 1, dtype=torch.bool).index_fill(0, clouds, 0)
        return result.masked_fill(is_empty, 0)


class SparseGlobalAvgPool(SparseGlobalMaxOrAvgPool):
    def __init__(self, name: str | None = None) -> None:
        super().__init__(True, name)


class SparseGlobalMaxPool(SparseGlobalMaxOrAvgPool):
    def __init__(self, name: str | None = None) -> None:
        super().__init__(False, name)
