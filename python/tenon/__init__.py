"""Matrix products on the CPU and on CUDA, for NumPy, PyTorch and all that speaks DLPack.

`tenon.torch` adds gradients.
"""

from importlib import import_module
from types import ModuleType

from tenon._core import PackedMatrix
from tenon._core import version as __version__
from tenon._devices import Device, devices, get_num_threads, set_num_threads
from tenon._products import grouped_matmul, matmul, pack

__all__ = [
    "Device",
    "PackedMatrix",
    "__version__",
    "devices",
    "get_num_threads",
    "grouped_matmul",
    "matmul",
    "pack",
    "set_num_threads",
]


def __getattr__(name: str) -> ModuleType:
    # PyTorch is optional, and slow to import.
    if name == "torch":
        return import_module("tenon.torch")
    raise AttributeError(f"module 'tenon' has no attribute {name!r}")
