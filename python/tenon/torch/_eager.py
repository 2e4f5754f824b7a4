"""Keeps torch.compile out of calls that read their tensors' memory."""

import functools
import sys
from collections.abc import Callable
from typing import ParamSpec, TypeVar

import torch

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def eager(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """torch.compiler.disable, but only once the compiler is loaded, which takes seconds."""
    chosen = function

    @functools.wraps(function)
    def call(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> _Result:
        nonlocal chosen
        if chosen is function and "torch._dynamo" in sys.modules:
            chosen = torch.compiler.disable(function)
        return chosen(*arguments, **options)

    return call
