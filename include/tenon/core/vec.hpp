// Short arrays with element-wise arithmetic.
#pragma once

#include <cstddef>
#include <type_traits>

#include "tenon/core/numbers.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// Operators take another array or one element, on either side.
#define TENON_ELEMENTWISE(op)                                                    \
  TENON_INLINE friend Array& operator op##=(Array & left, const Array & right) { \
    TENON_UNROLL                                                                 \
    for (int i = 0; i < N; ++i) left[i] = static_cast<T>(left[i] op right[i]);   \
    return left;                                                                 \
  }                                                                              \
  TENON_INLINE friend Array& operator op##=(Array & left, T right) {             \
    return left op## = Array(right);                                             \
  }                                                                              \
  TENON_INLINE friend Array operator op(const Array& left, const Array& right) { \
    Array result = left;                                                         \
    return result op## = right;                                                  \
  }                                                                              \
  TENON_INLINE friend Array operator op(const Array& left, T right) {            \
    return left op Array(right);                                                 \
  }                                                                              \
  TENON_INLINE friend Array operator op(T left, const Array& right) { return Array(left) op right; }

template <class Array, class T, int N>
class short_array {
 public:
  using value_type = T;

  short_array() = default;

  TENON_INLINE explicit short_array(T value) {
    for (int i = 0; i < N; ++i) elements_[i] = value;
  }

  template <class... Values, std::enable_if_t<sizeof...(Values) == N && (N > 1), int> = 0>
  TENON_INLINE constexpr short_array(Values... values) : elements_{static_cast<T>(values)...} {}

  TENON_INLINE static constexpr std::size_t size() { return N; }
  TENON_INLINE constexpr T& operator[](std::size_t i) { return elements_[i]; }
  TENON_INLINE constexpr const T& operator[](std::size_t i) const { return elements_[i]; }
  TENON_INLINE constexpr T* begin() { return elements_; }
  TENON_INLINE constexpr T* end() { return elements_ + N; }
  TENON_INLINE constexpr const T* begin() const { return elements_; }
  TENON_INLINE constexpr const T* end() const { return elements_ + N; }

  TENON_ELEMENTWISE(+)
  TENON_ELEMENTWISE(-)
  TENON_ELEMENTWISE(*)
  TENON_ELEMENTWISE(/)

 private:
  T elements_[N];
};

#undef TENON_ELEMENTWISE

}  // namespace detail

/// N elements, with the size and alignment of a plain array of them.
template <class T, std::size_t N>
class marray : public detail::short_array<marray<T, N>, T, static_cast<int>(N)> {
 public:
  using detail::short_array<marray, T, static_cast<int>(N)>::short_array;
};

/// N elements, aligned to their whole size. As in SYCL, three take the room of four.
template <class T, int N>
class alignas(detail::min<std::size_t>(64, sizeof(T) * (N == 3 ? 4 : N))) vec
    : public detail::short_array<vec<T, N>, T, N> {
  static_assert(N == 1 || N == 2 || N == 3 || N == 4 || N == 8 || N == 16,
                "tenon::vec has 1, 2, 3, 4, 8 or 16 elements. Use marray for other lengths.");

 public:
  using detail::short_array<vec, T, N>::short_array;

  TENON_INLINE T& x() { return (*this)[named<0>()]; }
  TENON_INLINE T& y() { return (*this)[named<1>()]; }
  TENON_INLINE T& z() { return (*this)[named<2>()]; }
  TENON_INLINE T& w() { return (*this)[named<3>()]; }
  TENON_INLINE T x() const { return (*this)[named<0>()]; }
  TENON_INLINE T y() const { return (*this)[named<1>()]; }
  TENON_INLINE T z() const { return (*this)[named<2>()]; }
  TENON_INLINE T w() const { return (*this)[named<3>()]; }

  template <class To>
  TENON_INLINE vec<To, N> convert() const {
    vec<To, N> result;
    TENON_UNROLL
    for (int i = 0; i < N; ++i) result[i] = ::tenon::convert<To>((*this)[i]);
    return result;
  }

 private:
  template <int Position>
  TENON_INLINE static constexpr int named() {
    static_assert(Position < N, "tenon::vec: this vec is too short to have that element.");
    return Position;
  }
};

TENON_END_NAMESPACE
