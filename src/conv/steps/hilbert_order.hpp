// Points in the order of a Hilbert curve, so that those which are near in the order are near in
// space. A key has only 10 bits an axis, so each crowded run of equal keys gets a curve of its own
// in a further round. That serves any mix of scales.
#pragma once

#include <cmath>
#include <functional>

#include "conv/steps/common.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// Returns whether the point is finite.
template <class T, class U>
TENON_INLINE bool read_point(U (&to)[3], const matrix_view<const T>& points, index_t row) {
  for (int axis = 0; axis < 3; ++axis) to[axis] = points(row, axis);
  return to[0] * 0 + to[1] * 0 + to[2] * 0 == 0;
}

/// The curve as a state machine, by the rules of Hamilton's "Compact Hilbert Indices". A state is
/// the corner at which the curve enters a cube, and the axis along which it leaves.
struct hilbert_curve {
  static constexpr int bits = 10;
  /// For state + octant, the next state + the octant's rank. States are multiples of 8.
  std::uint8_t steps[24 * 8] = {};

  constexpr hilbert_curve() {
    constexpr int entry[] = {0, 0, 0, 3, 3, 6, 6, 5}, direction[] = {0, 1, 1, 2, 2, 1, 1, 0};
    for (int state = 0; state < 24; ++state) {
      const int corner = state % 8, axis = state / 8, turn = (axis + 1) % 3;
      const auto rotated = [&](int x) { return (x << turn | x >> (3 - turn)) & 7; };
      for (int rank = 0; rank < 8; ++rank) {
        const int next = (corner ^ rotated(entry[rank])) + 8 * ((turn + direction[rank]) % 3);
        steps[8 * state + (rotated(rank ^ rank >> 1) ^ corner)] =
            static_cast<std::uint8_t>(8 * next + rank);
      }
    }
  }

  TENON_INLINE std::int32_t key_of(const int (&cell)[3]) const {
    int key = 0, step = 0;
    for (int bit = bits - 1; bit >= 0; --bit) {
      step = steps[(step & ~7) + (cell[0] >> bit & 1) + 2 * (cell[1] >> bit & 1) +
                   4 * (cell[2] >> bit & 1)];
      key = 8 * key + (step & 7);
    }
    return key;
  }
};

/// The state of the sort. A run's curve fills a cube around its first point.
template <class T>
struct point_runs {
  static constexpr std::int32_t not_finite = 1 << 3 * hilbert_curve::bits;

  matrix_view<const T> points;
  const std::int32_t* order;
  std::int32_t* run_of;  ///< For each point, the place at which its run starts.
  std::int32_t* key_of;
  std::int32_t* reach;  ///< For each run, the high word of its cube's half width, as a double.

  /// Halves, whose difference cannot overflow. Returns whether the point is finite.
  TENON_INLINE bool offset_of(index_t point, double (&apart)[3]) const {
    double centre[3];
    const bool has_centre = read_point(centre, points, order[run_of[point]]);
    if (!read_point(apart, points, point)) return false;
    for (int axis = 0; axis < 3; ++axis)
      apart[axis] = apart[axis] / 2 - (has_centre ? centre[axis] / 2 : 0);
    return true;
  }
};

struct start_run {
  cloud_splits::view batch;
  std::int32_t *order, *run_of;

  TENON_INLINE void operator()(index_t point) const {
    order[point] = static_cast<std::int32_t>(point);
    run_of[point] = static_cast<std::int32_t>(batch.start(batch.cloud_of(point)));
  }
};

template <class T>
struct measure_run : point_runs<T> {
  TENON_INLINE void operator()(index_t point) const {
    double apart[3];
    if (!this->offset_of(point, apart)) return;
    const double far = max(std::fabs(apart[0]), max(std::fabs(apart[1]), std::fabs(apart[2])));
    const auto high_word = static_cast<std::int32_t>(bit_cast<std::int64_t>(far) >> 32);
    std::int32_t* const own = this->reach + this->run_of[point];
    if (high_word > atomic_load(own)) atomic_max(own, high_word);
  }
};

