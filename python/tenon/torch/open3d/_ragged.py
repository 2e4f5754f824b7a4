"""Open3D's operators that only sort and index, which PyTorch does on either device."""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor

from tenon._arguments import Arguments
from tenon.torch._eager import eager

_NO_LIMIT = 2**63 - 1


class VoxelLists(NamedTuple):
    voxel_coords: Tensor
    voxel_point_indices: Tensor
    voxel_point_row_splits: Tensor
    voxel_batch_splits: Tensor


def as_tensor(given: Any, dtype: torch.dtype | None = None) -> Tensor:
    """Unlike torch.as_tensor, it moves nothing to PyTorch's default device."""
    device = given.device if isinstance(given, Tensor) else "cpu"
    return torch.as_tensor(given, dtype=dtype, device=device)


def _checked_splits(call: Arguments, given: Any, rows: Tensor) -> Tensor:
    splits = as_tensor(call.integers("row_splits", given, "int64"))
    is_valid = splits.ndim == 1 and len(splits) > 0
    if not is_valid or (splits[0] < 0) | (splits[-1] > len(rows)) | (splits.diff() < 0).any():
        raise ValueError(f"{call.call}: row_splits must rise, and lie from 0 to {len(rows)}.")
    return splits.to(rows.device)


def _splits_of(counts: Tensor) -> Tensor:
    return torch.nn.functional.pad(counts.cumsum(0), (1, 0))


def _ranks_in(counts: Tensor) -> Tensor:
    """For rows of these lengths, end to end, each element's place in its row."""
    starts = _splits_of(counts)[:-1].repeat_interleave(counts)
    return torch.arange(len(starts), device=counts.device) - starts


@eager
def voxelize(
    points: Tensor,
    row_splits: Tensor,
    voxel_size: Tensor,
    points_range_min: Tensor,
    points_range_max: Tensor,
    max_points_per_voxel: int = _NO_LIMIT,
    max_voxels: int = _NO_LIMIT,
) -> VoxelLists:
    """Lists each voxel's points. Those outside the range, whose ends both count, are dropped.

    Voxels are sorted by their cloud, and then from their last coordinate to their first. The limits
    keep the first voxels of each cloud, and the first points of each voxel.
    """
    call = Arguments("voxelize")
    points = call.reals("points", points)
    size, low, high = (
        as_tensor(given).detach().to("cpu", points.dtype)
        for given in (voxel_size, points_range_min, points_range_max)
    )
    if points.ndim != 2 or not size.shape == low.shape == high.shape == points.shape[1:]:
        raise ValueError(
            f"{call.call}: points has shape {tuple(points.shape)}, but must be [N, D], with a size "
            "and a range for each of its D columns."
        )
    scale = 1 / size
    last_cells = ((high - low) * scale).clamp(min=0)
    splits = _checked_splits(call, row_splits, points)
    if (splits[0] != 0) | (splits[-1] != len(points)):
        raise ValueError(f"{call.call}: row_splits must rise from 0 to {len(points)}.")
    if not (size > 0).all() or not (last_cells < 2**31).all():
        raise ValueError(
            f"{call.call}: each voxel_size must be positive, and give its range fewer than 2^31 "
            "cells."
        )
    if min(max_points_per_voxel, max_voxels) < 0:
        raise ValueError(f"{call.call}: a limit is negative.")
    strides = [1]
    for last in last_cells.tolist():
        strides.append(strides[-1] * (math.floor(last) + 1))
    if strides[-1] * len(splits) >= 2**63:
        raise ValueError(f"{call.call}: the range has 2^63 cells or more. Take a smaller one.")

    scale, low, high = torch.stack([scale, low, high]).to(points.device)
    inside = ((points >= low) & (points <= high)).all(1).nonzero()[:, 0]
    cells = ((points[inside] - low) * scale).long()
    clouds = torch.searchsorted(splits, inside, right=True) - 1
    keys = clouds * strides[-1] + (cells * cells.new_tensor(strides[:-1])).sum(1)
    keys, order = keys.sort(stable=True)
    counts = keys.unique_consecutive(return_counts=True)[1]
    firsts = order[_splits_of(counts)[:-1]]

    voxels_in_cloud = clouds[firsts].bincount(minlength=len(splits) - 1)
    is_kept = _ranks_in(voxels_in_cloud) < max_voxels
    limits = counts.clamp(max=max_points_per_voxel) * is_kept
    return VoxelLists(
        cells[firsts[is_kept]].int(),
        inside[order[_ranks_in(counts) < limits.repeat_interleave(counts)]],
        _splits_of(limits[is_kept]),
        _splits_of(voxels_in_cloud.clamp(max=max_voxels)),
    )


@eager
def ragged_to_dense(
    values: Tensor, row_splits: Tensor, out_col_size: int, default_value: Tensor
) -> Tensor:
    """[rows, out_col_size, ...]: the start of each row of values, filled up with the default."""
    call = Arguments("ragged_to_dense")
    splits = _checked_splits(call, row_splits, values)
    (width,) = call.sizes("out_col_size", out_col_size, 1)
    default = as_tensor(default_value).to(values)
    if width < 0 or default.numel() != math.prod(values.shape[1:]):
        raise ValueError(
            f"{call.call}: out_col_size is {width} and default_value has shape "
            f"{tuple(default.shape)}, but it needs a count and one of values' elements, "
            f"{tuple(values.shape[1:])}."
        )
    places = splits[:-1, None] + torch.arange(width, device=values.device)
    padded = torch.cat([values, default.reshape(1, *values.shape[1:])])
    return padded[places.where(places < splits[1:, None], len(values))]
