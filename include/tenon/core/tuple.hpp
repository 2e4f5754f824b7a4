// A tuple that device code can use, and that is copied as bytes.
#pragma once

#include <utility>

#include "tenon/core/utility.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

template <int Index, class T>
struct tuple_leaf {
  T value;
};

template <class Indices, class... Types>
struct tuple_of;
template <int... Indices, class... Types>
struct tuple_of<std::integer_sequence<int, Indices...>, Types...> : tuple_leaf<Indices, Types>... {
  static constexpr int size = sizeof...(Types);
};

template <class... Types>
using tuple = tuple_of<std::make_integer_sequence<int, sizeof...(Types)>, Types...>;

template <int Index, class T>
TENON_INLINE const T& get(const tuple_leaf<Index, T>& leaf) {
  return leaf.value;
}
template <int Index, class T>
TENON_INLINE T& get(tuple_leaf<Index, T>& leaf) {
  return leaf.value;
}

template <int Index, class Tuple>
using element_t = std::decay_t<decltype(get<Index>(std::declval<Tuple&>()))>;

// nvcc refuses a function for both sides that calls one for the host, unless told not to look.
#ifdef __NVCC__
#define TENON_EITHER_SIDE _Pragma("nv_exec_check_disable")
#else
#define TENON_EITHER_SIDE
#endif

TENON_EITHER_SIDE
template <class F, int... Indices>
TENON_INLINE auto tuple_from(const F& f, std::integer_sequence<int, Indices...> /*indices*/) {
  return tuple<decltype(f(constant<Indices>{}))...>{{f(constant<Indices>{})}...};
}

/// The tuple of f(constant<0>) to f(constant<Count - 1>), which are called in that order.
template <int Count, class F>
TENON_INLINE auto tuple_from(const F& f) {
  return tuple_from(f, std::make_integer_sequence<int, Count>{});
}

#undef TENON_EITHER_SIDE

/// static_for, for host code.
template <class F, int... Indices>
TENON_HOST_INLINE void for_each_constant(const F& f,
                                         std::integer_sequence<int, Indices...> /*indices*/) {
  (f(constant<Indices>{}), ...);
}

template <int Count, class F>
TENON_HOST_INLINE void for_each_constant(const F& f) {
  for_each_constant(f, std::make_integer_sequence<int, Count>{});
}

}  // namespace detail
TENON_END_NAMESPACE
