"""The sparse tensor."""

import enum
import functools
import math
from collections.abc import Hashable, Sequence
from typing import Any

import torch
from torch import Tensor

from tenon._arguments import Arguments
from tenon._libraries import is_recorded
from tenon.torch._operators import check_tensors
from tenon.torch.spconv._absent import OWN_KERNELS, absent
from tenon.torch.spconv._sites import Sites, add_rows, are_equal

_CALL = Arguments("SparseConvTensor")
_MEMBERS = (
    *("features", "indices", "spatial_shape", "batch_size", "indice_dict"),
    *("grid", "voxel_num", "force_algo", "_sites"),
)

ImplicitGemmIndiceData = absent("ImplicitGemmIndiceData", OWN_KERNELS)
ThrustSortAllocator = absent("ThrustSortAllocator", OWN_KERNELS)


class ConvAlgo(enum.Enum):
    """Layers accept one, and ignore it."""

    Native = 0
    MaskImplicitGemm = 1
    MaskSplitImplicitGemm = 2


def _whole(size: Any) -> Any:
    """A symbolic size stays one."""
    return size if isinstance(size, torch.SymInt) else int(size)


class SparseConvTensor:
    """Features at the occupied sites of a batch of grids.

    Args:
        features: [N, C].
        indices: int32 [N, 1 + ndim], with the batch number first. Rows may share a site.
        spatial_shape: The grid's size.
        batch_size: How many grids there are.
        indice_dict: The pairs that earlier layers stored under their `indice_key`.
    """

    is_quantized = benchmark = False
    force_algo: ConvAlgo | None = None
    thrust_allocator = int8_scale = _timer = None
    _sites: Sites | None = None
    """What the layer that made it knows about the indices."""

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
        permanent_thrust_allocator: bool = False,
        enable_timer: bool = False,
        force_algo: ConvAlgo | None = None,
    ) -> None:
        if benchmark or enable_timer:
            raise NotImplementedError("Tenon's spconv times no layers. Use torch.profiler.")
        check_tensors(_CALL.call, features=features, indices=indices)
        sizes = spatial_shape.tolist() if isinstance(spatial_shape, Tensor) else spatial_shape
        self.spatial_shape = [_whole(size) for size in sizes]
        if features.ndim != 2 or indices.shape != (features.shape[0], 1 + len(self.spatial_shape)):
            raise ValueError(
                f"SparseConvTensor: features has shape {tuple(features.shape)} and indices "
                f"{tuple(indices.shape)}, but a grid of {self.spatial_shape} needs (N, C) and "
                f"(N, {1 + len(self.spatial_shape)})."
            )
        indices = _CALL.integers("indices", indices)
        if indices.is_cuda and not is_recorded(indices) and indices.is_inference():
            # This copy counts its changes, which spares each layer a comparison and its wait.
            with torch.inference_mode(False):
                indices = indices.clone()
        self.features, self.indices = features, indices
        self.batch_size = _whole(batch_size)
        if self.batch_size < 0:
            raise ValueError(f"SparseConvTensor: batch_size is {batch_size}, which is negative.")
        self.indice_dict = {} if indice_dict is None else indice_dict
        self.grid, self.voxel_num, self.force_algo = grid, voxel_num, force_algo

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_sites": None}

    @property
    def _features(self) -> Tensor:
        return self.features

    @_features.setter
    def _features(self, features: Tensor) -> None:
        self.features = features

    @functools.cached_property
    def benchmark_record(self) -> dict[str, Any]:
        return {}

    @classmethod
    def from_dense(cls, x: Tensor) -> "SparseConvTensor":
        """The sites of [batch, *grid, C] at which a channel is not 0."""
        occupied = (x != 0).any(-1)
        return cls(x[occupied], occupied.nonzero().int(), x.shape[1:-1], len(x))

    def shadow_copy(self) -> "SparseConvTensor":
        """It shares all members."""
        other = object.__new__(type(self))
        if torch.compiler.is_dynamo_compiling():
            for name in _MEMBERS:
                setattr(other, name, getattr(self, name))
        else:
            other.__dict__.update(self.__dict__)
        return other

    def replace_feature(self, feature: Tensor) -> "SparseConvTensor":
        other = self.shadow_copy()
        other.features = feature
        return other

    def select_by_index(self, valid_indices: Tensor) -> "SparseConvTensor":
        """Those rows, with no stored pairs."""
        other = self.replace_feature(self.features[valid_indices])
        other.indices, other.indice_dict = self.indices[valid_indices], {}
        return other

    def minus(self) -> "SparseConvTensor":
        return self.replace_feature(-self.features)

    def dequantize(self) -> "SparseConvTensor":
        return self.replace_feature(self.features.dequantize())

    def q_scale(self) -> float:
        raise NotImplementedError("Tenon's spconv has no quantised tensors.")

    def find_indice_pair(self, key: Hashable) -> Any:
        return self.indice_dict.get(key)

    @property
    def spatial_size(self) -> int:
        return math.prod(self.spatial_shape)

    def _has_checked_sites(self, sizes: list[int]) -> bool:
        """Whether they are known to be distinct, and inside."""
        known = self._sites
        if known is None or is_recorded(self.indices):
            return False
        return known.bounds == sizes and known.are_surely(self.indices)

    def dense(self, channels_first: bool = True) -> Tensor:
        """[batch, C, *grid], or [batch, *grid, C], with zeros at other sites. Duplicates add up."""
        sizes, channels = [self.batch_size, *self.spatial_shape], self.features.shape[1]
        columns = self.indices.long().unbind(1)
        if self._has_checked_sites(sizes):
            shape = [sizes[0], channels, *sizes[1:]] if channels_first else [*sizes, channels]
            result = self.features.new_zeros(shape)
            (result.movedim(1, -1) if channels_first else result)[columns] = self.features
            return result
        places, outside = columns[0], (columns[0] < 0) | (columns[0] >= sizes[0])
        for column, size in zip(columns[1:], sizes[1:], strict=True):
            places, outside = places * size + column, outside | (column < 0) | (column >= size)
        if torch.compiler.is_compiling():
            message = "SparseConvTensor.dense: a site lies outside the grid."
            torch._assert_async(~outside.any(), message)
        elif outside.any():
            raise ValueError(
                f"SparseConvTensor.dense: the site {self.indices[outside][0].tolist()} lies "
                f"outside the batch and grid, {sizes}."
            )
        flat = self.features.new_zeros(math.prod(sizes), channels)
        result = add_rows(flat, places, self.features).view(*sizes, channels)
        return result.movedim(-1, 1).contiguous() if channels_first else result

    def _features_beside(self, other: "SparseConvTensor", operation: str) -> Tensor:
        """Those of `other`, whose rows must be at the same sites."""
        message = f"SparseConvTensor: {operation} needs the same indices, in the same order."
        if not are_equal(self.indices, other.indices, message):
            raise ValueError(message)
        return other.features

    def __add__(self, other: "SparseConvTensor | Tensor") -> "SparseConvTensor":
        added = self._features_beside(other, "+") if isinstance(other, SparseConvTensor) else other
        return self.replace_feature(self.features + added)

    __radd__ = __add__

    def __repr__(self) -> str:
        return f"SparseConvTensor[shape={self.features.shape}]"


def expand_nd(ndim: int, val: Any) -> list[int]:
    return Arguments("expand_nd").sizes("val", val, ndim)


def scatter_nd(indices: Tensor, updates: Tensor, shape: Sequence[int]) -> Tensor:
    """Zeros, with the updates at the indices. Those must be distinct."""
    axes = indices.shape[-1]
    columns = indices.reshape(-1, axes).long().unbind(1)
    return updates.new_zeros(shape).index_put(columns, updates.reshape(-1, *shape[axes:]))


def __getattr__(name: str) -> Any:
    # spconv has it here, but it is built on this module.
    if name == "IndiceData":
        from tenon.torch.spconv._pairs import IndiceData

        return IndiceData
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
