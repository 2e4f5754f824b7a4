"""Voxels in the form that detection networks take."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tenon import _core
from tenon._arguments import Arguments, cast
from tenon._libraries import describe
from tenon.torch._eager import eager


class VoxelBins:
    """A bounded grid, for any library's arrays. As in spconv, its sizes are float32."""

    def __init__(
        self,
        vsize_xyz: Sequence[float],
        coors_range_xyz: Sequence[float],
        num_point_features: int,
        max_num_voxels: int,
        max_num_points_per_voxel: int,
    ) -> None:
        call = Arguments(type(self).__name__)
        self.ndim = len(vsize_xyz)
        size, bounds = (
            np.array([float(number) for number in given], np.float32)
            for given in (vsize_xyz, coors_range_xyz)
        )
        is_valid = self.ndim in (1, 2, 3) and len(bounds) == 2 * self.ndim and (size > 0).all()
        with np.errstate(all="ignore"):
            cells = (bounds[self.ndim :] - bounds[: self.ndim]) / size if is_valid else size
        if not is_valid or not ((cells >= 0) & (cells < 2**31)).all():
            raise ValueError(
                f"{call.call}: vsize_xyz is {vsize_xyz} and coors_range_xyz {coors_range_xyz}, but "
                "it needs 1 to 3 positive sizes, and as many low bounds and then high ones, less "
                "than 2^31 cells apart."
            )
        # These four have the last axis first.
        self.grid_size = [math.floor(count + 0.5) for count in cells[::-1].tolist()]
        self.grid_stride = [math.prod(self.grid_size[axis + 1 :]) for axis in range(self.ndim)]
        self.vsize = size[::-1].tolist()
        self.coors_range = bounds.reshape(2, -1)[:, ::-1].ravel().tolist()
        self.num_point_features = int(num_point_features)
        self.max_num_voxels = int(max_num_voxels)
        self.max_num_points_per_voxel = int(max_num_points_per_voxel)

    def _fill(self, points: Any, empty_mean: bool) -> tuple[Any, Any, Any, Any]:
        call = Arguments(type(self).__name__)
        points = call.reals("the points", call.floats("the points", points))
        if tuple(points.shape[1:]) != (self.num_point_features,):
            raise ValueError(
                f"{call.call}: the points have shape {tuple(points.shape)}, but must be "
                f"(N, {self.num_point_features})."
            )
        low, size, grid = (
            [*values[: self.ndim][::-1], 0, 0][:3]
            for values in (self.coors_range, self.vsize, self.grid_size)
        )
        limits = self.max_num_voxels, self.max_num_points_per_voxel
        voxels, cells, counts, voxel_of_point = _core.bin_points(
            describe, points, self.ndim, low, size, grid, *limits
        )
        voxels = cast(voxels, "float32")
        if empty_mean:
            # as_tensor would copy to the default device. torch's type hints omit from_dlpack.
            _pad_with_means(torch.from_dlpack(voxels), torch.from_dlpack(counts)[:, None, None])  # type: ignore[attr-defined]
        return voxels, cells, counts, voxel_of_point


def _pad_with_means(voxels: Tensor, counts: Tensor) -> None:
    is_spare = torch.arange(voxels.shape[1], device=voxels.device)[:, None] >= counts
    voxels.copy_(torch.where(is_spare, voxels.sum(1, keepdim=True) / counts, voxels))


class PointToVoxel(VoxelBins):
    """Gathers the points of each voxel. Those outside the range or over a limit are dropped."""

    def __init__(
        self,
        vsize_xyz: Sequence[float],
        coors_range_xyz: Sequence[float],
        num_point_features: int,
        max_num_voxels: int,
        max_num_points_per_voxel: int,
        device: torch.device | str = "cpu",
    ) -> None:
        limits = max_num_voxels, max_num_points_per_voxel
        super().__init__(vsize_xyz, coors_range_xyz, num_point_features, *limits)
        self.device = torch.device(device)

    def __call__(
        self, pc: Tensor, clear_voxels: bool = True, empty_mean: bool = False
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Returns the points [V, most points, F], int32 cells in z, y, x order, and the counts.

        A voxel's spare rows are 0, or with `empty_mean` the mean of its points.
        """
        return self.generate_voxel_with_id(pc, clear_voxels, empty_mean)[:3]

    @eager
    def generate_voxel_with_id(
        self, pc: Tensor, clear_voxels: bool = True, empty_mean: bool = False
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Also returns each point's voxel, or -1."""
        return self._fill(pc, empty_mean)


def gather_features_by_pc_voxel_id(
    seg_res_features: Tensor, pc_voxel_id: Tensor, invalid_value: float = 0
) -> Tensor:
    """Gives each point its voxel's row, or `invalid_value`."""
    spare = seg_res_features.new_full((1, *seg_res_features.shape[1:]), invalid_value)
    return torch.cat([seg_res_features, spare])[pc_voxel_id.to(spare.device)]
