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
  static constexpr int sub_groups = 4;
  static constexpr int piece = 1024;

  Lines from;
  batched_view<T> to;

  template <class Item>
  TENON_INLINE void operator()(const basic_work_group<Item>& group) const {
    const Item& item = access::item(group);
    const index_t first = static_cast<index_t>(group.get_group_id(0)) * piece;
    const index_t line =
        static_cast<index_t>(group.get_group_id(1)) * sub_groups + item.sub_group_index();
    const auto problem = static_cast<index_t>(group.get_group_id(2));
    if (line >= to.first.rows) return;
    const auto source = problem_of(from, problem);
    T* const out = to.of_problem(problem).address(line, 0);

    Item::let_next_kernel_start();
    if (first + piece <= to.first.cols) {
      copy<Item, false>(source, out, line, first + item.lane() * together);
    } else {
      copy<Item, true>(source, out, line, first + item.lane() * together);
    }
  }

 private:
  static constexpr int together = per_word<T>;

  /// At the end of a line the last element is read again and again, which keeps the loads free of
  /// branches.
  template <class Item, bool AtEnd, class Source>
  TENON_INLINE void copy(const Source& source, T* out, index_t line, index_t own) const {
    constexpr int step = Item::lanes * together;
    const auto last = static_cast<int>(min<index_t>(to.first.cols - 1 - own, piece));
    // All loads before any store, since the compiler must assume that the two overlap.
    aligned_array<T, together> words[piece / step];
    TENON_UNROLL_ON_GPU
    for (int i = 0; i < piece / Item::lanes; ++i) {
      const int offset = i / together * step + i % together;
      words[i / together].values[i % together] =
          element_of(source, line, own + (AtEnd ? min(offset, last) : offset));
    }
    TENON_UNROLL_ON_GPU
    for (int i = 0; i < piece / step; ++i) {
      if (!AtEnd || i * step <= last) write_aligned(out + own + i * step, words[i]);
    }
  }
};

/// A dense copy of `problems` times `line_count` lines, each starting on 128 bytes.
template <class Launcher, class Lines, class T = typename Lines::value_type>
batched_view<const T> repack(const queue& q, scratch& memory, const Lines& lines,
                             index_t line_count, index_t length, index_t problems) {
  using kernel = repack_kernel<Lines>;
  const index_t stride = round_up(length, 128 / sizeof(T));
  T* const data = memory.allocate<T>(checked_bytes(problems * line_count, stride));
  const batched_view<T> copy{{data, line_count, length, stride, 1}, line_count * stride};
  Launcher::launch(
      q, grid{ceil_div(length, kernel::piece), ceil_div(line_count, kernel::sub_groups), problems},
      kernel{lines, copy}, {kernel::sub_groups});
  return {copy.first, copy.batch_stride};
}

}  // namespace TENON_TARGET
}  // namespace tenon::detail
