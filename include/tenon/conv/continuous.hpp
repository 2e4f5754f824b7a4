// Convolution over lists of neighbours, as Open3D defines it. All its numbers are f32, or all f64.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "tenon/conv/points.hpp"
#include "tenon/conv/sparse.hpp"

TENON_BEGIN_NAMESPACE

enum class coordinate_mapping : int {
  identity,
  ball_to_cube_radial,
  ball_to_cube_volume_preserving
};
enum class interpolation : int { linear, linear_border, nearest_neighbor };

/// How the positions of a pair choose its cells of the filter.
struct filter_geometry {
  /// Along z, y and x. Taps are numbered with x fastest.
  std::array<index_t, 3> size = {1, 1, 1};
  /// N×3, as x, y and z.
  any_const_view input_positions = {}, output_positions = {};
  /// Diameters: one row or one for each output, and one column or three.
  any_const_view extents = {};
  /// 1×3, in cells. Unused with align_corners.
  std::optional<any_const_view> offset = std::nullopt;
  coordinate_mapping mapping = coordinate_mapping::ball_to_cube_radial;
  tenon::interpolation interpolation = tenon::interpolation::linear;
  bool align_corners = false;
  /// The filter is centred on the input, to which the extents then belong.
  bool transposed = false;
};

/// out[o] = output_importance[o]·Σ pair_importance[e]·input_importance[i]·features[i]·F(e), over
/// the pairs e = (o, i) of the list. Importances and divisors are columns; a divisor of 0 counts as
/// 1.
struct pair_terms {
  neighbour_list list;
  /// F(e) follows from this, or else it is the tap kernel_index[e].
  std::optional<filter_geometry> geometry = std::nullopt;
  const std::int32_t* kernel_index = nullptr;

  std::optional<any_const_view> pair_importance = std::nullopt;
  std::optional<any_const_view> input_importance = std::nullopt;
  std::optional<any_const_view> output_importance = std::nullopt;
  std::optional<any_const_view> input_divisors = std::nullopt;
  /// Divides each output by the sum of its pairs' importances.
  bool normalize = false;
};

// Each call checks the list, which waits for a GPU.

TENON_API void continuous_conv(const queue& q, const pair_terms& terms,
                               const any_const_view& features, const any_const_weights& filter,
                               const any_view& out, const conv_options& options = {});

/// Where to write those that are wanted. Together they take less time than apart.
struct conv_gradients {
  std::optional<any_view> features = std::nullopt;
  std::optional<any_weights> filter = std::nullopt;
};

/// `gradient` is that of `out` before any activation.
TENON_API void continuous_conv_gradients(const queue& q, const pair_terms& terms,
                                         const any_const_view& features,
                                         const any_const_weights& filter,
                                         const any_const_view& gradient,
                                         const conv_gradients& results);

TENON_END_NAMESPACE
