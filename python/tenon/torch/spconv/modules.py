"""Containers, and layers without weights."""

from collections import OrderedDict
from typing import Any

import torch
from torch import Tensor, nn

from tenon.torch.spconv.core import SparseConvTensor


class SparseModule(nn.Module):
    """A module that `SparseSequential` hands the whole tensor, and not only its features."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__()
        self.name = name


def is_spconv_module(module: object) -> bool:
    return isinstance(module, SparseModule)


class SparseSequential(SparseModule):
    """Runs modules in turn. They are given in order, as one OrderedDict, or as keywords."""

    def __init__(self, *args: Any, **kwargs: nn.Module) -> None:
        super().__init__()
        is_named = len(args) == 1 and isinstance(args[0], OrderedDict)
        for name, module in (*(args[0].items() if is_named else enumerate(args)), *kwargs.items()):
            self.add(module, str(name))

    def add(self, module: nn.Module, name: str | None = None) -> None:
        name = str(len(self)) if name is None else name
        if name in self._modules:
            raise KeyError(f"SparseSequential: it already has a module named {name!r}.")
        self.add_module(name, module)

    def __len__(self) -> int:
        return len(self._modules)

    def __getitem__(self, idx: int) -> Any:
        return list(self._modules.values())[idx]

    def forward(self, input: Any) -> Any:
        for position in range(len(self)):
            module = self[position]
            if is_spconv_module(module) or not isinstance(input, SparseConvTensor):
                input = module(input)
            elif torch.compiler.is_exporting() or input.indices.shape[0] != 0:
                input = input.replace_feature(module(input.features))
        return input


class ToDense(SparseModule):
    def forward(self, x: SparseConvTensor) -> Tensor:
        return x.dense()


class Identity(nn.Identity):
    """It returns a sparse tensor as it is."""
