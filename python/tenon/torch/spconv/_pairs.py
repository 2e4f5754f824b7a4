"""A layer's pairs, and their reuse through `indice_key`."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tenon._libraries import pytorch
from tenon._sparse import Form, NeighbourMap
from tenon.torch.spconv.core import SparseConvTensor


class Geometry(NamedTuple):
    form: Form
    kernel_size: list[int]
    stride: list[int]
    padding: list[int]
    dilation: list[int]


def _version_of(indices: Tensor) -> int | None:
    """None where it might miss a change. NumPy may share a CPU tensor's memory."""
    return indices._version if indices.is_cuda and not indices.is_inference() else None


class _End:
    """The sites at one end of some pairs, and the map that leads there."""

    def __init__(self, neighbours: NeighbourMap, shape: list[int], indices: Tensor | None) -> None:
        self.neighbours, self.shape = neighbours, shape
        with torch.inference_mode(False):
            self._indices = self._read() if indices is None else indices
        self._version = _version_of(self._indices)
        self._original: Tensor | None = None

    def __getstate__(self) -> dict[str, object]:
        # A copy of a tensor counts its changes afresh.
        return vars(self) | {"_version": None}

    def _read(self) -> Tensor:
        sites: Tensor = self.neighbours.output_coords()
        return sites[:, : 1 + len(self.shape)].contiguous()

    def has(self, indices: Tensor) -> bool:
        if pytorch().is_recording():
            return indices is self._indices or torch.equal(indices, self._read())
        version = self._version
        if indices is self._indices and version is not None and version == indices._version:
            return True
        if self._original is None:
            self._original = self._read()
        if indices.device != self._original.device:
            return False
        if indices.is_cuda:
            return torch.equal(indices, self._original)
        return np.array_equal(indices.numpy(), self._original.numpy())

    def indices(self) -> Tensor:
        return self._indices if self.has(self._indices) else self._read()


class IndiceData:
    """What `indice_dict` holds for a key."""

    def __init__(self, x: SparseConvTensor, geometry: Geometry) -> None:
        self.geometry = geometry
        form, self.ksize, self.stride, self.padding, self.dilation = geometry
        self.is_subm = form == "submanifold"
        self.spatial_shape = list(x.spatial_shape)
        # A plane is a grid with one cell along its last axis.
        missing = 3 - len(self.ksize)
        neighbours = NeighbourMap(
            torch.nn.functional.pad(x.indices, (0, missing)) if missing else x.indices,
            self.ksize + [1] * missing,
            form,
            stride=self.stride + [1] * missing,
            padding=self.padding + [0] * missing,
            dilation=self.dilation + [1] * missing,
            grid=self.spatial_shape + [1] * missing,
        )
        self.out_spatial_shape = list(neighbours.output_grid[: len(self.ksize)])
        self.output = _End(neighbours, self.out_spatial_shape, x.indices if self.is_subm else None)
        self.input = self.output
        if not self.is_subm:
            self.input = _End(neighbours.inverted(), self.spatial_shape, x.indices)

    @property
    def indices(self) -> Tensor:
        return self.input.indices()

    @property
    def out_indices(self) -> Tensor:
        return self.output.indices()


def _check_reuse(
    layer: str, key: Hashable, x: SparseConvTensor, end: _End, **sizes: tuple[list[int], list[int]]
) -> None:
    """`sizes` has the layer's own and the stored ones, which must agree."""
    for name, (own, stored) in sizes.items():
        if own != stored:
            raise ValueError(
                f"{layer}: its {name} is {own}, but that of indice_key {key!r} is {stored}."
            )
    if not end.has(x.indices):
        raise ValueError(f"{layer}: its input has other indices than indice_key {key!r} was for.")


def connect(
    layer: str, key: Hashable, geometry: Geometry, x: SparseConvTensor
) -> tuple[NeighbourMap, SparseConvTensor]:
    """Returns a layer's map, and its output with the features still to be replaced."""
    stored: IndiceData | None = x.indice_dict.get(key)
    out = x.shadow_copy()
    if stored is None:
        stored = IndiceData(x, geometry)
        if key is not None:
            out.indice_dict = x.indice_dict | {key: stored}
        if not stored.is_subm:
            out.indices, out.spatial_shape = stored.output._indices, list(stored.out_spatial_shape)
    elif stored.is_subm and geometry.form == "submanifold":
        _check_reuse(
            layer,
            key,
            x,
            stored.input,
            kernel_size=(geometry.kernel_size, stored.ksize),
            dilation=(geometry.dilation, stored.dilation),
            spatial_shape=(list(x.spatial_shape), stored.spatial_shape),
        )
    else:
        raise ValueError(
            f"{layer}: indice_key {key!r} is taken by an earlier {stored.geometry.form} layer, but "
            "only submanifold layers can share one."
        )
    return stored.output.neighbours, out


def connect_back(
    layer: str, key: Hashable, kernel_size: list[int], x: SparseConvTensor
) -> tuple[NeighbourMap, SparseConvTensor]:
    """The same for an inverse layer."""
    stored: IndiceData | None = x.indice_dict.get(key)
    if stored is None or stored.geometry.form != "regular":
        raise ValueError(
            f"{layer}: no earlier SparseConv or pool has indice_key {key!r}. "
            f"The input's keys are {list(x.indice_dict)}."
        )
    _check_reuse(layer, key, x, stored.output, kernel_size=(kernel_size, stored.ksize))
    out = x.shadow_copy()
    out.indices, out.spatial_shape = stored.indices, list(stored.spatial_shape)
    return stored.input.neighbours, out


def check_input(layer: str, x: object, ndim: int) -> None:
    if not isinstance(x, SparseConvTensor):
        raise TypeError(f"{layer}: the input is a {type(x).__name__}, not a SparseConvTensor.")
    if len(x.spatial_shape) != ndim:
        raise ValueError(f"{layer}: the input's grid is {x.spatial_shape}, but needs {ndim} axes.")
