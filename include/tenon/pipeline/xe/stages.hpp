// The Xe pipeline's steps. A slab is only a place in global memory, from which each sub-group loads
// its own tiles, so there is no ring and no barrier.
#pragma once

#include <utility>

#include "tenon/backend/xe/blocks.hpp"
#include "tenon/pipeline/common/operand.hpp"
#include "tenon/pipeline/common/stages.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// Count rows of A or columns of B, Depth deep, that start at `outer` and `inner`.
template <class T, int Count, int Depth, class Axes, orientation Known>
struct global_slab {
  using axes = Axes;
  static constexpr orientation known = Known;
  static constexpr int count = Count, depth = Depth, size = sizeof(T);
  static constexpr bool is_second = false;

  surface lines;
  int outer, inner;
  bool k_major;

  template <layout Layout, bool KMajor, class Item, class Fragment>
  TENON_INLINE void load(const Item& item, Fragment& tile, int i, int k) const {
    static_assert(block_plan<Layout, Fragment>::exists);
    load_blocks<typename Item::tiles::instructions, Layout>(
        item, tile, lines, (KMajor ? inner + k : outer + i) * size, KMajor ? outer + i : inner + k);
  }

  /// Sub-groups share out the slab, in blocks of 16 lines of 64 bytes.
  template <class Item, int SubGroups>
  TENON_INLINE void prefetch(int sub_group) const {
    constexpr int along_k = ceil_div(Depth * size, 64), across_k = ceil_div(Count * size, 64);
    constexpr int blocks = max(along_k * Count, across_k * Depth) / 16;
    TENON_UNROLL_ON_GPU
    for (int first = 0; first < blocks; first += SubGroups) {
      const int number = first + sub_group;
      Item::tiles::instructions::template prefetch<16, true>(
          lines,
          k_major ? inner * size + number % along_k * 64 : outer * size + number % across_k * 64,
          k_major ? outer + number / along_k * 16 : inner + number / across_k * 16);
    }
  }
};

/// The lines of a strided operand that end with K at `k_end`, so that zeros follow.
template <class Axes, class View>
TENON_INLINE array_bounds bounds_of_lines(const View& view, bool k_major, index_t k_end) {
  const bool along = (k_major ? Axes::inner : Axes::outer) == axis::k;
  const bool down = (k_major ? Axes::outer : Axes::inner) == axis::k;
  // The rest of a line's last word reaches only sums that nobody reads.
  return {down ? k_end : view.rows,
          along ? k_end : round_up(view.cols, per_word<std::remove_pointer_t<decltype(view.data)>>),
          0, 0};
}

inline namespace TENON_TARGET {

template <class Config, class Item, class Schedule, class Operands>
class xe_stages
    : public stage_range<xe_stages<Config, Item, Schedule, Operands>, typename Config::layout> {
  static constexpr int steps_ahead = 3;
  static constexpr int count = Config::layout::count;

 public:
  TENON_INLINE xe_stages(const Item& item, const Schedule& schedule, const tile_job& job,
                         const Operands& operands)
      : sub_group_(item.sub_group_index()),
        tile_(job.tile),
        operands_(operands),
        now_(schedule, job, Config::depth) {
    static_for<count>([&](auto i) TENON_INLINE_LAMBDA {
      using axes = typename Config::layout::template at<decltype(i)::value>;
      const auto from = get<decltype(i)::value>(operands).of_problem(job.tile.problem);
      const auto view = strided_form(from.lines);
      const array_bounds in = bounds_of_lines<axes>(view, from.k_major, job.k_end);
      constexpr index_t size = sizeof(*view.data);
      lines_[i] = {view.data, static_cast<int>(in.width * size), static_cast<int>(in.height),
                   static_cast<int>(view.row_stride * size)};
    });
    TENON_NO_UNROLL
    for (int ahead = 0; ahead < steps_ahead; ++ahead) prefetch(ahead);
  }

  TENON_INLINE bool done() const {
    return static_cast<int>(now_.k()) >= static_cast<int>(now_.end());
  }
  TENON_INLINE block_step step() const { return now_.step(); }
  TENON_INLINE void begin_step() const { prefetch(steps_ahead); }
  TENON_INLINE void advance() { now_.advance(); }

  template <int Input>
  TENON_INLINE auto slab(int ahead = 0) const {
    using type = typename Config::template slab<Input, element_t<Input, Operands>::known>;
    const block_step at{now_.k() + ahead * Config::depth, Config::depth};
    return type{lines_[Input], static_cast<int>(span_of<type::axes::outer>(tile_, at).first),
                static_cast<int>(span_of<type::axes::inner>(tile_, at).first),
                is_k_major<type::known>(get<Input>(operands_).k_major)};
  }

  /// Local memory is always free.
  TENON_INLINE static void finish() {}
  TENON_INLINE static bool is_finished() { return true; }

 private:
  TENON_INLINE void prefetch(int ahead) const {
    static_for<count>([&](auto i) TENON_INLINE_LAMBDA {
      constexpr int input = decltype(i)::value;
      if constexpr (Config::layout::template at<input>::is_streamed)
        slab<input>(ahead).template prefetch<Item, Config::subtiles>(sub_group_);
    });
  }

  int sub_group_;
  const block_tile& tile_;
  const Operands& operands_;
  step_cursor<Schedule> now_;
  surface lines_[count];
};

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
