// Voxels and neighbours of points. All arrays are in the memory of the queue's device, which is a
// CPU or CUDA, and each call waits for it to learn the size of its result.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "tenon/backend/pooled_buffer.hpp"
#include "tenon/core/matrix_view.hpp"

TENON_BEGIN_NAMESPACE

/// One for all axes, or one for each.
struct voxel_size {
  voxel_size(double all) : along{all, all, all} {}
  voxel_size(double x, double y, double z) : along{x, y, z} {}

  std::array<double, 3> along;
};

struct voxel_grid {
  /// x, y and z of each distinct cell, in lexicographic order. In a batch, its cloud comes first.
  pooled_buffer<std::int32_t> cells;
  /// Each point's cell, or -1 if it is not finite.
  pooled_buffer<std::int64_t> cell_of_point;
  int columns = 3;

  matrix_view<const std::int32_t> coords() const {
    return {cells.data(), cells.size() / columns, columns};
  }
};

/// Puts each f32 or f64 point in the cell floor(point / size), computed in f64. Its first three
/// columns are x, y and z. `point_splits` has where each cloud of a batch starts, and the last
/// ends.
TENON_API voxel_grid voxelize(const queue& q, const any_const_view& points, const voxel_size& size,
                              const std::vector<index_t>& point_splits = {});

/// means[v] is the mean of the features of voxel v's points, summed in f64. Both are f64, f32, bf16
/// or f16.
TENON_API void voxel_means(const queue& q, const std::int64_t* cell_of_point,
                           const any_const_view& features, const any_view& means);

/// A bounded grid, whose voxels hold the points themselves, as detection networks take them.
struct bin_layout {
  /// How many of the points' columns are coordinates: from 1 to 3.
  int axes = 3;
  /// A cell is floor((point - low) / size), computed in the points' type.
  std::array<double, 3> low = {}, size = {};
  std::array<index_t, 3> grid = {};
  index_t most_voxels = 0, most_points = 0;
};

struct bin_arrays {
  void* points;         ///< [voxels][most_points][columns] of the points' type, padded with zeros.
  std::int32_t* cells;  ///< [voxels][axes], with the last axis first.
  std::int32_t* counts;
};

struct bin_output {
  /// Gets -1 for a point outside the grid, or in a voxel that is over the limit.
  std::int64_t* voxel_of_point;
  /// Called once, with the number of voxels.
  std::function<bin_arrays(index_t voxels)> allocate;
};

/// Voxels are numbered as first met, and each keeps its first points.
TENON_API void bin_points(const queue& q, const any_const_view& points, const bin_layout& layout,
                          const bin_output& output);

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
  /// A CPU calls it on the caller's thread between blocks of queries. It may throw, to stop.
  std::function<void()> poll = nullptr;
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

/// Finds the k points that are nearest to each query, the nearest first, or all if its cloud has
/// fewer. It takes no radii, and does not normalise.
TENON_API search_result knn_search(const queue& q, const any_const_view& points,
                                   const any_const_view& queries, index_t k,
                                   const search_options& options = {});

struct pair_arrays {
  void* index;
  matrix_type index_type;  ///< sint32 or sint64.
  void* distances;         ///< Unused unless they are asked for.
};

/// The caller's own memory for a search's result.
struct search_output {
  std::int64_t* row_splits;  ///< One more than the queries.
  /// Called once, with the number of pairs.
  std::function<pair_arrays(index_t pairs)> allocate;
};

TENON_API void radius_search(const queue& q, const any_const_view& points,
                             const any_const_view& queries, double radius,
                             const search_options& options, const search_output& output);
TENON_API void knn_search(const queue& q, const any_const_view& points,
                          const any_const_view& queries, index_t k, const search_options& options,
                          const search_output& output);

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
