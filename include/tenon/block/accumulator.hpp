// Tiles that a work-group holds, and the calls on them. All its work-items make each call together.
#pragma once

#include "tenon/block/schedule.hpp"
#include "tenon/block/sources.hpp"

TENON_BEGIN_NAMESPACE

namespace detail {

template <class Accumulator>
using delivery_of = std::enable_if_t<Accumulator::delivers>;

/// Whether an accumulator has `deliver`, which may store plain sums sooner than `store`.
template <class Group>
inline constexpr bool can_deliver = is_detected<delivery_of, typename Group::accumulator>;

}  // namespace detail

/// The sums of one tile, starting at zero. Group is the type that for_each_tile gives its body. A
/// body has one accumulator; its `value_type` is double for double, int32_t for integers, else
/// float.
template <class Group>
using block_accumulator = typename Group::accumulator;

/// sum += a·b, for the two halves of a stage. It may return before it has finished.
template <class Group, class A, class B>
TENON_INLINE void block_mad(Group& group, block_accumulator<Group>& sum, const A& a, const B& b) {
  sum.mad(group, a, b);
}

/// Waits for the products and adds the parts of a split K; no block_mad may follow. Returns false
/// if another work-group is left with the total. The calls below begin with this one, so an
/// epilogue needs it only before effects of its own, which must happen once.
template <class Group>
TENON_INLINE bool block_wait(Group& group, block_accumulator<Group>& sum) {
  return sum.finish(group);
}

/// Calls f(sum&, row, col) once for each element of the tile, in the problem's coordinates.
template <class Group, class F>
TENON_INLINE void block_apply(Group& group, block_accumulator<Group>& sum, F f) {
  if (block_wait(group, sum)) sum.apply(group, f);
}

/// destination(row, col) = f(sum, row, col), converted, for each element of the tile. f may
/// read the place that it is about to replace, but no other result.
template <class Group, class Destination, class F>
TENON_INLINE void block_store(Group& group, block_accumulator<Group>& sum,
                              const Destination& destination, F f) {
  if (block_wait(group, sum)) {
    sum.store(group, detail::problem_of(detail::addressable(destination), group.job.tile.problem),
              f);
  }
}

template <class Group, class Destination>
TENON_INLINE void block_store(Group& group, block_accumulator<Group>& sum,
                              const Destination& destination) {
  using dense = batched_view<typename block_accumulator<Group>::value_type>;
  if constexpr (detail::can_deliver<Group> &&
                std::is_same_v<decltype(detail::addressable(destination)), dense>) {
    const dense to = detail::addressable(destination).of_problem(group.job.tile.problem);
    if (sum.deliver(group, to.first)) return;
  }
  block_store(group, sum, destination,
              [](auto value, index_t /*row*/, index_t /*col*/) { return value; });
}

namespace detail {

/// Calls f(patch) on pieces of the tile, which f may change: the sums are then used up.
template <class Group, class F>
TENON_INLINE void block_for_each_patch(Group& group, block_accumulator<Group>& sum, F f) {
  if (block_wait(group, sum)) sum.for_each_patch(group, f);
}

}  // namespace detail
TENON_END_NAMESPACE
