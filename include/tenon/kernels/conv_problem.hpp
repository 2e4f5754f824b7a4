// Convolutions whose arguments have been checked, as the library hands them to a device's kernels.
#pragma once

#include "tenon/conv/continuous.hpp"
#include "tenon/conv/tap_lists.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

struct sparse_problem {
  /// A CPU gets the pairs, and any other device the tiles.
  tap_pairs pairs;
  tap_tiles tiles;
  any_const_view features;
  any_const_weights weights;
  any_view out;
  any_const_view bias;  ///< Null if there is none.
  tenon::activation activation;
};

struct weight_gradient_problem {
  tap_pairs pairs;
  any_const_view features, gradient;
  any_weights result;
};

/// A factor for each row of a list, or for each point that it indexes. Null views count as ones.
struct factor_problem {
  index_t count;
  any_const_view importance, divisors;
  /// If not null, the divisors are those of the pairs, to be summed by row.
  const std::int64_t* row_splits;
  void* result;
};

/// filter_geometry, seen from the rows of a list.
struct filter_frame {
  any_const_view row_positions, neighbour_positions, extents, offset;
  int size[3];  ///< Along x, y and z.
  coordinate_mapping mapping;
  tenon::interpolation interpolation;
  bool align_corners;
  bool centred_on_neighbour;
};

/// pair_terms, seen from the rows of a list.
struct listed_pairs {
  neighbour_list list;
  const std::int32_t* origin;        ///< If not null, a pair's place in the two arrays below.
  const std::int32_t* kernel_index;  ///< If null, `frame` chooses the taps.
  any_const_view pair_importance;
  const void *row_factors, *neighbour_factors;  ///< Null for ones.
  filter_frame frame;
  int taps;
};

/// Some rows of a list, each to be spread over the taps: result[row][tap] is the sum of the
/// features that the tap multiplies.
struct spread_problem {
  listed_pairs pairs;
  any_const_view features;
  index_t first_row, rows;
  void* result;
};

struct collect_problem {
  static constexpr int run = 4;

  listed_pairs pairs;
  const void* products;  ///< [neighbour][tap][width], where the width is whole runs.
  index_t width;
  any_view out;
  any_const_view bias;  ///< Null if there is none.
  tenon::activation activation;
};

/// One device's kernels for one type.
struct conv_kernels {
  void (*sparse)(const queue& q, const sparse_problem& problem);
  void (*weight_gradient)(const queue& q, const weight_gradient_problem& problem);
  void (*copy_weights)(const queue& q, const any_const_weights& from, const any_weights& to);
  /// These three are null for the 16-bit types.
  void (*factors)(const queue& q, const factor_problem& problem);
  void (*spread)(const queue& q, const spread_problem& problem);
  void (*collect)(const queue& q, const collect_problem& problem);
};

TENON_API bool register_sycl_conv(matrix_type type, const conv_kernels& kernels);

}  // namespace detail
TENON_END_NAMESPACE
