"""Open3D's operators. `tenon.continuous_conv` and `tenon.radius_search` describe the arguments."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from tenon import Neighbours, _core
from tenon._arguments import Arguments, cast, type_of
from tenon._continuous import Terms
from tenon._libraries import describe, is_recorded
from tenon._points import Metric, search
from tenon.torch._eager import eager
from tenon.torch._point_operators import convolve_list, recorded_search
from tenon.torch.open3d._ragged import as_tensor, ragged_to_dense, voxelize

__all__ = [
    "build_spatial_hash_table",
    "continuous_conv",
    "continuous_conv_transpose",
    "fixed_radius_search",
    "invert_neighbors_list",
    "knn_search",
    "radius_search",
    "ragged_to_dense",
    "reduce_subarrays_sum",
    "sparse_conv",
    "sparse_conv_transpose",
    "voxelize",
]

# Open3D also takes the numbers of PyTorch's types.
_INDEX_TYPES = {torch.int32: torch.int32, torch.int64: torch.int64, 3: torch.int32, 4: torch.int64}


class HashTable(NamedTuple):
    hash_table_index: Tensor
    hash_table_cell_splits: Tensor
    hash_table_splits: Tensor


class InvertedNeighbours(NamedTuple):
    neighbors_index: Tensor
    neighbors_row_splits: Tensor
    neighbors_attributes: Tensor


def build_spatial_hash_table(
    points: Tensor,
    radius: float,
    points_row_splits: Tensor,
    hash_table_size_factor: float,
    max_hash_table_size: int = 2**25,
) -> HashTable:
    """Its tensors are empty: each search builds its own table, which can so never be stale."""
    return HashTable(*(points.new_empty(0, dtype=torch.int32) for _ in HashTable._fields))


_search_at_once = eager(search)


def _search(
    name: str, points: Tensor, queries: Tensor, index_dtype: Any, *arguments: Any
) -> Neighbours:
    """`arguments` are those of tenon._points.search, from the radius to the last flag."""
    call = Arguments(name)
    if index_dtype not in _INDEX_TYPES:
        raise TypeError(f"{name}: index_dtype is {index_dtype}, but must be int32 or int64.")
    is_wide = _INDEX_TYPES[index_dtype] == torch.int64
    if not is_recorded(points):
        return _search_at_once(call, points, queries, *arguments, is_wide=is_wide)
    radius, k, *splits = arguments[:4]
    if radius is not None:
        radius = as_tensor(radius, torch.float64).detach()
    splits = [given if given is None else as_tensor(given) for given in splits]
    positions = call.reals("points", points), call.reals("queries", queries)
    return Neighbours(*recorded_search(*positions, radius, k, *splits, *arguments[4:], is_wide))


def fixed_radius_search(
    points: Tensor,
    queries: Tensor,
    radius: float | Tensor,
    points_row_splits: Tensor | None,
    queries_row_splits: Tensor | None,
    hash_table_splits: Tensor | None = None,
    hash_table_index: Tensor | None = None,
    hash_table_cell_splits: Tensor | None = None,
    index_dtype: torch.dtype | int = torch.int32,
    metric: Metric = "L2",
    ignore_query_point: bool = False,
    return_distances: bool = False,
) -> Neighbours:
    name = "fixed_radius_search"
    one = radius.reshape(()) if isinstance(radius, Tensor) else float(radius)
    splits = points_row_splits, queries_row_splits
    flags = ignore_query_point, return_distances, False
    return _search(name, points, queries, index_dtype, one, None, *splits, metric, *flags)


def radius_search(
    points: Tensor,
    queries: Tensor,
    radii: Tensor,
    points_row_splits: Tensor | None,
    queries_row_splits: Tensor | None,
    index_dtype: torch.dtype | int = torch.int32,
    metric: Metric = "L2",
    ignore_query_point: bool = False,
    return_distances: bool = False,
    normalize_distances: bool = False,
) -> Neighbours:
    splits = points_row_splits, queries_row_splits
    flags = ignore_query_point, return_distances, normalize_distances
    name = "radius_search"
    return _search(name, points, queries, index_dtype, radii, None, *splits, metric, *flags)


def knn_search(
    points: Tensor,
    queries: Tensor,
    k: int,
    points_row_splits: Tensor | None,
    queries_row_splits: Tensor | None,
    index_dtype: torch.dtype | int = torch.int32,
    metric: Metric = "L2",
    ignore_query_point: bool = False,
    return_distances: bool = False,
) -> Neighbours:
    """Unlike `tenon.knn_search`, it counts the points that it ignores among the k."""
    (count,) = Arguments("knn_search").sizes("k", k, 1)
    arguments = None, count, points_row_splits, queries_row_splits, metric
    flags = False, return_distances or ignore_query_point, False
    found = _search("knn_search", points, queries, index_dtype, *arguments, *flags)
    if not ignore_query_point:
        return found
    is_kept = found.neighbors_distance != 0
    return Neighbours(
        found.neighbors_index[is_kept],
        torch.nn.functional.pad(is_kept.cumsum(0), (1, 0))[found.neighbors_row_splits],
        found.neighbors_distance[is_kept] if return_distances else found.neighbors_distance[:0],
    )


@eager
def invert_neighbors_list(
    num_points: int,
    inp_neighbors_index: Tensor,
    inp_neighbors_row_splits: Tensor,
    inp_neighbors_attributes: Tensor,
) -> InvertedNeighbours:
    """Each pair reversed, with its attributes, of which there may be none."""
    call = Arguments("invert_neighbors_list")
    index, row_splits, origin = _core.invert_neighbours(
        describe,
        call.integers("inp_neighbors_index", inp_neighbors_index),
        call.integers("inp_neighbors_row_splits", inp_neighbors_row_splits, "int64"),
        call.sizes("num_points", num_points, 1)[0],
    )
    attributes = inp_neighbors_attributes.detach()
    if len(attributes) not in (0, len(index)):
        raise ValueError(
            f"{call.call}: there are {len(attributes)} attributes, but {len(index)} pairs."
        )
    attributes = attributes[origin] if len(attributes) else attributes
    return InvertedNeighbours(index.to(inp_neighbors_index.dtype), row_splits, attributes)


@eager
def reduce_subarrays_sum(values: Tensor, row_splits: Tensor) -> Tensor:
    """The sum of each values[row_splits[r] : row_splits[r + 1]]. It has no gradient."""
    call = Arguments("reduce_subarrays_sum")
    dtype = type_of(call.array("values", values))
    summed = values if dtype in ("int32", "int64") else call.reals("values", values)
    splits = call.integers("row_splits", row_splits, "int64")
    result: Tensor = cast(_core.sum_rows(describe, summed, splits), dtype)
    return result


def continuous_conv(
    filters: Tensor,
    out_positions: Tensor,
    extents: Tensor | float,
    offset: Tensor | None,
    inp_positions: Tensor,
    inp_features: Tensor,
    inp_importance: Tensor | None,
    neighbors_index: Tensor,
    neighbors_importance: Tensor | None,
    neighbors_row_splits: Tensor,
    align_corners: bool = False,
    coordinate_mapping: str = "ball_to_cube_radial",
    normalize: bool = False,
    interpolation: str = "linear",
    max_temp_mem_MB: int = 64,
    allow_tf32: bool = False,
) -> Tensor:
    """`tenon.continuous_conv`, with gradients for the filters and the features."""
    pairs, positions = (neighbors_index, neighbors_row_splits), (inp_positions, out_positions)
    terms = Terms("continuous_conv", filters, inp_features, *pairs, *positions)
    terms.place(extents, offset, align_corners, coordinate_mapping, interpolation)
    return convolve_list(terms.weigh(inp_importance, neighbors_importance, normalize))


def continuous_conv_transpose(
    filters: Tensor,
    out_positions: Tensor,
    out_importance: Tensor | None,
    extents: Tensor | float,
    offset: Tensor | None,
    inp_positions: Tensor,
    inp_features: Tensor,
    inp_neighbors_index: Tensor,
    inp_neighbors_importance_sum: Tensor | None,
    inp_neighbors_row_splits: Tensor,
    neighbors_index: Tensor,
    neighbors_importance: Tensor | None,
    neighbors_row_splits: Tensor,
    align_corners: bool = False,
    coordinate_mapping: str = "ball_to_cube_radial",
    normalize: bool = False,
    interpolation: str = "linear",
    max_temp_mem_MB: int = 64,
    allow_tf32: bool = False,
) -> Tensor:
    """The adjoint of `continuous_conv`. The extents belong to the inputs.

    `normalize` divides each term by its input's `inp_neighbors_importance_sum` or, if that is
    empty, by the length of its row in `inp_neighbors_row_splits`.
    """
    pairs, positions = (neighbors_index, neighbors_row_splits), (inp_positions, out_positions)
    divisors = inp_neighbors_importance_sum, inp_neighbors_row_splits
    terms = Terms("continuous_conv_transpose", filters, inp_features, *pairs, *positions)
    terms.place(extents, offset, align_corners, coordinate_mapping, interpolation, transposed=True)
    terms.weigh_transposed(out_importance, neighbors_importance, normalize, *divisors)
    return convolve_list(terms)


def sparse_conv(
    filters: Tensor,
    inp_features: Tensor,
    inp_importance: Tensor | None,
    neighbors_index: Tensor,
    neighbors_kernel_index: Tensor,
    neighbors_importance: Tensor | None,
    neighbors_row_splits: Tensor,
    normalize: bool = False,
    max_temp_mem_MB: int = 64,
    allow_tf32: bool = False,
) -> Tensor:
    """As `continuous_conv`, but each pair names its matrix of the filters."""
    terms = Terms("sparse_conv", filters, inp_features, neighbors_index, neighbors_row_splits)
    terms.choose_taps(neighbors_kernel_index)
    return convolve_list(terms.weigh(inp_importance, neighbors_importance, normalize))


def sparse_conv_transpose(
    filters: Tensor,
    out_importance: Tensor | None,
    inp_features: Tensor,
    inp_neighbors_index: Tensor,
    inp_neighbors_importance_sum: Tensor | None,
    inp_neighbors_row_splits: Tensor,
    neighbors_index: Tensor,
    neighbors_kernel_index: Tensor,
    neighbors_importance: Tensor | None,
    neighbors_row_splits: Tensor,
    normalize: bool = False,
    max_temp_mem_MB: int = 64,
    allow_tf32: bool = False,
) -> Tensor:
    """The adjoint of `sparse_conv`, with the divisors of `continuous_conv_transpose`."""
    pairs = neighbors_index, neighbors_row_splits
    divisors = inp_neighbors_importance_sum, inp_neighbors_row_splits
    terms = Terms("sparse_conv_transpose", filters, inp_features, *pairs)
    terms.choose_taps(neighbors_kernel_index)
    terms.weigh_transposed(out_importance, neighbors_importance, normalize, *divisors)
    return convolve_list(terms)
