// get_wi_data: one work-item's elements of a tile, by number.
#pragma once

#include <cstddef>
#include <tuple>
#include <type_traits>

#include "tenon/matrix/joint_matrix.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// Numbers the elements that a lane holds of a mapped fragment, row by row. Unmapped ones have
/// these calls themselves.
template <class Fragment>
struct numbered {
  Fragment& tile;

  template <class Item>
  TENON_INLINE int length(const Item& item) const {
    return held<typename Fragment::row_map, Fragment::rows>(item) * width(item);
  }
  template <class Item>
  TENON_INLINE spot spot_of(const Item& item, int slot) const {
    return {slot, Fragment::row_map::position(item.lane(), slot / width(item)),
            Fragment::col_map::position(item.lane(), slot % width(item))};
  }
  template <class Item>
  TENON_INLINE auto get(const Item& item, int slot) const {
    return tile.get(slot / width(item), slot % width(item));
  }
  template <class Item>
  TENON_INLINE void set(const Item& item, int slot, typename Fragment::value_type value) const {
    tile.set(slot / width(item), slot % width(item), value);
  }

 private:
  /// Padding comes last, so these are the first local indices.
  template <class Axis, int Extent, class Item>
  TENON_INLINE static int held(const Item& item) {
    const int in_last_span = Extent % Axis::span - Axis::position(item.lane(), 0);
    return Extent / Axis::span * Axis::run +
           (Extent % Axis::span == 0 ? 0 : max(0, min(in_last_span, int{Axis::run})));
  }
  template <class Item>
  TENON_INLINE static int width(const Item& item) {
    return held<typename Fragment::col_map, Fragment::cols>(item);
  }
};

template <class Tile>
TENON_INLINE decltype(auto) by_number(Tile& tile) {
  if constexpr (is_mapped<fragment_of<Tile>>) {
    return numbered<fragment_of<Tile>>{access::data(tile)};
  } else {
    return access::data(tile);
  }
}

struct any_wi_element {};

/// The value that an operand stands for.
template <class V>
TENON_INLINE auto value_in(const V& operand) {
  if constexpr (std::is_base_of_v<any_wi_element, V>) {
    return static_cast<typename V::value_type>(operand);
  } else {
    return operand;
  }
}

template <class Group, class Tile>
class wi_element : any_wi_element {
 public:
  using value_type = typename Tile::value_type;

  TENON_INLINE wi_element(Group group, Tile& tile, int slot)
      : group_(group), tile_(tile), slot_(slot) {}
  wi_element(const wi_element&) = default;

  TENON_INLINE operator value_type() const {
    return by_number(tile_).get(access::item(group_), slot_);
  }
  TENON_INLINE explicit operator bool() const { return value_in(*this) != value_type{}; }

  /// The row and the column.
  TENON_INLINE std::tuple<std::size_t, std::size_t> get_coord() const {
    const spot at = by_number(tile_).spot_of(access::item(group_), slot_);
    return {at.row, at.col};
  }

  template <class V>
  TENON_INLINE wi_element& operator=(const V& value) {
    by_number(tile_).set(access::item(group_), slot_, fill_value<value_type>(value_in(value)));
    return *this;
  }
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): it copies the value, not the reference.
  TENON_INLINE wi_element& operator=(const wi_element& other) { return *this = value_in(other); }

  TENON_INLINE auto operator-() const { return -value_in(*this); }

#define TENON_ELEMENT_OPERATOR(op)                                                     \
  template <class V>                                                                   \
  TENON_INLINE friend auto operator op(const wi_element& left, const V& right) {       \
    return value_in(left) op value_in(right);                                          \
  }                                                                                    \
  template <class V, std::enable_if_t<!std::is_base_of_v<any_wi_element, V>, int> = 0> \
  TENON_INLINE friend auto operator op(const V& left, const wi_element& right) {       \
    return left op value_in(right);                                                    \
  }
#define TENON_ELEMENT_ARITHMETIC(op)                         \
  TENON_ELEMENT_OPERATOR(op)                                 \
  template <class V>                                         \
  TENON_INLINE wi_element& operator op##=(const V & other) { \
    return *this = *this op other;                           \
  }
  TENON_ELEMENT_ARITHMETIC(+)
  TENON_ELEMENT_ARITHMETIC(-)
  TENON_ELEMENT_ARITHMETIC(*)
  TENON_ELEMENT_ARITHMETIC(/)
  TENON_ELEMENT_OPERATOR(==)
  TENON_ELEMENT_OPERATOR(!=)
  TENON_ELEMENT_OPERATOR(<)
  TENON_ELEMENT_OPERATOR(<=)
  TENON_ELEMENT_OPERATOR(>)
  TENON_ELEMENT_OPERATOR(>=)
#undef TENON_ELEMENT_ARITHMETIC
#undef TENON_ELEMENT_OPERATOR

 private:
  Group group_;
  Tile& tile_;
  int slot_;
};

template <class Group, class Tile>
struct wi_data {
  Group group;
  Tile& tile;

  TENON_INLINE std::size_t length() const { return by_number(tile).length(access::item(group)); }
  TENON_INLINE wi_element<Group, Tile> operator[](std::size_t i) const {
    return {group, tile, static_cast<int>(i)};
  }
};

template <class Group, class T, use Use, std::size_t Rows, std::size_t Cols, layout Layout>
TENON_INLINE auto get_wi_data(Group group, joint_matrix<Group, T, Use, Rows, Cols, Layout>& tile) {
  return wi_data<Group, joint_matrix<Group, T, Use, Rows, Cols, Layout>>{group, tile};
}

}  // namespace detail
TENON_END_NAMESPACE
