"""Voxels in the form that detection networks take."""

from collections.abc import Sequence

import torch
from torch import Tensor

import tenon
from tenon.torch._eager import eager


def _numbered_as_met(cells: Tensor) -> Tensor:
    """The number of each point's cell, in the order in which the points first reach them."""
    coords, voxel = tenon.voxelize(cells, 1)
    places = torch.arange(len(voxel), device=voxel.device)
    first = places.new_empty(len(coords)).scatter_reduce(
        0, voxel, places, "amin", include_self=False
    )
    numbers: Tensor = first.argsort().argsort()[voxel]
    return numbers


class PointToVoxel:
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
        self.ndim = len(vsize_xyz)
        self._size = torch.tensor([float(size) for size in vsize_xyz], dtype=torch.float64)
        bounds = torch.tensor([float(bound) for bound in coors_range_xyz], dtype=torch.float64)
        if self.ndim not in (2, 3) or len(bounds) != 2 * self.ndim or not (self._size > 0).all():
            raise ValueError(
                f"PointToVoxel: vsize_xyz is {vsize_xyz} and coors_range_xyz {coors_range_xyz}, "
                "but it needs 2 or 3 positive sizes, and as many low bounds and then high ones."
            )
        self._low, high = bounds.view(2, -1)
        self._grid = ((high - self._low) / self._size + 0.5).floor()
        self.grid_size = self._grid.flip(0).long().tolist()
        self.num_point_features = num_point_features
        self.max_num_voxels = max_num_voxels
        self.max_num_points_per_voxel = max_num_points_per_voxel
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
        if not pc.is_floating_point() or pc.shape[1:] != (self.num_point_features,):
            raise ValueError(
                f"PointToVoxel: the points are {pc.dtype} of shape {tuple(pc.shape)}, but must be "
                f"floats of shape (N, {self.num_point_features})."
            )
        pc = pc.detach()
        cells = ((pc[:, : self.ndim] - self._low.to(pc)) / self._size.to(pc)).floor()
        kept = ((cells >= 0) & (cells < self._grid.to(pc.device))).all(1).nonzero()[:, 0]
        voxel = _numbered_as_met(torch.nn.functional.pad(cells[kept], (0, 3 - self.ndim)))
        kept, voxel = kept[voxel < self.max_num_voxels], voxel[voxel < self.max_num_voxels]
        voxel_of_point = kept.new_full((len(pc),), -1).index_put((kept,), voxel)

        counts = voxel.bincount()
        starts = counts.cumsum(0) - counts
        voxel, order = voxel.sort(stable=True)
        kept = kept[order]
        slot = torch.arange(len(kept), device=pc.device) - starts[voxel]
        most = self.max_num_points_per_voxel
        voxels = pc.new_zeros(len(counts), most, self.num_point_features)
        voxels[voxel[slot < most], slot[slot < most]] = pc[kept[slot < most]]
        counts = counts.clamp(max=most)
        if empty_mean:
            is_spare = torch.arange(most, device=pc.device) >= counts[:, None]
            means = voxels.sum(1, keepdim=True) / counts[:, None, None]
            voxels = torch.where(is_spare[..., None], means, voxels)
        return voxels, cells[kept[starts]].flip(1).int(), counts.int(), voxel_of_point


def gather_features_by_pc_voxel_id(
    seg_res_features: Tensor, pc_voxel_id: Tensor, invalid_value: float = 0
) -> Tensor:
    """Gives each point its voxel's row, or `invalid_value`."""
    spare = seg_res_features.new_full((1, *seg_res_features.shape[1:]), invalid_value)
    return torch.cat([seg_res_features, spare])[pc_voxel_id.to(spare.device)]
