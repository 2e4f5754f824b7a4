"""What is known about a tensor of indices, and how to tell that it still holds."""

import numpy as np
import torch
from torch import Tensor

from tenon._libraries import is_recorded
from tenon._sparse import NeighbourMap


def _version_of(indices: Tensor) -> int | None:
    """None where it might miss a change. NumPy may share a CPU tensor's memory."""
    counts_changes = indices.is_cuda and not is_recorded(indices) and not indices.is_inference()
    return indices._version if counts_changes else None


def are_equal(first: Tensor, second: Tensor, message: str) -> bool:
    """In a graph the answer is True, and a difference fails with the message when it runs."""
    if first is second:
        return True
    if not torch.compiler.is_compiling():
        return first.device == second.device and torch.equal(first, second)
    torch._check(first.shape[0] == second.shape[0])
    torch._assert_async((first == second).all(), message)
    return True


class Sites:
    """The indices at one end of some pairs, and the map that leads there."""

    def __init__(self, neighbours: NeighbourMap, indices: Tensor, bounds: list[int] | None) -> None:
        self.neighbours, self._indices = neighbours, indices
        self.bounds = bounds
        """A batch size and a grid that hold them, if they are a layer's new, distinct sites."""
        self._version = _version_of(indices)
        self._original: Tensor | None = None

    def __getstate__(self) -> dict[str, object]:
        # A copy of a tensor counts its changes afresh.
        return vars(self) | {"_version": None}

    def _read(self) -> Tensor:
        sites: Tensor = self.neighbours.output_coords()
        return sites[:, : self._indices.shape[1]].contiguous()

    def are_surely(self, indices: Tensor) -> bool:
        """For eager calls. It never waits for a GPU, and so may say False of equal indices."""
        if indices.is_cuda:
            version = self._version
            return indices is self._indices and version is not None and version == indices._version
        if self._original is None:
            self._original = self._read()
        return self._original.is_cpu and np.array_equal(indices.numpy(), self._original.numpy())

    def are(self, indices: Tensor) -> bool:
        message = "A layer's input has other indices than its indice_key was for."
        if is_recorded(indices):
            return are_equal(indices, self._indices, message)
        return self.are_surely(indices) or are_equal(indices, self._read(), message)

    def indices(self) -> Tensor:
        """As they were when the map was made."""
        if is_recorded(self._indices) or self.are_surely(self._indices):
            return self._indices
        return self._read()


def add_rows(into: Tensor, places: Tensor, rows: Tensor) -> Tensor:
    """Each device has one of PyTorch's two ways that gives the same bits on every run."""
    if into.is_cuda:
        return into.index_put_((places,), rows, accumulate=True)
    return into.index_add_(0, places, rows)


def take_rows(rows: Tensor, places: Tensor) -> Tensor:
    """The same for the gradient of a gather."""
    return rows[places] if rows.is_cuda else rows.index_select(0, places)
