"""Voxels and neighbours of points."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

from tenon import _core
from tenon._arguments import Arguments, cast, common_float
from tenon._libraries import Description, describe, is_tensor

Metric = Literal["L1", "L2", "Linf"]
# In the order of tenon::metric.
METRICS = ("L1", "L2", "Linf")


def _is_one(given: Any) -> bool:
    return not isinstance(given, list | tuple) and getattr(given, "ndim", 0) == 0


class Voxels(NamedTuple):
    coords: Any
    """The distinct cells in lexicographic order: int32 [V, 3], or [V, 4] with the cloud first."""
    voxel_of_point: Any
    """Each point's row of `coords`, int64 [N], or -1 if it is not finite."""

    def mean(self, features: Any) -> Any:
        """Each voxel's mean of its points' [N, C] or [N] features. Tensors get a gradient."""
        call = Arguments("tenon.Voxels.mean")
        features = call.array("features", features)
        if "int" in str(features.dtype):
            features = call.reals("features", features)
        rows = call.floats("features", features[:, None] if features.ndim == 1 else features)
        voxel_of_point, count = self.voxel_of_point, self.coords.shape[0]
        if is_tensor(rows):
            import torch

            from tenon.torch._point_operators import voxel_means

            means = voxel_means(rows, torch.as_tensor(voxel_of_point, device=rows.device), count)
        else:
            means = _core.voxel_means(describe, rows, voxel_of_point, count)
        return means[:, 0] if features.ndim == 1 else means


def voxelize(
    points: Any, size: float | Sequence[float], *, points_row_splits: Any = None
) -> Voxels:
    """Puts each point in the cell floor(point / size), computed in float64.

    Args:
        points: [N, 3 or more], with x, y and z first. `Voxels.mean` can average all its columns.
        size: A voxel's edge, or one for each axis.
        points_row_splits: Where each cloud of a batch starts, and the last ends.
    """
    call = Arguments("tenon.voxelize")
    sizes = [call.number("size", one) for one in ([size] * 3 if _is_one(size) else size)]  # type: ignore[union-attr]
    if len(sizes) != 3:
        raise ValueError(f"{call.call}: size is {size!r}, but must be one number or three.")
    splits = []
    if points_row_splits is not None:
        # An empty list would mean no batch.
        splits = call.whole_numbers("points_row_splits", points_row_splits) or [0]
    return Voxels(*_core.voxelize(describe, call.reals("points", points), sizes, splits))


class Neighbours(NamedTuple):
    """Query q has the points neighbors_index[row_splits[q] : row_splits[q + 1]]."""

    neighbors_index: Any
    neighbors_row_splits: Any
    neighbors_distance: Any
    """Empty unless asked for. Those of L2 are squared."""


def search(
    call: Arguments,
    points: Any,
    queries: Any,
    radius: Any,
    k: int | None,
    points_row_splits: Any,
    queries_row_splits: Any,
    metric: str,
    ignore_query_point: bool,
    return_distances: bool,
    normalize_distances: bool,
    *,
    is_wide: bool = False,
    describe: Callable[[Any], Description] = describe,
) -> Neighbours:
    """Within `radius`, or if there is a k, the nearest. `is_wide` makes the index int64."""
    is_self_search = queries is points
    points = call.reals("points", points)
    queries = points if is_self_search else call.reals("queries", queries)
    dtype = common_float(points, queries)
    is_common = k is None and _is_one(radius)

    def splits(role: str, given: Any, rows: Any) -> list[int]:
        if given is None:
            return [0, *rows.shape[:1]]
        return call.whole_numbers(role, given) or [0]

    found = _core.search(
        describe,
        cast(points, dtype),
        cast(queries, dtype),
        k,
        call.number("radius", radius) if is_common else 0.0,
        None if is_common or k is not None else cast(call.reals("radius", radius), dtype),
        call.choice("metric", metric, METRICS),
        bool(ignore_query_point),
        bool(return_distances),
        bool(normalize_distances),
        splits("points_row_splits", points_row_splits, points),
        splits("queries_row_splits", queries_row_splits, queries),
        is_wide,
    )
    return Neighbours(*found)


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
        radius: A number, or one for each query. None is negative or NaN.
        metric: "L1", "L2" or "Linf".
        ignore_query_point: Drops every point that lies exactly at the query.
        return_distances: Also gives each pair's distance.
        normalize_distances: Gives each distance divided by its radius, squared for L2.
        points_row_splits: Where each cloud of a batch starts, and the last ends.
        queries_row_splits: The same for the queries. Clouds never mix.
    """
    splits = points_row_splits, queries_row_splits
    flags = ignore_query_point, return_distances or normalize_distances, normalize_distances
    call = Arguments("tenon.radius_search")
    return search(call, points, queries, radius, None, *splits, metric, *flags)


def knn_search(
    points: Any,
    queries: Any,
    k: int,
    *,
    metric: Metric = "L2",
    ignore_query_point: bool = False,
    return_distances: bool = False,
    points_row_splits: Any = None,
    queries_row_splits: Any = None,
) -> Neighbours:
    """Finds the `k` points that are nearest to each query, the nearest first.

    A row is shorter if its cloud has fewer points, and empty if its query is not finite. The other
    arguments are those of `radius_search`.
    """
    splits = points_row_splits, queries_row_splits
    flags = ignore_query_point, return_distances, False
    call = Arguments("tenon.knn_search")
    return search(call, points, queries, None, call.sizes("k", k, 1)[0], *splits, metric, *flags)
