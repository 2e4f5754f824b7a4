// A CPU job's stages: where each input's slab is found, or packed.
#pragma once

#include <cstddef>

#include "tenon/pipeline/common/stages.hpp"
#include "tenon/pipeline/cpu/slab_source.hpp"
#include "tenon/pipeline/cpu/sparse_macrokernel.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

/// Sources has a slab_source, a listed_source or a code_source for each input.
template <class Microkernel, class Layout, class Schedule, class Sources>
class cpu_stages : public stage_range<cpu_stages<Microkernel, Layout, Schedule, Sources>, Layout> {
 public:
  /// Kept slabs are found by the job's row of tiles, and its column, in this round.
  struct place {
    int thread;
    index_t a_strip, b_strip;
  };

  TENON_HOST_INLINE cpu_stages(const cpu_plan& plan,
                               const cpu_workspace<Microkernel, Layout>& workspace,
                               const Schedule& schedule, const tile_job& job,
                               const Sources& sources, place where)
      : plan_(plan),
        workspace_(workspace),
        job_(job),
        schedule_(schedule),
        cursor_(schedule, job, plan.depth),
        sources_(sources),
        place_(where) {}

  const step_cursor<Schedule>& cursor() const { return cursor_; }
  block_step step() const { return cursor_.step(); }
  bool done() const { return cursor_.done(); }
  static void begin_step() {}
  void advance() { cursor_.advance(); }

  template <int Input>
  TENON_HOST_INLINE auto slab() const {
    using axes = typename Layout::template at<Input>;
    const slab_supply supply =
        workspace_.supply(Input, place_.thread, axes::is_a ? place_.a_strip : place_.b_strip);
    if constexpr (axes::is_a) {
      return rows<axes>(get<Input>(sources_), supply);
    } else if constexpr (std::is_same_v<element_t<Input, Sources>, code_source>) {
      return code_slab<axes>{{&get<Input>(sources_).codes, cursor_.k(), job_.tile.col, supply.own}};
    } else {
      return panel_slab<Microkernel, axes>{panels<axes>(get<Input>(sources_), supply)};
    }
  }

 private:
  template <class Axes, class Packed>
  TENON_HOST_INLINE row_slab<Axes> rows(const slab_source<Packed>& a,
                                        const slab_supply& memory) const {
    const block_tile& tile = job_.tile;
    const span inner = span_of<Axes::inner>(tile, step());
    const int steps = steps_in<Microkernel>(inner.count);
    const bool is_last = cursor_.is_last();
    const bool is_far = plan_.streams_a && steps > shallow_steps;
    if (Microkernel::reads_any_a && plan_.a_in_place && !a.k_major) {
      return {{a.address(tile.problem, inner.first, tile.row), 1, steps, false, is_last, false,
               a.line_stride}};
    }
    if (plan_.a_in_place) {
      return {{a.address(tile.problem, tile.row, inner.first), a.line_stride, steps, false, is_last,
               is_far}};
    }
    const Packed* const packed = pack<Axes>(a, memory);
    if (a.packs_as_lines) {
      return {{packed, per_word<Packed>, steps, a.flipped, is_last, false,
               line_pitch<Packed>(tile.rows)}};
    }
    return {{packed, memory.stride, steps, a.flipped, is_last, is_far}};
  }

  /// A step lies within one run.
  template <class Axes, class Lines>
  TENON_HOST_INLINE auto rows(const listed_source<Lines>& a, const slab_supply& memory) const {
    const block_tile& tile = job_.tile;
    const auto lines = problem_of(a.lines, tile.problem);
    index_t run = cursor_.k();
    const index_t col = divmod(run, lines.run_length());
    return listed_slab<typename Lines::value_type, Axes>{
        lines.matrix.data + col, lines.matrix.row_stride,
        static_cast<int>(min<index_t>(cursor_.depth(), lines.matrix.cols - col)),
        lines.present_rows(static_cast<int>(run), tile.row, tile.rows), memory.own};
  }

