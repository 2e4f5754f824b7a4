"""The layers of `spconv.pytorch`, under its names and with its checkpoints."""

from tenon.torch.spconv import conv, core, modules, pool, utils
from tenon.torch.spconv.conv import (
    SparseConv2d,
    SparseConv3d,
    SparseConvTranspose2d,
    SparseConvTranspose3d,
    SparseInverseConv2d,
    SparseInverseConv3d,
    SubMConv2d,
    SubMConv3d,
)
from tenon.torch.spconv.core import ConvAlgo, SparseConvTensor
from tenon.torch.spconv.modules import Identity, SparseModule, SparseSequential, ToDense
from tenon.torch.spconv.pool import SparseMaxPool2d, SparseMaxPool3d

__all__ = [
    "ConvAlgo",
    "Identity",
    "SparseConv2d",
    "SparseConv3d",
    "SparseConvTensor",
    "SparseConvTranspose2d",
    "SparseConvTranspose3d",
    "SparseInverseConv2d",
    "SparseInverseConv3d",
    "SparseMaxPool2d",
    "SparseMaxPool3d",
    "SparseModule",
    "SparseSequential",
    "SubMConv2d",
    "SubMConv3d",
    "ToDense",
    "conv",
    "core",
    "modules",
    "pool",
    "utils",
]
