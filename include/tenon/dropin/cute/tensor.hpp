// The shapes and strides of CuTe that a GEMM's arguments are made of.
#pragma once

#include <cstddef>
#include <cstdint>
#include <tuple>
#include <type_traits>

#include "tenon/dropin/cutlass/numeric_types.h"

namespace cute {

using ::cutlass::bfloat16_t;
using ::cutlass::float_e4m3_t;
using ::cutlass::float_e5m2_t;
using ::cutlass::half_t;
using ::cutlass::tfloat32_t;
using std::conditional_t;
using std::enable_if_t;
using std::get;
using std::is_same_v;
using std::make_tuple;
using std::tuple;

template <auto Value>
struct C : std::integral_constant<decltype(Value), Value> {};
template <int Value>
using Int = C<Value>;

// NOLINTBEGIN(bugprone-reserved-identifier)
using _0 = Int<0>;
using _1 = Int<1>;
using _2 = Int<2>;
using _3 = Int<3>;
using _4 = Int<4>;
using _5 = Int<5>;
using _6 = Int<6>;
using _7 = Int<7>;
using _8 = Int<8>;
using _12 = Int<12>;
using _16 = Int<16>;
using _24 = Int<24>;
using _32 = Int<32>;
using _40 = Int<40>;
using _48 = Int<48>;
using _64 = Int<64>;
using _80 = Int<80>;
using _96 = Int<96>;
using _128 = Int<128>;
using _160 = Int<160>;
using _192 = Int<192>;
using _224 = Int<224>;
using _256 = Int<256>;
using _384 = Int<384>;
using _512 = Int<512>;
using _1024 = Int<1024>;
// NOLINTEND(bugprone-reserved-identifier)

template <class... Extents>
using Shape = tuple<Extents...>;
template <class... Steps>
using Stride = tuple<Steps...>;

template <class... Extents>
constexpr Shape<Extents...> make_shape(Extents... extents) {
  return {extents...};
}
template <class... Steps>
constexpr Stride<Steps...> make_stride(Steps... steps) {
  return {steps...};
}

template <class... Modes>
constexpr Int<sizeof...(Modes)> rank(const tuple<Modes...>& /*modes*/) {
  return {};
}

template <class... Extents>
constexpr auto size(const tuple<Extents...>& shape) {
  return std::apply([](auto... extents) { return (1 * ... * extents); }, shape);
}
template <int Mode, class... Extents>
constexpr auto size(const tuple<Extents...>& shape) {
  return get<Mode>(shape);
}

/// `modes`, filled up to Rank with `last`.
template <int Rank, class... Modes, class Last>
constexpr auto append(const tuple<Modes...>& modes, [[maybe_unused]] Last last) {
  if constexpr (sizeof...(Modes) >= Rank) {
    return modes;
  } else {
    return append<Rank>(std::tuple_cat(modes, make_tuple(last)), last);
  }
}

template <class Value, class Step>
constexpr auto ceil_div(Value value, Step step) {
  return (value + step - 1) / step;
}
template <class Value, class Step>
constexpr auto round_up(Value value, Step step) {
  return ::cute::ceil_div(value, step) * step;
}

struct identity {
  template <class T>
  constexpr T operator()(T value) const {
    return value;
  }
};

// NOLINTBEGIN(bugprone-sizeof-expression)
template <class Engine, class... More>
struct Tensor {
  static_assert(sizeof(Engine) == 0,
                "Tenon's drop-in for sycl-tla does not cover CuTe's tensors and layouts: only "
                "Shape, Stride, Int and Layout, as a GEMM's arguments.");
};
// NOLINTEND(bugprone-sizeof-expression)
template <class... Arguments>
auto make_tensor(const Arguments&... /*arguments*/) {
  return Tensor<tuple<Arguments...>>{};
}
template <class... Arguments>
auto make_layout(const Arguments&... /*arguments*/) {
  return Tensor<tuple<Arguments...>>{};
}

/// Describes a collective's tiling. It cannot be evaluated.
template <class Extents, class Steps = void>
struct Layout {
  template <class... Coordinates>
  auto operator()(const Coordinates&... /*coordinates*/) const {
    return Tensor<Layout, Coordinates...>{};
  }
};

}  // namespace cute