  template <class Axes, class Packed>
  TENON_HOST_INLINE slab_of_panels panels(const slab_source<Packed>& b,
                                          const slab_supply& memory) const {
    constexpr int line_length = Microkernel::cols * per_word<Packed>;
    const block_tile& tile = job_.tile;
    if (b.packs_as_lines) {
      return {pack<Axes>(b, memory), line_pitch<Packed>(span_of<Axes::outer>(tile, step()).count),
              line_length};
    }
    if constexpr (Layout::is_row_wise) {
      return {pack<Axes>(b, memory), line_length, memory.stride};
    } else {
      if (b.panels != nullptr) {
        const index_t stride = panel_format_of<Microkernel>().stride(schedule_.k);
        return {b.panels + tile.col / Microkernel::cols * stride + cursor_.k() * Microkernel::cols,
                line_length, stride};
      }
      if (plan_.b_along_k)
        return {
            b.address(tile.problem, tile.col, cursor_.k()), b.line_stride, 0, nullptr, {}, true};
      if (!plan_.b_in_place)
        return {pack<Axes>(b, memory), line_length, memory.stride, nullptr, next_of(b)};

      const int rest = tile.cols % Microkernel::cols;
      return {b.address(tile.problem, cursor_.k(), tile.col), b.line_stride, Microkernel::cols,
              Microkernel::reads_exactly || rest % Microkernel::col_step == 0
                  ? nullptr
                  : pack<Axes>(b, memory, /*skipped=*/tile.cols - rest),
              next_of(b)};
    }
  }

  /// B's next slab, or after the last the next problem's first.
  template <class Packed>
  TENON_HOST_INLINE prefetch_range next_of(const slab_source<Packed>& b) const {
    constexpr int size = sizeof(Packed);
    const block_tile& tile = job_.tile;
    if (!plan_.streams_b || (cursor_.is_last() && tile.problem + 1 == schedule_.problems))
      return {};
    const index_t k = cursor_.is_last() ? job_.k_begin : cursor_.k() + plan_.depth;
    const slab_bounds next = bounds_of(b.k_major, {tile.col, tile.cols}, {k, depth_at(k)});
    const auto* const first =
        b.address(tile.problem + (cursor_.is_last() ? 1 : 0), next.line, next.offset);
    if (b.line_stride == next.length) return {first, 0, 1, next.lines * next.length * size};
    return {first, b.line_stride * size, next.lines, next.length * size};
  }

  int depth_at(index_t k) const {
    return static_cast<int>(min<index_t>(plan_.depth, job_.k_end - k));
  }

  /// Packs the slab, but for its first `skipped` columns, unless another job has.
  template <class Axes, class Packed>
  const Packed* pack(const slab_source<Packed>& from, const slab_supply& memory,
                     int skipped = 0) const {
    const auto pack_step = [&](std::byte* to, index_t k) {
      const block_step at{k, depth_at(k)};
      const span outer = span_of<Axes::outer>(job_.tile, at);
      from.pack(from.operand, reinterpret_cast<Packed*>(to), memory.stride,
                {job_.tile.problem,
                 {outer.first + skipped, outer.count - skipped},
                 span_of<Axes::inner>(job_.tile, at)});
    };
    if (memory.cache == nullptr) {
      pack_step(memory.own, cursor_.k());
      return reinterpret_cast<const Packed*>(memory.own);
    }
    const index_t depth = plan_.depth;
    return reinterpret_cast<const Packed*>(
        memory.cache->get(memory.strip, Axes::is_streamed ? cursor_.k() / depth : 0,
                          Axes::is_streamed ? ceil_div(job_.k_end, depth) : 1,
                          [&](std::byte* to, index_t step) { pack_step(to, step * depth); }));
  }

  const cpu_plan& plan_;
  const cpu_workspace<Microkernel, Layout>& workspace_;
  const tile_job& job_;
  const Schedule& schedule_;
  step_cursor<Schedule> cursor_;
  const Sources& sources_;
  place place_;
};

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
