"""`spconv.utils`, which works on NumPy's arrays in the wrapping of `cumm.tensorview`."""

from typing import Any

import numpy as np
import numpy.typing as npt

from tenon.torch.spconv.utils import VoxelBins


class Tensor:
    """As much of cumm.tensorview's as the voxel generators need."""

    def __init__(self, array: npt.NDArray[Any]) -> None:
        self._array = array
        self.shape, self.ndim = list(array.shape), array.ndim

    def dim(self, axis: int) -> int:
        return int(self.shape[axis])

    def cpu(self) -> "Tensor":
        return self

    def numpy(self) -> npt.NDArray[Any]:
        return self._array.copy()

    def numpy_view(self) -> npt.NDArray[Any]:
        return self._array


class Point2VoxelCPU(VoxelBins):
    """`PointToVoxel` for this module's tensors, cumm's own, or arrays."""

    def _wrapped(self, points: Any, empty_mean: bool) -> tuple[Tensor, ...]:
        array = points.numpy_view() if hasattr(points, "numpy_view") else np.asarray(points)
        return tuple(map(Tensor, self._fill(array, empty_mean)[:3]))

    def point_to_voxel(self, points: Any, clear_voxels: bool = True) -> tuple[Tensor, ...]:
        return self._wrapped(points, False)

    def point_to_voxel_empty_mean(
        self, points: Any, clear_voxels: bool = True
    ) -> tuple[Tensor, ...]:
        return self._wrapped(points, True)
