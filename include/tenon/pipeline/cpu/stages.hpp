// A CPU job's stages: where each slab of A and B is found, or packed.
#pragma once

#include <cstddef>

#include "tenon/pipeline/cpu/macrokernel.hpp"
#include "tenon/pipeline/cpu/slab_source.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

template <class Microkernel>
struct cpu_operands {
  slab_source<typename Microkernel::left> a;
  slab_source<typename Microkernel::right> b;
};

template <class Microkernel, class Schedule>
class cpu_stages : public stage_range<cpu_stages<Microkernel, Schedule>> {
 public:
  TENON_HOST_INLINE cpu_stages(const cpu_plan& plan, const cpu_workspace<Microkernel>& workspace,
                               const Schedule& schedule, const tile_job& job,
                               const cpu_operands<Microkernel>& operands, slab_supply for_a,
                               slab_supply for_b)
      : plan_(plan),
        workspace_(workspace),
        job_(job),
        schedule_(schedule),
        cursor_(schedule, job, plan.depth),
        operands_(operands),
        for_a_(for_a),
        for_b_(for_b) {}

  bool done() const { return cursor_.done(); }
  void advance() { cursor_.advance(); }
  TENON_HOST_INLINE stage<row_slab<Microkernel>, panel_slab<Microkernel>> current() const {
    return {rows(), panels()};
  }

 private:
  TENON_HOST_INLINE row_slab<Microkernel> rows() const {
    const block_tile& tile = job_.tile;
    const auto& a = operands_.a;
    const int steps = steps_in<Microkernel>(cursor_.depth());
    const bool is_far = plan_.streams_a && steps > shallow_steps;
    if (Microkernel::reads_any_a && plan_.a_in_place && !a.k_major) {
      return {{a.address(tile.problem, cursor_.k(), tile.row), 1, steps, false, cursor_.is_last(),
               false, a.line_stride}};
    }
    if (plan_.a_in_place) {
      return {{a.address(tile.problem, tile.row, cursor_.k()), a.line_stride, steps, false,
               cursor_.is_last(), is_far}};
    }
    const index_t stride = workspace_.row_stride;
    return {{supply(for_a_, a, stride, tile.row, tile.rows), stride, steps, a.flipped,
             cursor_.is_last(), is_far}};
  }

  TENON_HOST_INLINE panel_slab<Microkernel> panels() const {
    constexpr int line_length = Microkernel::cols * per_word<typename Microkernel::right>;
    const block_tile& tile = job_.tile;
    const auto& b = operands_.b;
    if (b.panels != nullptr) {
      const index_t stride = whole_panel_stride<Microkernel>(schedule_.k);
      return {{b.panels + tile.col / Microkernel::cols * stride + cursor_.k() * Microkernel::cols,
               line_length, stride}};
    }
    if (plan_.b_along_k)
      return {
          {b.address(tile.problem, tile.col, cursor_.k()), b.line_stride, 0, nullptr, {}, true}};
    const index_t stride = workspace_.panel_stride;
    if (!plan_.b_in_place)
      return {{supply(for_b_, b, stride, tile.col, tile.cols), line_length, stride, nullptr,
               next_of_b()}};

    const int rest = tile.cols % Microkernel::cols;
    return {{b.address(tile.problem, cursor_.k(), tile.col), b.line_stride, Microkernel::cols,
             Microkernel::reads_exactly || rest % Microkernel::col_step == 0
                 ? nullptr
                 : supply(for_b_, b, stride, tile.col + tile.cols - rest, rest),
             next_of_b()}};
  }

  /// The next stage, or after the last the next problem's first.
  TENON_HOST_INLINE prefetch_range next_of_b() const {
    constexpr int size = sizeof(typename Microkernel::right);
    const block_tile& tile = job_.tile;
    const auto& b = operands_.b;
    if (!plan_.streams_b || (cursor_.is_last() && tile.problem + 1 == schedule_.problems))
      return {};
    const index_t k = cursor_.is_last() ? job_.k_begin : cursor_.k() + plan_.depth;
    const slab_bounds next = bounds_of(b.k_major, tile.col, tile.cols, k,
                                       static_cast<int>(min<index_t>(plan_.depth, job_.k_end - k)));
    const auto* const first =
        b.address(tile.problem + (cursor_.is_last() ? 1 : 0), next.line, next.offset);
    if (b.line_stride == next.length) return {first, 0, 1, next.lines * next.length * size};
    return {first, b.line_stride * size, next.lines, next.length * size};
  }

  template <class T>
  const T* supply(const slab_supply& memory, const slab_source<T>& from, index_t stride,
                  index_t first, int count) const {
    const auto pack = [&](std::byte* to, index_t k) {
      from.pack(from.operand, reinterpret_cast<T*>(to), stride,
                {job_.tile.problem, first, count, k,
                 static_cast<int>(min<index_t>(plan_.depth, job_.k_end - k))});
    };
    if (memory.store == nullptr) {
      pack(memory.own, cursor_.k());
      return reinterpret_cast<const T*>(memory.own);
    }
    const index_t depth = plan_.depth;
    return reinterpret_cast<const T*>(
        memory.store->get(memory.strip, cursor_.k() / depth, ceil_div(job_.k_end, depth),
                          [&](std::byte* to, index_t step) { pack(to, step * depth); }));
  }

  const cpu_plan& plan_;
  const cpu_workspace<Microkernel>& workspace_;
  const tile_job& job_;
  const Schedule& schedule_;
  stage_cursor<Schedule> cursor_;
  const cpu_operands<Microkernel>& operands_;
  slab_supply for_a_, for_b_;
};

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
