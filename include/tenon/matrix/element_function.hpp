// Compile-time checks of the functions that the element-wise calls take.
#pragma once

#include <type_traits>
#include <utility>

#include "tenon/core/utility.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

template <class F, class... Args>
using call_result = decltype(std::declval<F&>()(std::declval<Args>()...));

template <class F>
using single_call_operator = decltype(&F::operator());

template <class F, class Result, class... Parameters>
using const_call_operator =
    decltype(static_cast<Result (F::*)(Parameters...) const>(&F::operator()));
template <class F, class Result, class... Parameters>
using mutable_call_operator = decltype(static_cast<Result (F::*)(Parameters...)>(&F::operator()));

/// A function that is called with references to Elements, and then with values of type Rest.
template <class F, class... Elements>
struct element_function {
  /// Whether it returns something and cannot change an element, so that it seems to do nothing.
  template <class... Rest>
  TENON_INLINE static constexpr bool loses_result() {
    using callable = std::decay_t<F>;
    using result = call_result<F, Elements&..., Rest...>;
    if constexpr (std::is_void_v<result>) {
      return false;
    } else if constexpr (!std::is_class_v<callable> ||
                         is_detected<single_call_operator, callable>) {
      return is_detected<call_result, F, Elements..., Rest...>;
    } else {
      // A generic lambda is asked for its signature, since `auto&&` too would take an rvalue.
      return is_detected<const_call_operator, callable, result, Elements...,
                         std::decay_t<Rest>...> ||
             is_detected<mutable_call_operator, callable, result, Elements...,
                         std::decay_t<Rest>...>;
    }
  }

  template <class... Rest>
  TENON_INLINE static constexpr void check() {
    static_assert(!loses_result<Rest...>(),
                  "tenon: this function takes its element by value and returns a result, which "
                  "would be ignored. Take the element by reference and assign to it, as in "
                  "[](float& x) { x *= 2; }. A function that only reads must return void.");
  }
};

}  // namespace detail
TENON_END_NAMESPACE
