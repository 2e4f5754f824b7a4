"""Each library's way to do one row of the convolution benchmark."""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any
from unittest import mock

import torch
from torch import Tensor

EMPTY = torch.empty(0)


@dataclass
class Sites:
    """A submanifold layer's, or else those of a layer with stride 2 and padding 1."""

    indices: Tensor
    grid: list[int]
    copies: int
    kernel: int
    form: str
    """One of submanifold, regular and inverse."""


@dataclass
class Contestant:
    """`run` takes features, and `rerun` finds the pairs anew first."""

    find_pairs: Callable[[], object]
    run: Callable[[Tensor], Tensor]
    rerun: Callable[[Tensor], Tensor]
    weight: Tensor
    coarse_sites: Tensor | None = None
    """A strided layer's outputs, in this library's order."""


def keys_of(cells: Tensor) -> Tensor:
    """Ordered as the rows are. Cells are from -8 to 2^16 - 9."""
    return ((cells.long() + 8) << torch.tensor([48, 32, 16, 0], device=cells.device)).sum(-1)


def _offsets(size: int, device: torch.device) -> Tensor:
    cube = list(itertools.product([0], *[range(-(size // 2), size - size // 2)] * 3))
    return torch.tensor(cube, device=device)


def _pairs_by_tap(sites: Sites) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Each pair's tap, input and output, and the outputs' sites."""
    cells = sites.indices
    reached = cells - _offsets(sites.kernel, cells.device)[:, None]
    if sites.form == "submanifold":
        known, order = keys_of(cells).sort()
        wanted = keys_of(reached)
        place = torch.searchsorted(known, wanted).clamp_(max=len(known) - 1)
        taps, inputs = (known[place] == wanted).nonzero().T
        return taps, inputs, order[place[taps, inputs]], cells
    space = reached[..., 1:]
    limits = cells.new_tensor([size + size % 2 for size in sites.grid])
    taps, inputs = ((space % 2 == 0) & (space < limits)).all(2).nonzero().T
    coarse = reached[taps, inputs] // cells.new_tensor([1, 2, 2, 2])
    distinct, outputs = keys_of(coarse).unique(return_inverse=True)
    return taps, inputs, outputs, coarse.new_empty(len(distinct), 4).index_put_((outputs,), coarse)


def _add_by_tap(x: Tensor, weight: Tensor, rows: int, lists: list[tuple[Tensor, ...]]) -> Tensor:
    out = x.new_zeros(rows, weight.shape[-1])
    for matrix, (inputs, outputs, *scales) in zip(weight.flatten(0, 2), lists, strict=True):
        gathered = x.index_select(0, inputs)
        out.index_add_(0, outputs, (gathered * scales[0] if scales else gathered) @ matrix)
    return out


def _split(taps: Tensor, count: int, *columns: Tensor) -> list[tuple[Tensor, ...]]:
    sizes = taps.bincount(minlength=count).tolist()
    return list(zip(*(column.split(sizes) for column in columns), strict=True))


def sparse_in_pytorch(sites: Sites, weight: Tensor) -> Contestant:
    def find_pairs() -> tuple[Tensor, list[tuple[Tensor, ...]]]:
        taps, inputs, outputs, coarse = _pairs_by_tap(sites)
        ends = (outputs, inputs) if sites.form == "inverse" else (inputs, outputs)
        return coarse, _split(taps, sites.kernel**3, *ends)

    coarse, lists = find_pairs()
    rows = len(coarse if sites.form == "regular" else sites.indices)
    return Contestant(
        find_pairs,
        lambda x: _add_by_tap(x, weight, rows, lists),
        lambda x: _add_by_tap(x, weight, rows, find_pairs()[1]),
        weight,
        coarse,
    )


def sparse_in_open3d(library: Any, sites: Sites, weight: Tensor) -> Contestant:
    """It is given its strided outputs and its taps' numbers. Only its search is timed."""
    taps, inputs, outputs, coarse = _pairs_by_tap(sites)
    fine = sites.indices[:, 1:].float()
    centres = fine if sites.form == "submanifold" else 2 * coarse[:, 1:].float()
    if sites.form == "inverse":
        inputs, outputs = outputs, inputs
    order = outputs.argsort(stable=True)
    splits = torch.nn.functional.pad(outputs.bincount().cumsum(0), (1, 0))
    lists = inputs[order].int(), taps[order].to(torch.uint8), EMPTY, splits

    def find_pairs() -> object:
        return library.layers.FixedRadiusSearch("Linf")(fine, centres, sites.kernel // 2 + 0.1)

    def run(x: Tensor) -> Any:
        return library.ops.sparse_conv(weight, x, EMPTY, *lists)

    return Contestant(find_pairs, run, lambda x: (find_pairs(), run(x))[1], weight, coarse)


@contextlib.contextmanager
def _recorded(builders: Any, names: list[str]) -> Iterator[list[Any]]:
    """Gives the name, call and result of the one that is used."""
    record: list[Any] = []

    def spy(name: str, build: Any) -> Any:
        def call(*arguments: Any, **options: Any) -> Any:
            record[:] = name, lambda: build(*arguments, **options), build(*arguments, **options)
            return record[2]

        return call

    with mock.patch.multiple(builders, **{n: spy(n, getattr(builders, n)) for n in names}):
        yield record


def sparse_in_layers(library: Any, sites: Sites, weight: Tensor) -> Contestant:
    """For Tenon, spconv and spconv-triton, none of which offers a strided map for reuse."""
    is_tenon = hasattr(library, "_pairs")
    builders = library._pairs if is_tenon else library.ops
    names = ["IndiceData"] if is_tenon else ["get_indice_pairs", "get_indice_pairs_implicit_gemm"]
    channels = weight.shape[-2:]
    options = {"bias": False, "indice_key": "pairs"}
    if sites.form == "submanifold":
        first = layer = library.SubMConv3d(*channels, sites.kernel, **options)
    elif sites.form == "regular":
        first = layer = library.SparseConv3d(*channels, sites.kernel, 2, 1, **options)
    else:
        first = library.SparseConv3d(*channels[::-1], sites.kernel, 2, 1, **options)
        layer = library.SparseInverseConv3d(*channels, sites.kernel, **options)
    layer.weight.data = weight.detach().movedim(-1, 0).contiguous()

    zeros = weight.new_zeros(len(sites.indices), first.in_channels)
    fresh = library.SparseConvTensor(zeros, sites.indices, sites.grid, sites.copies)
    with _recorded(builders, names) as record:
        mapped = first.to(weight)(fresh)
    name, find_pairs, found = record

    def run(x: Tensor) -> Any:
        if sites.form != "regular":
            return layer(mapped.replace_feature(x)).features
        build = getattr(builders, name)
        setattr(builders, name, lambda *_, **__: found)
        try:
            return rerun(x)
        finally:
            setattr(builders, name, build)

    def rerun(x: Tensor) -> Any:
        return layer(fresh.replace_feature(x)).features

    return Contestant(find_pairs, run, rerun, layer.weight, mapped.indices)


@dataclass
class Points:
    positions: Tensor
    radius: float


def continuous_in_layers(library: Any, points: Points, weight: Tensor) -> Contestant:
    """For Tenon and Open3D."""
    layer = library.layers.ContinuousConv(*weight.shape[-2:], [4, 4, 4], use_bias=False)
    layer.to(weight.device).kernel.data = weight.detach()
    at, extent = points.positions, torch.tensor(2 * points.radius)

    def search() -> Any:
        return layer.fixed_radius_search(at, at, points.radius)

    index, splits, _ = search()
    given = {"user_neighbors_index": index, "user_neighbors_row_splits": splits}
    return Contestant(
        search,
        lambda x: layer(x, at, at, extent, **given),
        lambda x: layer(x, at, at, extent),
        layer.kernel,
    )


def _search_in_pytorch(points: Points) -> tuple[Tensor, Tensor]:
    at = points.positions
    cells = torch.nn.functional.pad(((at - at.amin(0)) / (1.001 * points.radius)).long(), (1, 0))
    known, order = keys_of(cells).sort()
    # Three cells along the last axis are one run of keys.
    lowest = keys_of(cells[:, None] + _offsets(3, at.device)[::3]).flatten()
    starts = torch.searchsorted(known, lowest)
    counts = torch.searchsorted(known, lowest + 3) - starts
    runs = torch.repeat_interleave(counts)
    places = torch.arange(len(runs), device=at.device) + (starts + counts - counts.cumsum(0))[runs]
    inputs, outputs = order[places], runs // 9
    near = (at[inputs] - at[outputs]).square().sum(1) <= torch.tensor(points.radius).square()
    return inputs[near], outputs[near]


def continuous_in_pytorch(points: Points, weight: Tensor) -> Contestant:
    at = points.positions
    corners = _offsets(2, at.device)[:, None, 1:] + 1

    def run(x: Tensor, inputs: Tensor, outputs: Tensor) -> Tensor:
        v = (at[inputs] - at[outputs]).to(x.dtype) / points.radius
        v = v * v.norm(dim=1, keepdim=True) / v.abs().amax(1, keepdim=True).clamp(min=1e-8)
        t = (1.5 * (v + 1)).clamp(0, 3)
        cells = t.long().clamp(max=2) + corners
        scales = (1 - (t - cells).abs()).prod(2) / outputs.bincount()[outputs]
        taps, order = (cells * cells.new_tensor([1, 4, 16])).sum(2).flatten().sort()
        pairs = order % len(inputs)
        lists = _split(taps, 64, inputs[pairs], outputs[pairs], scales.view(-1, 1)[order])
        return _add_by_tap(x, weight, len(at), lists)

    found = _search_in_pytorch(points)
    return Contestant(
        lambda: _search_in_pytorch(points),
        lambda x: run(x, *found),
        lambda x: run(x, *_search_in_pytorch(points)),
        weight,
    )
