"""Tenon's products and convolutions, with gradients.

`tenon.torch.spconv` and `tenon.torch.open3d` have the layers of those libraries.
"""

from tenon.torch import open3d, spconv
from tenon.torch._continuous import continuous_conv
from tenon.torch._convolutions import sparse_conv, sparse_max_pool, submanifold_conv
from tenon.torch._products import Linear, linear, matmul

__all__ = [
    "Linear",
    "continuous_conv",
    "linear",
    "matmul",
    "open3d",
    "sparse_conv",
    "sparse_max_pool",
    "spconv",
    "submanifold_conv",
]
