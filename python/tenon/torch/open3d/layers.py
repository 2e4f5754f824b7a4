"""Open3D's layers, with its parameters and its state."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from tenon import Neighbours
from tenon._arguments import Arguments
from tenon._continuous import INTERPOLATIONS, MAPPINGS, Terms
from tenon._points import METRICS, Metric
from tenon.torch._point_operators import convolve_list
from tenon.torch._products import Linear
from tenon.torch.open3d import ops

__all__ = [
    "ContinuousConv",
    "FixedRadiusSearch",
    "KNNSearch",
    "RadiusSearch",
    "SparseConv",
    "SparseConvTranspose",
]

_Map = Callable[[Tensor], Tensor]
_Initializer = Callable[[Tensor], object]


def _small_uniform(tensor: Tensor) -> None:
    nn.init.uniform_(tensor, -0.05, 0.05)


class _Search(nn.Module):
    def __init__(
        self, metric: Metric, ignore_query_point: bool, return_distances: bool, index_dtype: Any
    ) -> None:
        super().__init__()
        Arguments(type(self).__name__).choice("metric", metric, METRICS)
        self.metric = metric
        self.ignore_query_point = ignore_query_point
        self.return_distances = return_distances
        self.index_dtype = index_dtype

    def _options(self) -> dict[str, Any]:
        names = "index_dtype", "metric", "ignore_query_point", "return_distances"
        return {name: getattr(self, name) for name in names}


class FixedRadiusSearch(_Search):
    """Finds the points within one radius of each query. It needs no hash table of the caller's."""

    def __init__(
        self,
        metric: Metric = "L2",
        ignore_query_point: bool = False,
        return_distances: bool = False,
        max_hash_table_size: int = 2**25,
        index_dtype: torch.dtype = torch.int32,
        **kwargs: Any,
    ) -> None:
        super().__init__(metric, ignore_query_point, return_distances, index_dtype)

    def forward(
        self,
        points: Tensor,
        queries: Tensor,
        radius: float | Tensor,
        points_row_splits: Tensor | None = None,
        queries_row_splits: Tensor | None = None,
        hash_table_size_factor: float = 1 / 64,
        hash_table: ops.HashTable | None = None,
    ) -> Neighbours:
        return ops.fixed_radius_search(
            points, queries, radius, points_row_splits, queries_row_splits, **self._options()
        )


class RadiusSearch(_Search):
    """Finds the points within each query's own radius."""

    def __init__(
        self,
        metric: Metric = "L2",
        ignore_query_point: bool = False,
        return_distances: bool = False,
        normalize_distances: bool = False,
        index_dtype: torch.dtype = torch.int32,
        **kwargs: Any,
    ) -> None:
        super().__init__(metric, ignore_query_point, return_distances, index_dtype)
        self.normalize_distances = normalize_distances

    def forward(
        self,
        points: Tensor,
        queries: Tensor,
        radii: Tensor,
        points_row_splits: Tensor | None = None,
        queries_row_splits: Tensor | None = None,
    ) -> Neighbours:
        options: dict[str, Any] = self._options() | {
            "normalize_distances": self.normalize_distances
        }
        return ops.radius_search(
            points, queries, radii, points_row_splits, queries_row_splits, **options
        )


class KNNSearch(_Search):
    """Finds the k points that are nearest to each query."""

    def __init__(
        self,
        metric: Metric = "L2",
        ignore_query_point: bool = False,
        return_distances: bool = False,
        index_dtype: torch.dtype = torch.int32,
        **kwargs: Any,
    ) -> None:
        super().__init__(metric, ignore_query_point, return_distances, index_dtype)

    def forward(
        self,
        points: Tensor,
        queries: Tensor,
        k: int,
        points_row_splits: Tensor | None = None,
        queries_row_splits: Tensor | None = None,
    ) -> Neighbours:
        splits = points_row_splits, queries_row_splits
        return ops.knn_search(points, queries, k, *splits, **self._options())


