// Where in a continuous filter a neighbour falls.
#pragma once

#include <cmath>

#include "tenon/backend/generic/math.hpp"
#include "tenon/kernels/conv_problem.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// Both mappings take the unit ball to the cube around it.
template <class T>
TENON_INLINE void stretch_radially(T& x, T& y, T& z) {
  const T largest = max(std::fabs(x), max(std::fabs(y), std::fabs(z)));
  const T stretch = std::sqrt(x * x + y * y + z * z) / largest;
  const T scale = largest < T(1e-8) ? 0 : stretch;
  x *= scale;
  y *= scale;
  z *= scale;
}

/// The ball to a cylinder, and then each of its discs to a square.
template <class T>
TENON_INLINE void stretch_keeping_volume(T& x, T& y, T& z) {
  const T flat = x * x + y * y;
  const T length = std::sqrt(flat + z * z);
  if (flat + z * z < T(1e-12)) {
    x = y = z = 0;
    return;
  }
  const bool is_polar = T(1.25) * z * z > flat;
  const T scale =
      is_polar ? std::sqrt(3 * length / (length + std::fabs(z))) : length / std::sqrt(flat);
  z = is_polar ? std::copysign(length, z) : T(1.5) * z;
  if (flat * scale * scale < T(1e-12)) {
    x = y = 0;
    return;
  }
  const bool x_leads = std::fabs(x) >= std::fabs(y);
  const T leading = std::copysign(scale * std::sqrt(flat), x_leads ? x : y);
  const T other = leading * T(1.2732395447351627) * std::atan(x_leads ? y / x : x / y);
  x = x_leads ? leading : other;
  y = x_leads ? other : leading;
}

/// The first of the eight cells around a pair, and how far beyond it the pair lies.
template <class T>
struct filter_spot {
  int cell;
  T beyond[3];
};

/// For several neighbours of one row. Each step is a loop of its own, which a CPU vectorises
/// unless it is unrolled first.
template <class T, int Count>
TENON_INLINE void find_spots(const filter_frame& frame, index_t row,
                             const std::int32_t (&neighbours)[Count],
                             filter_spot<T> (&spots)[Count]) {
  const auto for_each = [](auto step) TENON_INLINE_LAMBDA {
    TENON_NO_UNROLL
    for (int i = 0; i < Count; ++i) step(i);
  };
  T v[3][Count];
  static_for<3>([&](auto axis) TENON_INLINE_LAMBDA {
    const auto extents = frame.extents.as<const T>();
    const T centre = frame.row_positions.as<const T>()(row, axis);
    T extent[Count];
    for_each([&](int i) TENON_INLINE_LAMBDA {
      v[axis][i] = frame.neighbour_positions.as<const T>()(neighbours[i], axis);
    });
    if (frame.centred_on_neighbour) {
      for_each([&](int i) TENON_INLINE_LAMBDA { extent[i] = -extents(neighbours[i], axis); });
    } else {
      for_each([&](int i) TENON_INLINE_LAMBDA { extent[i] = extents(row, axis); });
    }
    for_each([&](int i)
                 TENON_INLINE_LAMBDA { v[axis][i] = 2 * (v[axis][i] - centre) / extent[i]; });
  });
  if (frame.mapping == coordinate_mapping::ball_to_cube_radial)
    for_each([&](int i) TENON_INLINE_LAMBDA { stretch_radially(v[0][i], v[1][i], v[2][i]); });
  if (frame.mapping == coordinate_mapping::ball_to_cube_volume_preserving)
    for_each([&](int i) TENON_INLINE_LAMBDA { stretch_keeping_volume(v[0][i], v[1][i], v[2][i]); });

  int cells[Count] = {};
  static_for<3>([&](auto from_last) TENON_INLINE_LAMBDA {
    constexpr int axis = 2 - decltype(from_last)::value;
    const int size = frame.size[axis];
    const auto last = static_cast<T>(size - 1);
    const T span = frame.align_corners ? last : last + 1;
    const bool is_shifted = !frame.align_corners && frame.offset.data != nullptr;
    const T shift = is_shifted ? frame.offset.as<const T>()(0, axis) : 0;
    const bool rounds = frame.interpolation == interpolation::nearest_neighbor;
    const T rounding = rounds ? T(0.5) : 0;
    const int last_cell = rounds ? size - 1 : max(0, size - 2);
    // Further out than this, no cell has any weight.
    const T border = frame.interpolation == interpolation::linear ? 0 : 1;
    for_each([&](int i) TENON_INLINE_LAMBDA {
      const T t = (v[axis][i] * span + last) / 2 + shift;
      // Written so that a NaN gives the lowest place.
      const T near = min(t > -border ? t : -border, last + border);
      const int cell = max(0, min(static_cast<int>(near + rounding), last_cell));
      cells[i] = cells[i] * size + cell;
      v[axis][i] = near - static_cast<T>(cell);
    });
  });
  for_each([&](int i) TENON_INLINE_LAMBDA { spots[i] = {cells[i], {v[0][i], v[1][i], v[2][i]}}; });
}

template <class T>
struct filter_corners {
  int cells[8];
  T weights[8];
};

/// Along an axis of one cell, the second is the first again, with no weight.
template <class T>
TENON_INLINE filter_corners<T> corners_of(const filter_frame& frame, const filter_spot<T>& spot,
                                          T scale) {
  T weights[3][2];
  int steps[3];
  int step = 1;
  static_for<3>([&](auto axis) TENON_INLINE_LAMBDA {
    const bool has_second = frame.size[axis] > 1;
    weights[axis][0] = at_least(1 - std::fabs(spot.beyond[axis]), T{0});
    weights[axis][1] = has_second ? at_least(1 - std::fabs(spot.beyond[axis] - 1), T{0}) : 0;
    steps[axis] = has_second ? step : 0;
    step *= frame.size[axis];
  });
  filter_corners<T> corners;
  static_for<8>([&](auto corner) TENON_INLINE_LAMBDA {
    constexpr int number = decltype(corner)::value;
    constexpr int x = number % 2, y = number / 2 % 2, z = number / 4;
    corners.cells[number] = spot.cell + x * steps[0] + y * steps[1] + z * steps[2];
    corners.weights[number] = scale * weights[2][z] * weights[1][y] * weights[0][x];
  });
  return corners;
}

}  // namespace detail
TENON_END_NAMESPACE
