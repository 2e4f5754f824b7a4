// One pass that writes an operand out as aligned lines, for hardware that cannot read it as it is.
#pragma once

#include "tenon/backend/launch.hpp"
#include "tenon/block/operand.hpp"
#include "tenon/block/schedule.hpp"

namespace tenon::detail {
inline namespace TENON_TARGET {

/// A work-group copies up to `piece` elements from each of `sub_groups` lines.
template <class Lines>
struct repack_kernel {
  using T = typename Lines::value_type;
  static constexpr int sub_groups = 8;
  static constexpr int piece = 512;

  Lines from;
  batched_view<T> to;

  template <class Item>
  TENON_INLINE void operator()(const basic_work_group<Item>& group) const {
    const Item& item = access::item(group);
    const index_t pieces = ceil_div(to.first.cols, piece);
    const auto number = static_cast<index_t>(group.get_group_id(0));
    const auto problem = static_cast<index_t>(group.get_group_id(1));
    const index_t line = number / pieces * sub_groups + item.sub_group_index();
    const index_t first = number % pieces * piece + item.lane();
    if (line >= to.first.rows) return;

    const auto source = problem_of(from, problem);
    T* const out = to.of_problem(problem).address(line, 0);
    // All loads before any store, since the compiler must assume that the two overlap.
    T values[piece / Item::lanes];
    TENON_UNROLL_ON_GPU
    for (int i = 0; i < piece / Item::lanes; ++i) {
      values[i] = element_of(source, line, min(first + i * Item::lanes, to.first.cols - 1));
    }
    TENON_UNROLL_ON_GPU
    for (int i = 0; i < piece / Item::lanes; ++i) {
      if (first + i * Item::lanes < to.first.cols) out[first + i * Item::lanes] = values[i];
    }
  }
};

/// A dense copy of `problems` times `line_count` lines, each starting on 128 bytes.
template <class Launcher, class Lines, class T = typename Lines::value_type>
batched_view<const T> repack(const queue& q, scratch& memory, const Lines& lines, index_t line_count,
                             index_t length, index_t problems) {
  using kernel = repack_kernel<Lines>;
  const index_t stride = round_up(length, 128 / sizeof(T));
  T* const data = memory.allocate<T>(checked_bytes(problems * line_count, stride));
  const batched_view<T> copy{{data, line_count, length, stride, 1}, line_count * stride};
  Launcher::launch(q, grid{ceil_div(line_count, kernel::sub_groups) * ceil_div(length, kernel::piece), problems},
         kernel{lines, copy}, {kernel::sub_groups});
  return {copy.first, copy.batch_stride};
}

}  // namespace TENON_TARGET
}  // namespace tenon::detail