class _Convolution(nn.Module):
    offset: Tensor

    def __init__(
        self,
        in_channels: int,
        filters: int,
        kernel_size: Sequence[int],
        activation: _Map | None,
        use_bias: bool,
        kernel_initializer: _Initializer,
        bias_initializer: _Initializer,
        normalize: bool,
        offset: Any,
    ) -> None:
        super().__init__()
        self.in_channels, self.filters = in_channels, filters
        self.kernel_size = Arguments(type(self).__name__).sizes("kernel_size", kernel_size)
        self.activation, self.use_bias, self.normalize = activation, use_bias, normalize
        self.register_buffer("offset", torch.as_tensor(offset, dtype=torch.float32))
        self.kernel = nn.Parameter(torch.empty(*self.kernel_size, in_channels, filters))
        self.bias = nn.Parameter(torch.empty(filters)) if use_bias else None
        with torch.no_grad():
            kernel_initializer(self.kernel)
            if self.bias is not None:
                bias_initializer(self.bias)

    def _terms(self, features: Tensor, *pairs_and_positions: Tensor | None) -> Terms:
        return Terms(type(self).__name__, self.kernel, features, *pairs_and_positions)

    def _activated(self, out: Tensor) -> Tensor:
        return out if self.activation is None else self.activation(out)


class ContinuousConv(_Convolution):
    """Searches at half the extent, keeps the result as `nns`, and applies `ops.continuous_conv`."""

    def __init__(
        self,
        in_channels: int,
        filters: int,
        kernel_size: Sequence[int],
        activation: _Map | None = None,
        use_bias: bool = True,
        kernel_initializer: _Initializer = _small_uniform,
        bias_initializer: _Initializer = nn.init.zeros_,
        align_corners: bool = True,
        coordinate_mapping: str = "ball_to_cube_radial",
        interpolation: str = "linear",
        normalize: bool = True,
        radius_search_ignore_query_points: bool = False,
        radius_search_metric: Metric = "L2",
        offset: Any = None,
        window_function: _Map | None = None,
        use_dense_layer_for_center: bool = False,
        dense_kernel_initializer: _Initializer = nn.init.xavier_uniform_,
        **kwargs: Any,
    ) -> None:
        call = Arguments("ContinuousConv")
        call.choice("coordinate_mapping", coordinate_mapping, MAPPINGS)
        call.choice("interpolation", interpolation, INTERPOLATIONS)
        super().__init__(
            in_channels,
            filters,
            kernel_size,
            activation,
            use_bias,
            kernel_initializer,
            bias_initializer,
            normalize,
            [0.0] * 3 if offset is None else offset,
        )
        self.align_corners = align_corners
        self.coordinate_mapping = coordinate_mapping
        self.interpolation = interpolation
        self.radius_search_ignore_query_points = radius_search_ignore_query_points
        self.radius_search_metric = radius_search_metric
        self.window_function = window_function
        self.use_dense_layer_for_center = use_dense_layer_for_center
        has_window = window_function is not None
        search = radius_search_metric, radius_search_ignore_query_points, has_window
        self.fixed_radius_search = FixedRadiusSearch(*search)
        self.radius_search = RadiusSearch(*search, normalize_distances=has_window)
        if use_dense_layer_for_center:
            self.dense = Linear(in_channels, filters, bias=False)
            with torch.no_grad():
                dense_kernel_initializer(self.dense.weight)

    def _search(self, points: Tensor, queries: Tensor, extents: Tensor) -> Tensor | None:
        """Sets `nns`, and returns its pairs' importances."""
        if extents.ndim > 1:
            raise ValueError(
                f"ContinuousConv: extents has shape {tuple(extents.shape)}, but a search needs one "
                "number, or one for each output."
            )
        bound: Tensor | int
        if extents.numel() == 1 and (extents.ndim == 0 or len(queries) != 1):
            radius = extents.detach().reshape(()).double() / 2
            self.nns = self.fixed_radius_search(points, queries, radius)
            bound = radius * radius if self.radius_search_metric == "L2" else radius
        else:
            self.nns = self.radius_search(points, queries, extents.to(queries.device) / 2)
            bound = 1
        if self.window_function is None:
            return None
        return self.window_function(self.nns.neighbors_distance / bound)

    def forward(
        self,
        inp_features: Tensor,
        inp_positions: Tensor,
        out_positions: Tensor,
        extents: Tensor | float,
        inp_importance: Tensor | None = None,
        fixed_radius_search_hash_table: ops.HashTable | None = None,
        user_neighbors_index: Tensor | None = None,
        user_neighbors_row_splits: Tensor | None = None,
        user_neighbors_importance: Tensor | None = None,
    ) -> Tensor:
        if not isinstance(extents, Tensor):
            wide = torch.promote_types(inp_positions.dtype, torch.float32)
            extents = torch.tensor(extents, dtype=wide, device="cpu")
        pairs, importance = (user_neighbors_index, user_neighbors_row_splits), None
        if user_neighbors_index is None and user_neighbors_row_splits is None:
            importance = self._search(inp_positions, out_positions, extents)
            pairs = self.nns[:2]
        elif user_neighbors_index is None or user_neighbors_row_splits is None:
            raise ValueError(
                "ContinuousConv: user_neighbors_index and user_neighbors_row_splits go together."
            )
        else:
            importance = user_neighbors_importance
        terms = self._terms(inp_features, *pairs, inp_positions, out_positions)
        terms.place(
            extents, self.offset, self.align_corners, self.coordinate_mapping, self.interpolation
        )
        out = convolve_list(terms.weigh(inp_importance, importance, self.normalize), self.bias)
        if self.use_dense_layer_for_center:
            out = out + self.dense(inp_features)
        return self._activated(out)