template <class T>
struct find_hilbert_key : point_runs<T> {
  hilbert_curve curve;

  TENON_INLINE void operator()(index_t point) const {
    double apart[3];
    std::int32_t key = this->not_finite;
    if (this->offset_of(point, apart)) {
      constexpr int middle = 1 << (hilbert_curve::bits - 1);
      const auto far =
          bit_cast<double>(std::int64_t{this->reach[this->run_of[point]]} << 32 | 0xFFFFFFFF);
      int cell[3];
      for (int axis = 0; axis < 3; ++axis)
        cell[axis] = static_cast<int>(apart[axis] / far * (middle - 0.5) + middle);
      key = curve.key_of(cell);
    }
    this->key_of[point] = key;
  }
};

/// Looks for a block of places that is all one key, but not all one position.
template <class T>
struct find_crowd : point_runs<T> {
  static constexpr int block = 64;
  std::int32_t* is_crowded;

  TENON_INLINE void operator()(index_t number) const {
    const std::int32_t* const own = this->order + number * block;
    const std::int32_t key = this->key_of[own[0]];
    if (key == this->not_finite || key != this->key_of[own[block]] ||
        this->run_of[own[0]] != this->run_of[own[block]])
      return;
    for (int i = 1; i <= block; ++i) {
      for (int axis = 0; axis < 3; ++axis) {
        if (this->points(own[i], axis) != this->points(own[0], axis))
          return static_cast<void>(atomic_max(is_crowded, 1));
      }
    }
  }
};

/// Each key of a run becomes a run.
struct split_run {
  const std::int32_t *order, *sorted_keys;
  std::int32_t* run_of;

  TENON_INLINE void operator()(index_t place) const {
    index_t first = run_of[order[place]];
    for (index_t left = place - first + 1; left > 1; left -= left / 2)
      first += sorted_keys[first + left / 2 - 1] < sorted_keys[place] ? left / 2 : 0;
    run_of[order[place]] = static_cast<std::int32_t>(first);
  }
};

/// Clouds stay in their ranges, and the points that are not finite come last in each.
template <class T>
numbers hilbert_order(const queue& q, const matrix_view<const T>& points,
                      const cloud_splits::view& batch, const std::function<void()>& poll) {
  // Enough for the range of a double. Only subnormal numbers can fail to be parted.
  constexpr int most_rounds = 256;
  constexpr hilbert_curve curve;
  const index_t count = points.rows;
  numbers order(q, count);
  const numbers run_of(q, count), key_of(q, count), reach(q, count + 1);
  for_each_index(q, count, start_run{batch, order.data(), run_of.data()});
  const auto runs = [&] {
    return point_runs<T>{points, order.data(), run_of.data(), key_of.data(), reach.data()};
  };
  const auto sort_by = [&](const numbers& of_point, int bits) {
    numbers keys = picked(q, of_point, order);
    sort_by_key(q, keys, order, bits);
  };
  for (int round = 0; round < most_rounds; ++round) {
    if (poll) poll();
    device_of(q).zero(reach.data(), reach.size() * sizeof(std::int32_t));
    for_each_index(q, count, measure_run<T>{runs()}, 4);
    for_each_index(q, count, find_hilbert_key<T>{runs(), curve}, 8);
    sort_by(key_of, 3 * curve.bits + 1);
    if (round > 0 || batch.clouds > 1) sort_by(run_of, bits_below(count));

    std::int32_t* const is_crowded = reach.data() + count;
    for_each_index(q, (count - 1) / find_crowd<T>::block, find_crowd<T>{runs(), is_crowded});
    if (read_back(q, is_crowded) == 0) break;
    const numbers keys = picked(q, key_of, order);
    for_each_index(q, count, split_run{order.data(), keys.data(), run_of.data()}, 8);
  }
  return order;
}

}  // namespace detail
TENON_END_NAMESPACE
