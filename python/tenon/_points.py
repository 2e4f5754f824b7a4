"""Point clouds: their files, voxels and neighbours."""

import os
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import numpy.typing as npt

from tenon import _core
from tenon._arguments import Arguments, cast, common_float
from tenon._libraries import describe

Metric = Literal["L1", "L2", "Linf"]
# In the order of tenon::metric.
METRICS = ("L1", "L2", "Linf")


@dataclass(frozen=True, eq=False)
class PointCloud:
    points: npt.NDArray[Any]
    """[N, 3], in the file's order and type. Points that are not finite stay."""


def read_cloud(path: str | bytes | os.PathLike[str]) -> PointCloud:
    """Reads .ply, .pcd, KITTI's .bin, .npy, or text (.xyz, .csv, .tsv, .txt).

    Raises:
        OSError: If there is no such file.
        ValueError: If it is damaged, ambiguous or of another format.
    """
    os.stat(os.fspath(path))
    data, name = _core.read_cloud(os.fsencode(path))
    dtype = np.dtype(f"{name[0]}{int(name[1:]) // 8}")
    return PointCloud(np.frombuffer(data, dtype).reshape(-1, 3))


class Voxels(NamedTuple):
    coords: Any
    """The distinct cells, int32 [V, 3], in lexicographic order."""
    voxel_of_point: Any
    """Each point's row of `coords`, int64 [N], or -1 if it is not finite."""


def voxelize(points: Any, size: float) -> Voxels:
    """Puts each of [N, 3] points in the cell floor(point / size), computed in float64."""
    call = Arguments("tenon.voxelize")
    return Voxels(
        *_core.voxelize(describe, call.reals("points", points), call.number("size", size))
    )


class Neighbours(NamedTuple):
    """Query q has the points neighbors_index[row_splits[q] : row_splits[q + 1]]."""

    neighbors_index: Any
    neighbors_row_splits: Any
    neighbors_distance: Any
    """Empty unless asked for. Those of L2 are squared."""


def radius_search(
    points: Any,
    queries: Any,
    radius: Any,
    *,
    metric: Metric = "L2",
    ignore_query_point: bool = False,
    return_distances: bool = False,
    normalize_distances: bool = False,
    points_row_splits: Any = None,
    queries_row_splits: Any = None,
) -> Neighbours:
    """Finds the points within `radius` of each query, that distance included.

    Args:
        points: [N, 3]. One that is not finite matches nothing.
        queries: [M, 3], likewise.
        radius: A number, or one for each query.
        metric: "L1", "L2" or "Linf".
        ignore_query_point: Drops every point that lies exactly at the query.
        return_distances: Also gives each pair's distance.
        normalize_distances: Divides each by its radius, squared for L2.
        points_row_splits: Where each cloud of a batch starts, and the last ends.
        queries_row_splits: The same for the queries. Clouds never mix.
    """
    call = Arguments("tenon.radius_search")
    points, queries = call.reals("points", points), call.reals("queries", queries)
    dtype = common_float(points, queries)
    is_common = not isinstance(radius, list | tuple) and getattr(radius, "ndim", 0) == 0

    def splits(role: str, given: Any, rows: Any) -> list[int]:
        return [0, *rows.shape[:1]] if given is None else call.whole_numbers(role, given)

    found = _core.radius_search(
        describe,
        cast(points, dtype),
        cast(queries, dtype),
        call.number("radius", radius) if is_common else 0.0,
        None if is_common else cast(call.reals("radius", radius), dtype),
        call.choice("metric", metric, METRICS),
        bool(ignore_query_point),
        bool(return_distances),
        bool(normalize_distances),
        splits("points_row_splits", points_row_splits, points),
        splits("queries_row_splits", queries_row_splits, queries),
    )
    return Neighbours(*found)
