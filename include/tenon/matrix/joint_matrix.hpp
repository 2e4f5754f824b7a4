// Tiles that a sub-group holds, and the operations on their elements.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "tenon/backend/generic/remap.hpp"
#include "tenon/backend/groups.hpp"
#include "tenon/core/layout.hpp"
#include "tenon/core/numbers.hpp"
#include "tenon/matrix/element_function.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

template <class Group>
using tiles_of = typename item_behind<Group>::type::tiles;

/// What a tile of T holds, in registers and in memory.
template <class T>
using stored_type = std::conditional_t<std::is_same_v<T, precision::tf32>, float, T>;

/// What a tile of T multiplies as: uint16_t stands for the bits of a bfloat16.
template <class T>
using operand_type = std::conditional_t<std::is_same_v<T, std::uint16_t>, bfloat16, own_type<T>>;

/// One lane's part of a tile: a `fragment` under the back end's lane map, or the back end's own
/// type if it has no maps.
template <class Tiles, class T, use Use, int Rows, int Cols, class = void>
struct fragment_choice {
  using type =
      fragment<stored_type<T>, typename Tiles::template map<operand_type<T>, Use>, Rows, Cols>;
};
template <class Tiles, class T, use Use, int Rows, int Cols>
struct fragment_choice<Tiles, T, Use, Rows, Cols, std::enable_if_t<!Tiles::has_maps>> {
  using type = typename Tiles::template unmapped<stored_type<T>, operand_type<T>, Use, Rows, Cols>;
};
template <class Tiles, class T, use Use, int Rows, int Cols>
using fragment_for = typename fragment_choice<Tiles, T, Use, Rows, Cols>::type;

/// Converts a tile's element. A uint16_t is the bits of a bfloat16.
template <class To, class From>
TENON_INLINE To convert_element(From value) {
  if constexpr (std::is_same_v<From, std::uint16_t> && !std::is_same_v<To, From>) {
    return convert<To>(bfloat16::from_bits(value));
  } else if constexpr (std::is_same_v<To, std::uint16_t> && !std::is_same_v<To, From>) {
    return convert<bfloat16>(value).bits();
  } else {
    return convert<To>(value);
  }
}

/// The element that a fill writes. An integer given to a uint16_t tile is already bits.
template <class To, class From>
TENON_INLINE To fill_value(From value) {
  if constexpr (std::is_integral_v<From>) {
    return convert<To>(value);
  } else {
    return convert_element<To>(value);
  }
}

/// Whether each pair of From's floats converts to one packed register of To.
template <class To, class From>
TENON_INLINE constexpr bool narrows_in_pairs() {
  if constexpr (spans_lanes<To>) {
    return std::is_same_v<typename To::map, typename From::map> && !To::padded &&
           To::per_register == 2 && std::is_same_v<typename From::value_type, float>;
  }
  return false;
}

/// to(r, c) = from(r, c), converted.
template <class Item, class To, class From>
TENON_INLINE void copy_elements(const Item& item, To& to, const From& from) {
  using source = typename From::value_type;
  using target = typename To::value_type;
  if constexpr (narrows_in_pairs<To, From>()) {
    TENON_UNROLL_ON_GPU
    for (int i = 0; i < To::register_count; ++i) {
      operand_type<target> two[2];
      convert_two(two, from.registers[2 * i], from.registers[2 * i + 1]);
      to.registers[i] = read_as<std::uint32_t>(two);
    }
  } else {
    remap(item, to, from, [](source x) { return convert_element<target>(x); });
  }
}

}  // namespace detail

/// A Rows×Cols tile, spread over the work-items of a sub-group. All of them make each call
/// together, with the same arguments. A and B fix their memory layout here; an accumulator names it
/// at each load and store.
template <class Group, class T, use Use, std::size_t Rows, std::size_t Cols,
          layout Layout = layout::dynamic>
struct joint_matrix {
  static_assert(
      detail::is_one_of<detail::operand_type<T>, double, float, precision::tf32, half, bfloat16,
                        std::int8_t, std::uint8_t, std::int32_t, fp8_e4m3, fp8_e5m2>,
      "tenon::joint_matrix: the element type must be double, float, precision::tf32, "
      "half, bfloat16, uint16_t, int8_t, uint8_t, int32_t, fp8_e4m3 or fp8_e5m2.");
  static_assert(Rows > 0 && Cols > 0, "tenon::joint_matrix: Rows and Cols must be at least 1.");
  static_assert(Use == use::accumulator || Layout != layout::dynamic,
                "tenon::joint_matrix: an A or B tile needs its layout in its type: add "
                "layout::row_major, layout::col_major or layout::ext_intel_packed.");

  using value_type = detail::stored_type<T>;
  static constexpr std::size_t rows = Rows;
  static constexpr std::size_t cols = Cols;

