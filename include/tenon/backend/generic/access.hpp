// How Tenon's own code sees into groups and tiles.
#pragma once

#include "tenon/core/utility.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// The work-item behind a group. Specialised for another library's sub-group.
template <class Group>
struct item_behind {
  using type = typename Group::item_type;
};

template <class Group>
using own_item = typename Group::item_type;

struct access {
  template <class Group>
  TENON_INLINE static decltype(auto) item(const Group& group) {
    if constexpr (is_detected<own_item, Group>) {
      return (group.item_);
    } else {
      return typename item_behind<Group>::type(group);
    }
  }
  template <class Tile>
  TENON_INLINE static auto& data(Tile& tile) {
    return tile.data_;
  }
};

/// The sub-group's size. An Item's `lanes` is 0 if that is known only at run time.
template <class Item>
TENON_INLINE int lane_count([[maybe_unused]] const Item& item) {
  if constexpr (Item::lanes == 0) {
    return item.size();
  } else {
    return Item::lanes;
  }
}

/// The plain pointer in what a caller passed. Specialised for other libraries' pointer classes.
template <class Pointer>
struct pointer_in {
  static_assert(std::is_pointer_v<Pointer>,
                "tenon: a tile's memory is given by a pointer, or in SYCL also by a multi_ptr or "
                "an annotated_ptr.");
  TENON_INLINE static Pointer get(Pointer pointer) { return pointer; }
};

template <class Pointer>
TENON_INLINE auto plain_pointer(Pointer pointer) {
  return pointer_in<Pointer>::get(pointer);
}

}  // namespace detail
TENON_END_NAMESPACE
