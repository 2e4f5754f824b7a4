// Where the operands of Intel's dpas lie in a sub-group of 8 or 16.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tenon/backend/generic/fragment.hpp"
#include "tenon/core/layout.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// A lane has a column.
template <int Lanes>
using xe_column_map = lane_map<axis_map<8>, axis_map<1, Lanes>>;

/// The same for B, whose narrow elements the hardware keeps in words, and so loads in another way.
template <int Lanes>
struct xe_packed_map : xe_column_map<Lanes> {};

/// Sixteen lanes have two bytes of each row.
using xe_byte_map = lane_map<axis_map<8>, axis_map<2, 16>>;

/// Eight of sixteen lanes have the even rows, and the others the odd ones.
using xe_tf32_map = lane_map<axis_map<1, 2, 8>, axis_map<1, 8>>;

template <class T, int Lanes>
inline constexpr bool has_dpas = is_one_of<T, bfloat16, half, std::int8_t, std::uint8_t> ||
                                 (std::is_same_v<T, precision::tf32> && Lanes == 16);

/// fp8 multiplies as half, and lies as that does, but for its words of four on eight lanes.
template <class T, int Lanes>
constexpr auto xe_map_of_a() {
  if constexpr (Lanes == 8 && sizeof(T) < 4 && !std::is_same_v<T, precision::tf32>) {
    return lane_map<axis_map<1>, axis_map<per_word<T>, 8>>{};
  } else if constexpr (is_one_of<T, std::int8_t, std::uint8_t>) {
    return xe_byte_map{};
  } else if constexpr (std::is_same_v<T, precision::tf32> && Lanes == 16) {
    return xe_tf32_map{};
  } else {
    return xe_column_map<Lanes>{};
  }
}

template <class T, use Use, int Lanes>
using xe_map = std::conditional_t<
    Use == use::a, decltype(xe_map_of_a<T, Lanes>()),
    std::conditional_t<Use == use::b, xe_packed_map<Lanes>, xe_column_map<Lanes>>>;

/// An atom of xe_byte_map has its bytes column by column, and the hardware row by row. Calls
/// f(i, j, the hardware's place) for each byte of a fragment that is one atom wide.
template <class Fragment, class F>
TENON_INLINE void for_each_byte(F f) {
  static_for<Fragment::slots>([&](auto at) TENON_INLINE_LAMBDA { f(at / 2, at % 2, int{at}); });
}

}  // namespace detail
TENON_END_NAMESPACE
