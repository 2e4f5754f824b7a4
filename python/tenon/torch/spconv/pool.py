"""Pooling layers."""

from collections.abc import Hashable

from tenon._arguments import Arguments
from tenon._sparse import Sizes
from tenon.torch._convolutions import sparse_max_pool
from tenon.torch._eager import eager
from tenon.torch.spconv._pairs import Geometry, check_input, connect
from tenon.torch.spconv.core import ConvAlgo, SparseConvTensor
from tenon.torch.spconv.modules import SparseModule


class _MaxPool(SparseModule):
    ndim: int

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        indice_key: Hashable = None,
        algo: ConvAlgo | None = None,
        record_voxel_count: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(name)
        call = Arguments(type(self).__name__)
        self.kernel_size = call.sizes("kernel_size", kernel_size, self.ndim)
        self.stride = call.sizes("stride", kernel_size if stride is None else stride, self.ndim)
        self.padding = call.sizes("padding", padding, self.ndim)
        self.dilation = call.sizes("dilation", dilation, self.ndim)
        self.indice_key = indice_key

    @eager
    def forward(self, input: SparseConvTensor) -> SparseConvTensor:
        check_input(type(self).__name__, input, self.ndim)
        geometry = Geometry("regular", self.kernel_size, self.stride, self.padding, self.dilation)
        neighbours, out = connect(type(self).__name__, self.indice_key, geometry, input)
        out.features = sparse_max_pool(neighbours, input.features)
        return out


class SparseMaxPool3d(_MaxPool):
    """The maximum over a regular layer's pairs. As in spconv it starts at 0, so is never less."""

    ndim = 3


class SparseMaxPool2d(_MaxPool):
    ndim = 2