 private:
  friend struct detail::access;
  detail::fragment_for<detail::tiles_of<Group>, T, Use, static_cast<int>(Rows),
                       static_cast<int>(Cols)>
      data_;
};

namespace detail {

/// The joint_matrix that a tile is, or is derived from.
template <class Group, class T, use Use, std::size_t Rows, std::size_t Cols, layout Layout>
TENON_DEVICE joint_matrix<Group, T, Use, Rows, Cols, Layout> base_tile(
    const joint_matrix<Group, T, Use, Rows, Cols, Layout>& tile);
template <class Tile>
using tile_type = decltype(detail::base_tile(std::declval<Tile&>()));

template <class Tile>
using fragment_of =
    std::remove_reference_t<decltype(access::data(std::declval<tile_type<Tile>&>()))>;

}  // namespace detail

/// Every element becomes `value`, converted.
template <class Group, class T, use Use, std::size_t Rows, std::size_t Cols, layout Layout, class V>
TENON_INLINE void joint_matrix_fill(Group group,
                                    joint_matrix<Group, T, Use, Rows, Cols, Layout>& tile,
                                    const V& value) {
  detail::tiles_of<Group>::fill(detail::access::item(group), detail::access::data(tile),
                                detail::fill_value<detail::stored_type<T>>(value));
}

/// Calls f(element), or f(element, row, col), once for each element across the sub-group.
template <class Group, class T, use Use, std::size_t Rows, std::size_t Cols, layout Layout, class F>
TENON_INLINE void joint_matrix_apply(Group group,
                                     joint_matrix<Group, T, Use, Rows, Cols, Layout>& tile, F&& f) {
  using element = detail::stored_type<T>;
  constexpr bool plain = detail::is_detected<detail::call_result, F, element&>;
  constexpr bool placed =
      detail::is_detected<detail::call_result, F, element&, std::size_t, std::size_t>;
  static_assert(plain || placed,
                "tenon::joint_matrix_apply: the function must take (T&) or (T&, size_t row, size_t "
                "col), where T is the tile's element type, and float for tf32.");
  if constexpr (plain) {
    detail::element_function<F, element>::check();
  } else if constexpr (placed) {
    detail::element_function<F, element>::template check<std::size_t, std::size_t>();
  }
  detail::visit<detail::touch::update>(
      detail::access::item(group), detail::access::data(tile),
      [&](element& value, [[maybe_unused]] detail::spot at) TENON_INLINE_LAMBDA {
        if constexpr (plain) {
          f(value);
        } else if constexpr (placed) {
          f(value, static_cast<std::size_t>(at.row), static_cast<std::size_t>(at.col));
        }
      });
}

/// Calls f(x, y) on the elements at each place of two tiles, and writes both back.
template <class Group, class T0, use Use0, std::size_t Rows0, std::size_t Cols0, layout Layout0,
          class T1, use Use1, std::size_t Rows1, std::size_t Cols1, layout Layout1, class F>
TENON_INLINE void joint_matrix_apply(Group group,
                                     joint_matrix<Group, T0, Use0, Rows0, Cols0, Layout0>& first,
                                     joint_matrix<Group, T1, Use1, Rows1, Cols1, Layout1>& second,
                                     F&& f) {
  using left = detail::stored_type<T0>;
  using right = detail::stored_type<T1>;
  constexpr bool fits = Rows0 == Rows1 && Cols0 == Cols1;
  constexpr bool callable = detail::is_detected<detail::call_result, F, left&, right&>;
  static_assert(fits,
                "tenon::joint_matrix_apply: the two tiles must have the same rows and columns.");
  static_assert(callable,
                "tenon::joint_matrix_apply: over two tiles, the function must take (T0&, T1&), "
                "their element types.");
  if constexpr (fits && callable) {
    detail::element_function<F, left, right>::check();
    detail::visit_both(detail::access::item(group), detail::access::data(first),
                       detail::access::data(second),
                       [&](left& x, right& y) TENON_INLINE_LAMBDA { f(x, y); });
  }
}

/// to(r, c) = from(r, c), converted. Type, use and layout may all differ.
template <class Group, class T0, use Use0, std::size_t Rows0, std::size_t Cols0, layout Layout0,
          class T1, use Use1, std::size_t Rows1, std::size_t Cols1, layout Layout1>
TENON_INLINE void joint_matrix_copy(
    Group group, const joint_matrix<Group, T0, Use0, Rows0, Cols0, Layout0>& from,
    joint_matrix<Group, T1, Use1, Rows1, Cols1, Layout1>& to) {
  constexpr bool fits = Rows0 == Rows1 && Cols0 == Cols1;
  static_assert(fits,
                "tenon::joint_matrix_copy: the two tiles must have the same rows and columns.");
  if constexpr (fits) {
    detail::copy_elements(detail::access::item(group), detail::access::data(to),
                          detail::access::data(from));
  }
}

TENON_END_NAMESPACE
