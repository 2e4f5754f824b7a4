// The operations that reductions take.
#pragma once

#include <type_traits>

#include "tenon/backend/generic/math.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// Whether at_least and at_most are one instruction, where a compare and a select would be two.
template <class T>
inline constexpr bool has_max_instruction =
#if defined(TENON_PTX_PASS) && TENON_PTX_PASS >= 800
    std::is_same_v<T, float>;
#else
    false;
#endif

}  // namespace detail

struct plus {
  template <class T>
  TENON_INLINE T operator()(T a, T b) const {
    return static_cast<T>(a + b);
  }
};

/// If an operand is NaN, maximum and minimum give either NaN or the other operand.
struct maximum {
  template <class T>
  TENON_INLINE T operator()(T a, T b) const {
    if constexpr (detail::has_max_instruction<T>) {
      return detail::at_least(a, b);
    } else {
      return detail::max(a, b);
    }
  }
};

struct minimum {
  template <class T>
  TENON_INLINE T operator()(T a, T b) const {
    if constexpr (detail::has_max_instruction<T>) {
      return detail::at_most(a, b);
    } else {
      return detail::min(a, b);
    }
  }
};

namespace detail {

template <class Operation>
inline constexpr bool is_own_operation = is_one_of<Operation, plus, maximum, minimum>;

/// Whether exchanging the operands keeps every bit of the result, also for NaNs and zeros.
template <class Operation, class T>
inline constexpr bool commutes = is_own_operation<Operation> && has_max_instruction<T>;

}  // namespace detail
TENON_END_NAMESPACE
