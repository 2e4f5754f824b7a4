// Two 8-bit types as one. They are moved alike, so a kernel needs to tell them apart only at the
// instruction that multiplies, and one kernel serves four pairs.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tenon/core/matrix_type.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

template <class First, class Second>
struct either {
  std::uint8_t bits;
};

using either_integer = either<std::int8_t, std::uint8_t>;
using either_fp8 = either<fp8_e4m3, fp8_e5m2>;

/// The types that T stands for. For a plain type, both are itself.
template <class T>
struct alternatives {
  using first = T;
  using second = T;
};
template <class First, class Second>
struct alternatives<either<First, Second>> {
  using first = First;
  using second = Second;
};

template <class T>
using first_of = typename alternatives<T>::first;
template <class T>
using second_of = typename alternatives<T>::second;

/// Calls f(type_tag<T>) for the T that `type` names, which is one of these.
template <class First, class... Others, class F>
TENON_INLINE void with_type([[maybe_unused]] matrix_type type, const F& f) {
  if constexpr (sizeof...(Others) != 0) {
    if (type != matrix_type_of<First>) return with_type<Others...>(type, f);
  }
  f(type_tag<First>{});
}

/// Calls f(type_tag<the real A>, type_tag<the real B>).
template <class A, class B, class F>
TENON_INLINE void with_real_types([[maybe_unused]] bool a_is_second,
                                  [[maybe_unused]] bool b_is_second, F f) {
  if constexpr (std::is_same_v<A, first_of<A>>) {
    f(type_tag<A>{}, type_tag<B>{});
  } else if (__builtin_expect(!a_is_second && !b_is_second, 1)) {
    f(type_tag<first_of<A>>{}, type_tag<first_of<B>>{});
  } else if (__builtin_expect(a_is_second && b_is_second, 1)) {
    f(type_tag<second_of<A>>{}, type_tag<second_of<B>>{});
  } else if (b_is_second) {
    f(type_tag<first_of<A>>{}, type_tag<second_of<B>>{});
  } else {
    f(type_tag<second_of<A>>{}, type_tag<first_of<B>>{});
  }
}

template <class T>
constexpr matrix_type real_type(bool is_second) {
  return is_second ? matrix_type_of<second_of<T>> : matrix_type_of<first_of<T>>;
}

}  // namespace detail
TENON_END_NAMESPACE
