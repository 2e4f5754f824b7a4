// The product of tiles.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "tenon/matrix/joint_matrix.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

template <class A, class Sum>
inline constexpr bool accumulates =
    std::is_same_v<Sum, sum_type<A>> || (is_one_of<A, half, bfloat16> && std::is_same_v<Sum, A>);

/// Reinterprets a mapped fragment of uint16_t, or of SYCL's 16-bit types, as Tenon's own type.
template <class Fragment>
TENON_INLINE decltype(auto) as_operand(const Fragment& tile) {
  using T = typename Fragment::value_type;
  if constexpr (is_mapped<Fragment> && !std::is_same_v<T, operand_type<T>>) {
    return bit_cast<
        fragment<operand_type<T>, typename Fragment::map, Fragment::rows, Fragment::cols>>(tile);
  } else {
    return (tile);
  }
}

template <class A, class B, class Item, class D, class Left, class Right, class C>
TENON_INLINE_LATE void multiply_add_tiles(const Item& item, D& d, const Left& left,
                                          const Right& right, const C& c) {
  const auto& a = as_operand(left);
  const auto& b = as_operand(right);
  using tiles = typename Item::tiles;
  using result = own_type<typename D::value_type>;
  if constexpr (std::is_same_v<D, C> && tiles::template sums_in<A, result>) {
    // nvcc keeps tiles on the stack if their addresses are compared, and a copy of registers to
    // themselves is free.
    if constexpr (spans_lanes<D>) {
      d = c;
    } else if (&d != &c) {
      d = c;
    }
    tiles::template mad<A, B>(item, d, a, b);
  } else {
    using sum = sum_type<A>;
    fragment_for<tiles, sum, use::accumulator, D::rows, D::cols> sums;
    copy_elements(item, sums, c);
    tiles::template mad<A, B>(item, sums, a, b);
    copy_elements(item, d, sums);
  }
}

}  // namespace detail

/// d = a·b + c. d may be c.
template <class Group, class Td, use UseD, std::size_t RowsD, std::size_t ColsD, layout LayoutD,
          class Ta, use UseA, std::size_t RowsA, std::size_t ColsA, layout LayoutA,  //
          class Tb, use UseB, std::size_t RowsB, std::size_t ColsB, layout LayoutB,  //
          class Tc, use UseC, std::size_t RowsC, std::size_t ColsC, layout LayoutC>
TENON_INLINE void joint_matrix_mad(Group group,
                                   joint_matrix<Group, Td, UseD, RowsD, ColsD, LayoutD>& d,
                                   const joint_matrix<Group, Ta, UseA, RowsA, ColsA, LayoutA>& a,
                                   const joint_matrix<Group, Tb, UseB, RowsB, ColsB, LayoutB>& b,
                                   const joint_matrix<Group, Tc, UseC, RowsC, ColsC, LayoutC>& c) {
  using A = detail::operand_type<Ta>;
  using B = detail::operand_type<Tb>;
  // Each rule assumes the ones before it, so that one mistake gives one message.
  constexpr bool uses =
      UseD == use::accumulator && UseA == use::a && UseB == use::b && UseC == use::accumulator;
  constexpr bool depth = !uses || ColsA == RowsB;
  constexpr bool shape =
      !uses || !depth || (RowsC == RowsA && RowsD == RowsA && ColsC == ColsB && ColsD == ColsB);
  constexpr bool inputs = !uses || detail::multiplies<A, B>;
  constexpr bool sums = !uses || !inputs ||
                        (detail::accumulates<A, detail::operand_type<Tc>> &&
                         detail::accumulates<A, detail::operand_type<Td>>);
  static_assert(uses,
                "tenon::joint_matrix_mad(group, d, a, b, c): a must be a use::a tile, b a use::b "
                "tile, and c and d accumulators. Check the order, or change a tile's use with "
                "joint_matrix_copy.");
  static_assert(depth,
                "tenon::joint_matrix_mad: A must have as many columns as B has rows: A is M x K "
                "and B is K x N.");
  static_assert(
      shape,
      "tenon::joint_matrix_mad: C and D must have A's rows and B's columns: M x N, for an "
      "M x K A and a K x N B.");
  static_assert(inputs,
                "tenon::joint_matrix_mad: A and B must both be double, float, tf32, half or "
                "bfloat16, or both 8-bit integers, or both fp8.");
  static_assert(sums,
                "tenon::joint_matrix_mad: C and D must be double for double, int32_t for 8-bit "
                "integers, and otherwise float; half and bfloat16 may also use their own type.");
  if constexpr (uses && depth && shape && inputs && sums) {
    using detail::access;
    detail::multiply_add_tiles<A, B>(access::item(group), access::data(d), access::data(a),
                                     access::data(b), access::data(c));
  }
}

TENON_END_NAMESPACE
