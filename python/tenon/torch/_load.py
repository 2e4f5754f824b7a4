"""A user's own kernel, as a function of tensors."""

import ctypes
import os
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor

from tenon import _core
from tenon._compiler import compiled, find_nvcc
from tenon._libraries import describe
from tenon.torch._eager import eager


def load(source: str | os.PathLike[str], function: str = "run") -> Callable[..., None]:
    """Compiles C++ for the devices found, or takes it from the cache.

    Args:
        source: The text, or a file's path. A string without a `(` is a path.
        function: The name of `void function(const tenon::queue&, ...)`. Its other parameters are
            views, pointers and numbers.

    Returns:
        That function, less the queue. It runs on its tensors' device and the current stream.
    """
    if not all(part.isidentifier() for part in function.split("::")):
        raise ValueError(f"tenon.torch.load: function is {function!r}, which is not a name.")
    gpus = [torch.cuda.get_device_capability(i) for i in range(torch.cuda.device_count())]
    if isinstance(source, str) and "(" in source and not os.path.isfile(source):
        library = compiled(source.encode(), "<source>", Path.cwd(), function, gpus)
    else:
        path = Path(source)
        library = compiled(path.read_bytes(), str(path), path.parent, function, gpus)
    address = ctypes.cast(ctypes.CDLL(str(library)).tenon_entry, ctypes.c_void_p).value or 0
    has_nvcc = find_nvcc() is not None

    @eager
    def call(*arguments: Tensor | float) -> None:
        for number, value in enumerate(arguments):
            if not isinstance(value, Tensor | int | float):
                raise TypeError(
                    f"tenon.torch.load: argument {number} is a {type(value).__name__}, but must be "
                    "a tensor or a number."
                )
            if isinstance(value, Tensor) and value.is_cuda and not has_nvcc:
                raise RuntimeError("tenon.torch.load: CUDA needs nvcc, on PATH or in CUDA_HOME.")
        plain = tuple(int(value) if isinstance(value, bool) else value for value in arguments)
        torch.autograd.graph.increment_version(_core.call_loaded(describe, address, plain))

    return call
