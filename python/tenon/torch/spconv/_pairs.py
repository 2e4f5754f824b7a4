"""A layer's pairs, and their reuse through `indice_key`."""

import functools
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from tenon._libraries import describe, is_recorded
from tenon._sparse import Geometry, NeighbourMap
from tenon.torch._eager import eager
from tenon.torch.spconv._sites import Sites
from tenon.torch.spconv.core import ConvAlgo, SparseConvTensor


class Window(NamedTuple):
    """A layer's settings, with a size for each of its own axes."""

    form: str
    kernel_size: list[int]
    stride: list[int]
    padding: list[int]
    dilation: list[int]
    output_padding: Sequence[int] = (0, 0, 0)


def get_conv_output_size(
    input_size: Sequence[int],
    kernel_size: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
) -> list[int]:
    axes = zip(input_size, kernel_size, stride, padding, dilation, strict=False)
    return [1 if k == -1 else (n + 2 * p - d * (k - 1) - 1) // s + 1 for n, k, s, p, d in axes]


def get_deconv_output_size(
    input_size: Sequence[int],
    kernel_size: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    output_padding: Sequence[int],
) -> list[int]:
    """As in spconv, the dilation does not widen it."""
    axes = zip(input_size, kernel_size, stride, padding, output_padding, strict=False)
    return [(n - 1) * s - 2 * p + k + more for n, k, s, p, more in axes]


class IndiceData:
    """What `indice_dict` holds for a key."""

    algo = ConvAlgo.Native
    voxel_num = None

    def __init__(self, x: SparseConvTensor, window: Window) -> None:
        self.window = window
        form, self.ksize, self.stride, self.padding, self.dilation, _ = window
        self.is_subm = form == "submanifold"
        self.spatial_shape = self.out_spatial_shape = list(x.spatial_shape)
        if form == "regular":
            self.out_spatial_shape = get_conv_output_size(x.spatial_shape, *window[1:5])
        elif form == "transposed":
            self.out_spatial_shape = get_deconv_output_size(x.spatial_shape, *window[1:])
        self.batch_size = x.batch_size
        if is_recorded(x.indices):
            self._connect(x.indices, None)
        else:
            self._connect_at_once(x)

    @eager
    def _connect_at_once(self, x: SparseConvTensor) -> None:
        known = x._sites
        is_known = known is not None and known.are_surely(x.indices)
        self._connect(x.indices, known if is_known else None)

    def _connect(self, indices: Tensor, known: Sites | None) -> None:
        # A plane is a grid with one cell along its last axis.
        ones = [1] * (3 - len(self.ksize))
        kernel, dilation = self.ksize + ones, self.dilation + ones
        bounds = [self.batch_size, *self.out_spatial_shape]
        if self.is_subm:
            sizes = kernel, [1, 1, 1], [0, 0, 0], dilation
            geometry = Geometry("submanifold", *sizes, [0, 0, 0], True)
        else:
            sizes = kernel, self.stride + ones, self.padding + [0] * len(ones), dilation
            geometry = Geometry(self.window.form, *sizes, [0, 0, 0], True, bounds + ones)
        neighbours = object.__new__(NeighbourMap)
        coords = torch.nn.functional.pad(indices, (0, len(ones))) if ones else indices
        neighbours._build(coords, geometry, None if known is None else known.neighbours._compiled)
        known_bounds = None if known is None else known.bounds
        if self.is_subm:
            self.input = self.output = Sites(neighbours, indices, known_bounds)
        else:
            self.input = Sites(neighbours.inverted(), indices, known_bounds)
            self.output = Sites(neighbours, _own_copy(neighbours._sites[1], len(bounds)), bounds)

    @property
    def indices(self) -> Tensor:
        return self.input.indices()

    @property
    def out_indices(self) -> Tensor:
        return self.output.indices()

    def outputs_by_tap(self) -> Tensor:
        """[inputs, taps]: the output that each input reaches by each tap, or -1."""
        back = self.output.neighbours.inverted()
        table: Tensor = back._compiled.table(describe, back._like)
        return table

    @functools.cached_property
    def indice_pairs(self) -> Tensor:
        """[2, taps, inputs]: each tap's input rows and then its output rows, padded with -1."""
        outputs = self.outputs_by_tap().T
        inputs = (outputs < 0).to(torch.uint8).argsort(dim=1, stable=True)
        outputs = outputs.gather(1, inputs)
        return torch.stack([inputs.int().where(outputs >= 0, -1), outputs])

    @property
    def indice_pair_num(self) -> Tensor:
        return (self.indice_pairs[0] >= 0).sum(1, dtype=torch.int32)


def _own_copy(sites: Tensor, columns: int) -> Tensor:
    """The map lives as long as its own tensor, so the user gets another."""
    if columns < 4:
        sites = sites[:, :columns].contiguous()
    if is_recorded(sites):
        return sites.clone()
    if not sites.is_cuda or not sites.is_inference():
        return sites.detach()
    # Only an ordinary tensor counts its changes.
    with torch.inference_mode(False):
        return sites.clone()


def _refuse(layer: str, key: Hashable, name: str, own: Any, stored: Any) -> None:
    raise ValueError(f"{layer}: its {name} is {own}, but that of indice_key {key!r} is {stored}.")


def _check_indices(layer: str, key: Hashable, x: SparseConvTensor, sites: Sites) -> None:
    if not sites.are(x.indices):
        raise ValueError(f"{layer}: its input has other indices than indice_key {key!r} was for.")


def _moved_to(out: SparseConvTensor, sites: Sites, indices: Tensor, shape: list[int]) -> None:
    out.indices, out.spatial_shape, out._sites = indices, list(shape), sites


def connect(
    layer: str, key: Hashable, window: Window, x: SparseConvTensor
) -> tuple[IndiceData, SparseConvTensor]:
    """Returns a layer's pairs, and its output with the features still to be replaced."""
    stored: IndiceData | None = x.indice_dict.get(key)
    out = x.shadow_copy()
    if stored is None:
        stored = IndiceData(x, window)
        if key is not None:
            out.indice_dict = {**x.indice_dict, key: stored}
        _moved_to(out, stored.output, stored.output._indices, stored.out_spatial_shape)
        return stored, out
    # Any layer may meet its own pairs again, when it is run on the same sites with maps ready.
    if stored.window.form != window.form or not (stored.is_subm or stored.window == window):
        raise ValueError(
            f"{layer}: indice_key {key!r} is taken by an earlier {stored.window.form} layer, but "
            "only submanifold layers can share one."
        )
    if window.kernel_size != stored.ksize:
        _refuse(layer, key, "kernel_size", window.kernel_size, stored.ksize)
    if window.dilation != stored.dilation:
        _refuse(layer, key, "dilation", window.dilation, stored.dilation)
    if list(x.spatial_shape) != stored.spatial_shape:
        _refuse(layer, key, "spatial_shape", x.spatial_shape, stored.spatial_shape)
    _check_indices(layer, key, x, stored.input)
    if not stored.is_subm:
        if x.batch_size != stored.batch_size:
            _refuse(layer, key, "batch_size", x.batch_size, stored.batch_size)
        _moved_to(out, stored.output, stored.out_indices, stored.out_spatial_shape)
    return stored, out


def connect_back(
    layer: str, key: Hashable, kernel_size: list[int], x: SparseConvTensor
) -> tuple[NeighbourMap, SparseConvTensor]:
    """The same for an inverse layer."""
    stored: IndiceData | None = x.indice_dict.get(key)
    if stored is None or stored.is_subm:
        raise ValueError(
            f"{layer}: no earlier SparseConv or pool has indice_key {key!r}. "
            f"The input's keys are {list(x.indice_dict)}."
        )
    if kernel_size != stored.ksize:
        _refuse(layer, key, "kernel_size", kernel_size, stored.ksize)
    _check_indices(layer, key, x, stored.output)
    out = x.shadow_copy()
    _moved_to(out, stored.input, stored.indices, stored.spatial_shape)
    return stored.input.neighbours, out


def check_input(layer: str, x: object, ndim: int) -> None:
    if not isinstance(x, SparseConvTensor):
        raise TypeError(f"{layer}: the input is a {type(x).__name__}, not a SparseConvTensor.")
    if len(x.spatial_shape) != ndim:
        raise ValueError(f"{layer}: the input's grid is {x.spatial_shape}, but needs {ndim} axes.")
