"""Matrix products, attention and point-cloud convolutions, on the CPU and on CUDA.

Arrays are those of NumPy, PyTorch and all that speaks DLPack. `tenon.torch` adds gradients.
"""

from importlib import import_module
from types import ModuleType

from tenon._attention import attention, varlen_attention
from tenon._compiler import CompileError, get_include
from tenon._continuous import continuous_conv
from tenon._core import PackedMatrix, QuantizedMatrix
from tenon._core import version as __version__
from tenon._devices import Device, devices, get_num_threads, set_num_threads
from tenon._files import PointCloud, read_cloud
from tenon._points import Neighbours, Voxels, knn_search, radius_search, voxelize
from tenon._products import grouped_matmul, matmul, pack
from tenon._quantized import quantize
from tenon._sparse import NeighbourMap, sparse_conv, submanifold_conv

__all__ = [
    "CompileError",
    "Device",
    "NeighbourMap",
    "Neighbours",
    "PackedMatrix",
    "PointCloud",
    "QuantizedMatrix",
    "Voxels",
    "__version__",
    "attention",
    "continuous_conv",
    "devices",
    "get_include",
    "get_num_threads",
    "grouped_matmul",
    "knn_search",
    "matmul",
    "pack",
    "quantize",
    "radius_search",
    "read_cloud",
    "set_num_threads",
    "sparse_conv",
    "submanifold_conv",
    "varlen_attention",
    "voxelize",
]


def __getattr__(name: str) -> ModuleType:
    # PyTorch is optional, and slow to import.
    if name == "torch":
        return import_module("tenon.torch")
    raise AttributeError(f"module 'tenon' has no attribute {name!r}")
