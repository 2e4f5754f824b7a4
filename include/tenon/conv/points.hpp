// Voxels and neighbours of points. All arrays are in the memory of the queue's device, which is a
// CPU or CUDA, and each call waits for it to learn the size of its result.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "tenon/backend/pooled_buffer.hpp"
#include "tenon/core/matrix_view.hpp"

TENON_BEGIN_NAMESPACE

struct voxel_grid {
  /// x, y and z of each distinct cell, in lexicographic order.
  pooled_buffer<std::int32_t> cells;
  /// Each point's cell, or -1 if it is not finite.
  pooled_buffer<std::int64_t> cell_of_point;

  matrix_view<const std::int32_t> coords() const { return {cells.data(), cells.size() / 3, 3}; }
};

/// Puts each of N×3 f32 or f64 points in the cell floor(point / size), computed in f64.
TENON_API voxel_grid voxelize(const queue& q, const any_const_view& points, double size);

/// Row r's neighbours are index[row_splits[r]] up to index[row_splits[r + 1]].
struct neighbour_list {
  const std::int32_t* index = nullptr;
  index_t pairs = 0;
  const std::int64_t* row_splits = nullptr;
  index_t rows = 0;
};

struct neighbours {
  pooled_buffer<std::int32_t> index;
  pooled_buffer<std::int64_t> row_splits;

  neighbour_list list() const {
    return {index.data(), static_cast<index_t>(index.size()), row_splits.data(),
            static_cast<index_t>(row_splits.size()) - 1};
  }
};

enum class metric : int { l1, l2, linf };

struct search_options {
  tenon::metric metric = tenon::metric::l2;
  /// Drops every point that lies exactly at the query.
  bool ignore_query_point = false;
  bool return_distances = false;
  /// Divides each distance by its radius, squared for l2.
  bool normalize_distances = false;
  /// A column with a radius for each query, in the place of the common one.
  std::optional<any_const_view> radii = std::nullopt;
  /// Where each cloud of a batch starts, and the last ends. Clouds never mix.
  std::vector<index_t> point_splits = {}, query_splits = {};
};

struct search_result : neighbours {
  /// If asked for, one for each pair, of the points' type. Those of l2 are squared.
  pooled_buffer<std::byte> distances;
};

/// Finds the points within `radius` of each query, that distance included. Both are N×3, and both
/// f32 or both f64. What is not finite matches nothing.
TENON_API search_result radius_search(const queue& q, const any_const_view& points,
                                      const any_const_view& queries, double radius,
                                      const search_options& options = {});

struct inverted_neighbours : neighbours {
  /// Where each pair was in the first list.
  pooled_buffer<std::int32_t> origin;
};

/// The list with each pair reversed, which has a row for each of the `points` that it indexes.
TENON_API inverted_neighbours invert_neighbours(const queue& q, const neighbour_list& list,
                                                index_t points);

/// sums[r] is the sum of values[row_splits[r]] up to values[row_splits[r + 1]]. Both are columns of
/// f32, f64, int32 or int64.
TENON_API void sum_rows(const queue& q, const any_const_view& values,
                        const std::int64_t* row_splits, const any_view& sums);

TENON_END_NAMESPACE
