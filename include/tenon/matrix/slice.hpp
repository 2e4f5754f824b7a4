// Copying a block of a tile to a smaller tile, and back.
#pragma once

#include <cstddef>

#include "tenon/backend/generic/block_copy.hpp"
#include "tenon/matrix/joint_matrix.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

template <std::size_t Row, std::size_t Col, class Part, class Whole>
struct slice_fits {
  static constexpr bool value = Row < Whole::rows && Part::rows <= Whole::rows - Row &&
                                Col < Whole::cols && Part::cols <= Whole::cols - Col;
  static_assert(value,
                "tenon: a slice must lie inside the larger tile. The calls are "
                "joint_matrix_extract<Row, Col>(group, whole, part) and "
                "joint_matrix_insert<Row, Col>(group, part, whole).");
};

/// copy_block, with the conversion of joint_matrix_copy.
template <class Block, class Item, class To, class From>
TENON_INLINE void convert_block(const Item& item, To& to, const From& from) {
  using source = typename From::value_type;
  using target = typename To::value_type;
  if constexpr (narrows_in_pairs<To, From>() && To::rows == Block::rows &&
                To::cols == Block::cols) {
    // In two steps, so that one instruction converts two elements.
    fragment<source, typename To::map, To::rows, To::cols> wide;
    copy_block<Block>(item, wide, from, [](source x) { return x; });
    copy_elements(item, to, wide);
  } else {
    copy_block<Block>(item, to, from, [](source x) { return convert_element<target>(x); });
  }
}

}  // namespace detail

/// part(r, c) = whole(Row + r, Col + c), converted. Type, use and layout may all differ.
template <std::size_t Row, std::size_t Col, class Group,                             //
          class T0, use Use0, std::size_t Rows0, std::size_t Cols0, layout Layout0,  //
          class T1, use Use1, std::size_t Rows1, std::size_t Cols1, layout Layout1>
TENON_INLINE void joint_matrix_extract(
    Group group, const joint_matrix<Group, T0, Use0, Rows0, Cols0, Layout0>& whole,
    joint_matrix<Group, T1, Use1, Rows1, Cols1, Layout1>& part) {
  if constexpr (detail::slice_fits<Row, Col, detail::tile_type<decltype(part)>,
                                   detail::tile_type<decltype(whole)>>::value) {
    detail::convert_block<detail::moved_block<Rows1, Cols1, Row, Col, 0, 0>>(
        detail::access::item(group), detail::access::data(part), detail::access::data(whole));
  }
}

/// whole(Row + r, Col + c) = part(r, c), converted. The rest of `whole` stays as it is.
template <std::size_t Row, std::size_t Col, class Group,                             //
          class T0, use Use0, std::size_t Rows0, std::size_t Cols0, layout Layout0,  //
          class T1, use Use1, std::size_t Rows1, std::size_t Cols1, layout Layout1>
TENON_INLINE void joint_matrix_insert(
    Group group, const joint_matrix<Group, T0, Use0, Rows0, Cols0, Layout0>& part,
    joint_matrix<Group, T1, Use1, Rows1, Cols1, Layout1>& whole) {
  if constexpr (detail::slice_fits<Row, Col, detail::tile_type<decltype(part)>,
                                   detail::tile_type<decltype(whole)>>::value) {
    detail::convert_block<detail::moved_block<Rows0, Cols0, 0, 0, Row, Col>>(
        detail::access::item(group), detail::access::data(whole), detail::access::data(part));
  }
}

TENON_END_NAMESPACE
