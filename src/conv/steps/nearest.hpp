// Two ways to keep the nearest points so far. One beyond bound() would not enter, and drain(f)
// calls f(rank, candidate) for each that has.
#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "tenon/core/utility.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

template <class T>
using integer_like = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;

template <class T>
struct candidate {
  T distance;
  std::int32_t place;
};

/// A tie must not enter, or a query would visit all of many points that coincide.
template <class T>
TENON_INLINE T just_below(T distance) {
  return distance == 0 ? -1 : bit_cast<T>(bit_cast<integer_like<T>>(distance) - 1);
}

/// For a small k. Insertion takes SIMD selects and no branch.
template <class T>
class nearest_list {
 public:
  static constexpr int most = 64;

  TENON_INLINE int size() const { return size_; }

  TENON_INLINE void restart(int capacity) {
    capacity_ = capacity;
    size_ = 0;
    distances_[0] = -1;
    places_[0] = 0;
    // Any distance goes before a NaN, even one that has overflowed.
    for (int i = 1; i <= round_up(capacity, step); ++i) distances_[i] = NAN, places_[i] = 0;
  }

  TENON_INLINE T bound() const {
    return size_ < capacity_ ? T{INFINITY} : just_below(distances_[capacity_]);
  }

  TENON_INLINE void insert(const candidate<T>& item) {
    const T distance = item.distance;
    const integer_like<T> place = item.place;
    size_ += size_ < capacity_;
    for (int first = (size_ - 1) / step * step; first >= 0; first -= step) {
      T distances[step];
      integer_like<T> places[step];
      TENON_UNROLL_ON_GPU
      TENON_INDEPENDENT_ITERATIONS
      for (int i = 0; i < step; ++i) {
        const T before = distances_[first + i], own = distances_[first + i + 1];
        const integer_like<T> place_before = places_[first + i], own_place = places_[first + i + 1];
        const bool stays = distance >= own, enters = distance >= before;
        distances[i] = stays ? own : enters ? distance : before;
        places[i] = stays ? own_place : enters ? place : place_before;
      }
      TENON_UNROLL_ON_GPU
      for (int i = 0; i < step; ++i)
        distances_[first + i + 1] = distances[i], places_[first + i + 1] = places[i];
    }
  }

  template <class F>
  TENON_INLINE void drain(F f) const {
    for (int i = 0; i < size_; ++i)
      f(i, candidate<T>{distances_[i + 1], static_cast<std::int32_t>(places_[i + 1])});
  }

 private:
  static constexpr int step = 8;

  int capacity_ = 0, size_ = 0;
  /// In rising order, after one that is less than any.
  T distances_[1 + most];
  integer_like<T> places_[1 + most];
};

/// Once it is full, the farthest is on top.
template <class T>
struct nearest_heap {
  candidate<T>* items;
  int capacity, size = 0;

  TENON_INLINE T bound() const {
    return size < capacity ? T{INFINITY} : just_below(items[0].distance);
  }

  TENON_INLINE void insert(const candidate<T>& item) {
    if (size == capacity) {
      if (item.distance < items[0].distance) sift_down(0, item);
      return;
    }
    items[size++] = item;
    for (int i = size == capacity ? size / 2 - 1 : -1; i >= 0; --i) sift_down(i, items[i]);
  }

  template <class F>
  TENON_INLINE void drain(F f) {
    while (size > 0) {
      f(--size, items[0]);
      sift_down(0, items[size]);
    }
  }

  TENON_INLINE void sift_down(index_t hole, const candidate<T> item) {
    for (index_t child = 2 * hole + 1; child < size; hole = child, child = 2 * hole + 1) {
      child += items[min<index_t>(child + 1, size - 1)].distance > items[child].distance;
      if (!(items[child].distance > item.distance)) break;
      items[hole] = items[child];
    }
    items[hole] = item;
  }
};

}  // namespace detail
TENON_END_NAMESPACE
