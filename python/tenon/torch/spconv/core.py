"""The sparse tensor."""

import enum
import math
from collections.abc import Hashable, Sequence
from typing import Any

import torch
from torch import Tensor

from tenon._arguments import Arguments
from tenon.torch._operators import check_tensors

_CALL = Arguments("SparseConvTensor")


class ConvAlgo(enum.Enum):
    """Layers accept one, and ignore it."""

    Native = 0
    MaskImplicitGemm = 1
    MaskSplitImplicitGemm = 2


class SparseConvTensor:
    """Features at the occupied sites of a batch of grids.

    Args:
        features: [N, C].
        indices: int32 [N, 1 + ndim], with the batch number first. Its rows are distinct.
        spatial_shape: The grid's size.
        batch_size: How many grids there are.
        indice_dict: The pairs that earlier layers stored under their `indice_key`.
    """

    def __init__(
        self,
        features: Tensor,
        indices: Tensor,
        spatial_shape: Sequence[int] | Any,
        batch_size: int,
        grid: Tensor | None = None,
        voxel_num: Tensor | None = None,
        indice_dict: dict[Hashable, Any] | None = None,
        benchmark: bool = False,
    ) -> None:
        check_tensors(_CALL.call, features=features, indices=indices)
        self.spatial_shape = _CALL.whole_numbers("spatial_shape", spatial_shape)
        if features.ndim != 2 or indices.shape != (features.shape[0], 1 + len(self.spatial_shape)):
            raise ValueError(
                f"SparseConvTensor: features has shape {tuple(features.shape)} and indices "
                f"{tuple(indices.shape)}, but a grid of {self.spatial_shape} needs (N, C) and "
                f"(N, {1 + len(self.spatial_shape)})."
            )
        indices = _CALL.integers("indices", indices)
        if indices.is_cuda and indices.is_inference():
            # This copy counts its changes, which spares each layer a comparison and its wait.
            with torch.inference_mode(False):
                indices = indices.clone()
        self.features, self.indices = features, indices
        (self.batch_size,) = _CALL.sizes("batch_size", batch_size, 1)
        self.indice_dict = {} if indice_dict is None else indice_dict
        self.grid, self.voxel_num, self.benchmark = grid, voxel_num, benchmark

    @classmethod
    def from_dense(cls, x: Tensor) -> "SparseConvTensor":
        """The sites of [batch, *grid, C] at which a channel is not 0."""
        occupied = (x != 0).any(-1)
        return cls(x[occupied], occupied.nonzero().int(), x.shape[1:-1], len(x))

    def shadow_copy(self) -> "SparseConvTensor":
        """It shares all members."""
        other = object.__new__(type(self))
        other.__dict__.update(self.__dict__)
        return other

    def replace_feature(self, feature: Tensor) -> "SparseConvTensor":
        other = self.shadow_copy()
        other.features = feature
        return other

    def find_indice_pair(self, key: Hashable) -> Any:
        return self.indice_dict.get(key)

    @property
    def spatial_size(self) -> int:
        return math.prod(self.spatial_shape)

    def dense(self, channels_first: bool = True) -> Tensor:
        """[batch, C, *grid], or [batch, *grid, C], with zeros at the other sites."""
        sizes = [self.batch_size, *self.spatial_shape]
        sites = self.indices.long()
        outside = ((sites < 0) | (sites >= sites.new_tensor(sizes))).any(1)
        if torch.compiler.is_exporting():
            torch._assert_async(
                ~outside.any(), "SparseConvTensor.dense: a site lies outside the grid."
            )
        elif outside.any():
            raise ValueError(
                f"SparseConvTensor.dense: the site {sites[outside][0].tolist()} lies outside the "
                f"batch and grid, {sizes}."
            )
        result = self.features.new_zeros(*sizes, self.features.shape[1])
        result[sites.unbind(1)] = self.features
        return result.movedim(-1, 1).contiguous() if channels_first else result

    def __add__(self, other: "SparseConvTensor | Tensor") -> "SparseConvTensor":
        if not isinstance(other, SparseConvTensor):
            return self.replace_feature(self.features + other)
        if other.indices is not self.indices and not torch.equal(other.indices, self.indices):
            raise ValueError("SparseConvTensor: + needs the same indices, in the same order.")
        return self.replace_feature(self.features + other.features)

    __radd__ = __add__

    def __repr__(self) -> str:
        return f"SparseConvTensor[shape={self.features.shape}]"
