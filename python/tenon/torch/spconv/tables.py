"""Modules on lists of tensors."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import nn

from tenon.torch.spconv.core import SparseConvTensor
from tenon.torch.spconv.functional import sparse_add
from tenon.torch.spconv.modules import SparseModule


class _Table(SparseModule):
    def input_spatial_size(self, out_size: Any) -> Any:
        return out_size


class JoinTable(_Table):
    """Puts the channels side by side."""

    def forward(self, input: Sequence[SparseConvTensor]) -> SparseConvTensor:
        parts = [input[0]._features_beside(x, "JoinTable") for x in input]
        return input[0].replace_feature(torch.cat(parts, 1))


class AddTable(_Table):
    def forward(self, input: Sequence[SparseConvTensor]) -> SparseConvTensor:
        return sum(input[1:], input[0])


class AddTableMisaligned(_Table):
    def forward(self, input: Sequence[SparseConvTensor]) -> SparseConvTensor:
        return sparse_add(*input)


class ConcatTable(SparseModule):
    """Gives the result of each of its modules on one input."""

    def add(self, module: nn.Module) -> "ConcatTable":
        self.add_module(str(len(self._modules)), module)
        return self

    def forward(self, input: Any) -> list[Any]:
        return [module(input) for module in self._modules.values() if module is not None]

    def input_spatial_size(self, out_size: Any) -> Any:
        first: Any = self._modules["0"]
        return first.input_spatial_size(out_size)
