// The groups that a kernel sees, and their collective operations.
#pragma once

#include <cstddef>

#include "tenon/backend/generic/access.hpp"
#include "tenon/backend/generic/operations.hpp"
#include "tenon/backend/target.hpp"

#if defined(TENON_SYCL_COMPILER)
#include "tenon/backend/sycl/work_item.hpp"
#elif defined(TENON_CUDA_PASS)
#include "tenon/backend/cuda/work_item.hpp"
#elif defined(TENON_HIP_PASS)
#include "tenon/backend/hip/work_item.hpp"
#else
#include "tenon/backend/cpu/work_item.hpp"
#endif

TENON_BEGIN_NAMESPACE
namespace detail {

/// Combines the values of Lanes lanes whose numbers are Step apart. Each gets the same bits,
/// because the two lanes of a pair put their operands in the same order.
template <int Lanes, int Step, class Item, class T, class Operation>
TENON_INLINE T reduce_across(const Item& item, T value, Operation operation) {
  TENON_UNROLL
  for (int distance = Step; distance < Lanes * Step; distance *= 2) {
    const T other = item.shuffle(value, item.lane() ^ distance);
    const bool upper = !commutes<Operation, T> && (item.lane() & distance) != 0;
    value = operation(upper ? other : value, upper ? value : other);
  }
  return value;
}

template <class Item>
using vote_of = decltype(Item::vote_any(true));

}  // namespace detail

/// The work-items that hold a tile together: one on a CPU, 32 on CUDA, 64 on HIP, and
/// under SYCL 16, or what the matrix instructions need. Kernels use the name sub_group; other
/// instances are host models, for tests.
template <class Item>
class basic_sub_group {
 public:
  using item_type = Item;
  static constexpr int size = Item::lanes;

  TENON_INLINE explicit basic_sub_group(const Item& item) : item_(item) {}

  /// This work-item's number in the sub-group, and how many there are.
  TENON_INLINE int get_local_id() const { return item_.lane(); }
  TENON_INLINE static constexpr int get_local_range() { return size; }
  /// This sub-group's number in the work-group, and how many there are.
  TENON_INLINE int get_group_id() const { return item_.sub_group_index(); }
  TENON_INLINE int get_group_range() const { return item_.sub_group_count(); }

 private:
  friend struct detail::access;
  Item item_;
};

/// Sub-groups that share local memory and can meet at a barrier.
template <class Item>
class basic_work_group {
 public:
  using item_type = Item;

  TENON_INLINE basic_work_group(const Item& item, const index_t (&id)[3], const index_t (&range)[3])
      : item_(item), id_{id[0], id[1], id[2]}, range_{range[0], range[1], range[2]} {}

  /// This work-group's place in the grid, and the grid's size. `dimension` is 0, 1 or 2.
  TENON_INLINE std::size_t get_group_id(int dimension) const {
    return static_cast<std::size_t>(id_[dimension]);
  }
  TENON_INLINE std::size_t get_group_range(int dimension) const {
    return static_cast<std::size_t>(range_[dimension]);
  }
  /// This work-item's number in the work-group, and how many there are.
  TENON_INLINE int get_local_id() const {
    return item_.sub_group_index() * Item::lanes + item_.lane();
  }
  TENON_INLINE int get_local_range() const { return item_.sub_group_count() * Item::lanes; }

  TENON_INLINE basic_sub_group<Item> get_sub_group() const { return basic_sub_group<Item>(item_); }

  /// The memory that launch_options asked for: uninitialised, and aligned to 64 bytes.
  template <class T>
  TENON_INLINE T* local_memory(std::size_t byte_offset = 0) const {
    return reinterpret_cast<T*>(item_.local_memory() + byte_offset);
  }

 private:
  friend struct detail::access;
  Item item_;
  index_t id_[3];
  index_t range_[3];
};

using sub_group = basic_sub_group<detail::work_item>;
using work_group = basic_work_group<detail::work_item>;

/// Waits for the group's other work-items, and makes their writes visible.
template <class Item>
TENON_INLINE void group_barrier(const basic_work_group<Item>& group) {
  detail::access::item(group).work_group_barrier();
}

template <class Item>
TENON_INLINE void group_barrier(const basic_sub_group<Item>& group) {
  detail::access::item(group).sub_group_barrier();
}

/// The `value` of the work-item numbered `lane`, which may differ from caller to caller.
template <class Item, class T>
TENON_INLINE T select_from_group(const basic_sub_group<Item>& group, T value, int lane) {
  return detail::access::item(group).shuffle(value, lane);
}

template <class Item, class T>
TENON_INLINE T group_broadcast(const basic_sub_group<Item>& group, T value, int lane = 0) {
  return select_from_group(group, value, lane);
}

template <class Item, class T, class Operation>
TENON_INLINE T reduce_over_group(const basic_sub_group<Item>& group, T value, Operation operation) {
  return detail::reduce_across<Item::lanes, 1>(detail::access::item(group), value, operation);
}

template <class Item>
TENON_INLINE bool any_of_group(const basic_sub_group<Item>& group, bool own) {
  if constexpr (detail::is_detected<detail::vote_of, Item>) {
    return Item::vote_any(own);
  } else {
    return reduce_over_group(group, int{own}, maximum{}) != 0;
  }
}

TENON_END_NAMESPACE
