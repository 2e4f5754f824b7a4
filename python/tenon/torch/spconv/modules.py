"""Containers, and layers without weights."""

from collections import OrderedDict
from typing import Any

import torch
from torch import Tensor, nn

from tenon.torch.spconv._absent import absent
from tenon.torch.spconv.core import SparseConvTensor


class SparseModule(nn.Module):
    """A module that `SparseSequential` hands the whole tensor, and not only its features."""

    _sparse_unique_name = ""

    def __init__(self, name: str | None = None) -> None:
        super().__init__()
        self.name = name


class _OnFeatures(nn.Module):
    """Lets one of PyTorch's modules take a sparse tensor too."""

    def forward(self, input: Any) -> Any:
        if isinstance(input, SparseConvTensor):
            return input.replace_feature(super().forward(input.features))
        return super().forward(input)


class SparseBatchNorm(_OnFeatures, nn.BatchNorm1d):
    pass


class SparseSyncBatchNorm(_OnFeatures, nn.SyncBatchNorm):
    pass


class SparseReLU(_OnFeatures, nn.ReLU):
    pass


class SparseIdentity(_OnFeatures, nn.Identity):
    pass


def is_spconv_module(module: object) -> bool:
    return isinstance(module, (SparseModule, SparseBatchNorm, SparseReLU))


def is_sparse_conv(module: object) -> bool:
    from tenon.torch.spconv.conv import SparseConvolution

    return isinstance(module, SparseConvolution)


def assign_name_for_sparse_modules(module: nn.Module) -> None:
    for name, part in module.named_modules():
        if isinstance(part, SparseModule):
            part._sparse_unique_name = name


class SparseSequential(SparseModule):
    """Runs modules in turn. They are given in order, as one OrderedDict, or as keywords."""

    def __init__(self, *args: Any, **kwargs: nn.Module) -> None:
        super().__init__()
        is_named = len(args) == 1 and isinstance(args[0], OrderedDict)
        for name, module in (*(args[0].items() if is_named else enumerate(args)), *kwargs.items()):
            self._add_new(module, str(name))

    def _add_new(self, module: nn.Module, name: str) -> None:
        if name in self._modules:
            raise KeyError(f"SparseSequential: it already has a module named {name!r}.")
        self.add_module(name, module)

    def add(self, module: nn.Module, name: str | None = None) -> None:
        """A module with a name replaces any other of that name."""
        if name is None:
            self._add_new(module, str(len(self)))
        else:
            self.add_module(name, module)

    def __len__(self) -> int:
        return len(self._modules)

    def __getitem__(self, idx: int) -> Any:
        return list(self._modules.values())[idx]

    def forward(self, input: Any) -> Any:
        module: Any
        for module in self._modules.values():
            if is_spconv_module(module) or not isinstance(input, SparseConvTensor):
                input = module(input)
            elif torch.compiler.is_compiling() or input.indices.shape[0] != 0:
                input = input.replace_feature(module(input.features))
        return input


class ToDense(SparseModule):
    def forward(self, x: SparseConvTensor) -> Tensor:
        return x.dense()


class Identity(nn.Identity):
    """It returns a sparse tensor as it is."""

    def input_spatial_size(self, out_size: Any) -> Any:
        return out_size


class RemoveGrid(SparseModule):
    def forward(self, x: SparseConvTensor) -> SparseConvTensor:
        x.grid = None
        return x


PrintTensorMeta = absent("PrintTensorMeta", "use a forward hook")
PrintCurrentTime = absent("PrintCurrentTime", "use torch.profiler")
