// Where in a continuous filter a neighbour falls.
#pragma once

#include <cmath>

#include "tenon/backend/generic/math.hpp"
#include "tenon/kernels/conv_problem.hpp"

namespace tenon::detail {

/// Both mappings take the unit ball to the cube around it.
template <class T>
TENON_INLINE void stretch_radially(T (&v)[3]) {
  const T largest = max(std::fabs(v[0]), max(std::fabs(v[1]), std::fabs(v[2])));
  const T scale =
      largest < T(1e-8) ? 0 : std::sqrt(v[0] * v[0] + v[1] * v[1] + v[2] * v[2]) / largest;
  for (T& part : v) part *= scale;
}

/// The ball to a cylinder, and then each of its discs to a square.
template <class T>
TENON_INLINE void stretch_keeping_volume(T (&v)[3]) {
  T &x = v[0], &y = v[1], &z = v[2];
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

template <class T>
TENON_INLINE filter_spot<T> spot_of(const filter_frame& frame, index_t row, index_t neighbour) {
  const auto extents = frame.extents.as<const T>();
  T v[3];
  static_for<3>([&](auto axis) TENON_INLINE_LAMBDA {
    const T apart = frame.neighbour_positions.as<const T>()(neighbour, axis) -
                    frame.row_positions.as<const T>()(row, axis);
    v[axis] = 2 * (frame.centred_on_neighbour ? -apart : apart) /
              extents(frame.centred_on_neighbour ? neighbour : row, axis);
  });
  if (frame.mapping == coordinate_mapping::ball_to_cube_radial) stretch_radially(v);
  if (frame.mapping == coordinate_mapping::ball_to_cube_volume_preserving)
    stretch_keeping_volume(v);

  filter_spot<T> spot{};
  static_for<3>([&](auto from_last) TENON_INLINE_LAMBDA {
    constexpr int axis = 2 - decltype(from_last)::value;
    const int size = frame.size[axis];
    const auto last = static_cast<T>(size - 1);
    T t = (v[axis] * (frame.align_corners ? last : last + 1) + last) / 2;
    if (!frame.align_corners && frame.offset.data != nullptr)
      t += frame.offset.as<const T>()(0, axis);
    // Written so that a NaN gives 0.
    const T inside = t > 0 ? min(t, last) : 0;
    const int cell = frame.interpolation == interpolation::nearest_neighbor
                         ? static_cast<int>(inside + T(0.5))
                         : min(static_cast<int>(inside), max(0, size - 2));
    spot.cell = spot.cell * size + cell;
    spot.beyond[axis] =
        (frame.interpolation == interpolation::linear ? inside : t) - static_cast<T>(cell);
  });
  return spot;
}

/// Calls f(cell, weight) for the eight cells. Along an axis of one cell, the second is the first
/// again, with no weight.
template <class T, class F>
TENON_INLINE void for_each_corner(const filter_frame& frame, const filter_spot<T>& spot, T scale,
                                  F f) {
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
  static_for<8>([&](auto corner) TENON_INLINE_LAMBDA {
    constexpr int number = decltype(corner)::value;
    constexpr int x = number % 2, y = number / 2 % 2, z = number / 4;
    f(spot.cell + x * steps[0] + y * steps[1] + z * steps[2],
      scale * weights[2][z] * weights[1][y] * weights[0][x]);
  });
}

}  // namespace tenon::detail