class _GridConvolution(_Convolution):
    """For points on a grid: each neighbour takes the filter's nearest cell."""

    def __init__(
        self,
        in_channels: int,
        filters: int,
        kernel_size: Sequence[int],
        activation: _Map | None = None,
        use_bias: bool = True,
        kernel_initializer: _Initializer = _small_uniform,
        bias_initializer: _Initializer = nn.init.zeros_,
        normalize: bool = False,
        offset: Any = None,
        **kwargs: Any,
    ) -> None:
        sizes = Arguments(type(self).__name__).sizes("kernel_size", kernel_size)
        if len(set(sizes)) != 1:
            raise ValueError(f"{type(self).__name__}: kernel_size is {sizes}, but must be a cube.")
        super().__init__(
            in_channels,
            filters,
            sizes,
            activation,
            use_bias,
            kernel_initializer,
            bias_initializer,
            normalize,
            [0.0 if sizes[0] % 2 else -0.5] * 3 if offset is None else offset,
        )
        self.fixed_radius_search = FixedRadiusSearch("Linf")

    def _search(self, points: Tensor, centres: Tensor, voxel_size: Any) -> tuple[Neighbours, float]:
        """Also returns the filter's extent."""
        size = Arguments(type(self).__name__).number("voxel_size", voxel_size)
        extent = self.kernel_size[0] * size
        return self.fixed_radius_search(points, centres - self.offset * size, 0.51 * extent), extent


class SparseConv(_GridConvolution):
    """A convolution of points at the centres of voxels."""

    def forward(
        self,
        inp_features: Tensor,
        inp_positions: Tensor,
        out_positions: Tensor,
        voxel_size: Tensor | float,
        inp_importance: Tensor | None = None,
        fixed_radius_search_hash_table: ops.HashTable | None = None,
    ) -> Tensor:
        self.nns, extent = self._search(inp_positions, out_positions, voxel_size)
        terms = self._terms(inp_features, *self.nns[:2], inp_positions, out_positions)
        terms.place(extent, self.offset, False, "identity", "nearest_neighbor")
        terms.weigh(inp_importance, None, self.normalize)
        return self._activated(convolve_list(terms, self.bias))


class SparseConvTranspose(_GridConvolution):
    """The adjoint of `SparseConv`."""

    def forward(
        self,
        inp_features: Tensor,
        inp_positions: Tensor,
        out_positions: Tensor,
        voxel_size: Tensor | float,
        out_importance: Tensor | None = None,
        fixed_radius_search_hash_table: ops.HashTable | None = None,
    ) -> Tensor:
        self.nns_inp, extent = self._search(out_positions, inp_positions, voxel_size)
        pairs = ops.invert_neighbors_list(out_positions.shape[0], *self.nns_inp)[:2]
        terms = self._terms(inp_features, *pairs, inp_positions, out_positions)
        terms.place(extent, self.offset, False, "identity", "nearest_neighbor", transposed=True)
        splits = self.nns_inp.neighbors_row_splits
        terms.weigh_transposed(out_importance, None, self.normalize, None, splits)
        return self._activated(convolve_list(terms, self.bias))
