// The CPU pipeline: threads take tiles, and a stage is a pair of packed slabs.
#pragma once

#include <cstddef>
#include <type_traits>

#include "tenon/backend/target.hpp"

#ifdef TENON_CPU_PASS
#include "tenon/backend/cpu/threads.hpp"
#include "tenon/backend/cpu/work_item.hpp"
#include "tenon/block/cpu/accumulator.hpp"
#include "tenon/block/cpu/slab_source.hpp"
#include "tenon/block/plan.hpp"

namespace tenon::detail {
inline namespace TENON_TARGET {

template <class Engine>
struct cpu_operands {
  slab_source<typename Engine::left> a;
  slab_source<typename Engine::right> b;
};

template <class Engine, class Schedule>
class cpu_stages : public stage_range<cpu_stages<Engine, Schedule>> {
 public:
  TENON_HOST_INLINE cpu_stages(const cpu_plan& plan, const cpu_workspace<Engine>& workspace,
                               const Schedule& schedule, const tile_job& job,
                               const cpu_operands<Engine>& operands, slab_supply for_a,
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
  TENON_HOST_INLINE stage<row_slab<Engine>, panel_slab<Engine>> current() const {
    return {rows(), panels()};
  }

 private:
  TENON_HOST_INLINE row_slab<Engine> rows() const {
    const block_tile& tile = job_.tile;
    const auto& a = operands_.a;
    const int steps = steps_in<Engine>(cursor_.depth());
    if (plan_.a_in_place) {
      return {{a.address(tile.problem, tile.row, cursor_.k()), a.line_stride, steps, false,
               cursor_.is_last()}};
    }
    const index_t stride = workspace_.row_stride;
    return {{supply(for_a_, a, stride, tile.row, tile.rows), stride, steps, a.flipped,
             cursor_.is_last()}};
  }

  TENON_HOST_INLINE panel_slab<Engine> panels() const {
    constexpr int line_length = Engine::cols * per_word<typename Engine::right>;
    const block_tile& tile = job_.tile;
    const auto& b = operands_.b;
    if (b.panels != nullptr) {
      const index_t stride = whole_panel_stride<Engine>(schedule_.k);
      return {{b.panels + tile.col / Engine::cols * stride + cursor_.k() * Engine::cols,
               line_length, stride}};
    }
    const index_t stride = workspace_.panel_stride;
    if (!plan_.b_in_place)
      return {{supply(for_b_, b, stride, tile.col, tile.cols), line_length, stride, nullptr,
               next_of_b()}};

    const int rest = tile.cols % Engine::cols;
    return {{b.address(tile.problem, cursor_.k(), tile.col), b.line_stride, Engine::cols,
             rest % Engine::col_step == 0
                 ? nullptr
                 : supply(for_b_, b, stride, tile.col + tile.cols - rest, rest),
             next_of_b()}};
  }

  /// The next stage, or after the last the next problem's first.
  TENON_HOST_INLINE look_ahead next_of_b() const {
    constexpr int size = sizeof(typename Engine::right);
    const block_tile& tile = job_.tile;
    const auto& b = operands_.b;
    if (!plan_.streams_b || (cursor_.is_last() && tile.problem + 1 == schedule_.problems))
      return {};
    const index_t k = cursor_.is_last() ? job_.k_begin : cursor_.k() + plan_.depth;
    const slab_bounds next = bounds_of(b.k_major, tile.col, tile.cols, k,
                                       static_cast<int>(min<index_t>(plan_.depth, job_.k_end - k)));
    return {b.address(tile.problem + (cursor_.is_last() ? 1 : 0), next.line, next.offset),
            b.line_stride * size, next.lines, next.length * size};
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
  const cpu_workspace<Engine>& workspace_;
  const tile_job& job_;
  const Schedule& schedule_;
  stage_cursor<Schedule> cursor_;
  const cpu_operands<Engine>& operands_;
  slab_supply for_a_, for_b_;
};

template <class Engine, class Schedule>
TENON_HOST_INLINE cpu_work describe_work(const Schedule& schedule,
                                         const cpu_operands<Engine>& operands) {
  const auto& [a, b] = operands;
  const bool whole_steps =
      Engine::depth_step == 1 || (has_one_shape(schedule) && schedule.k % Engine::depth_step == 0);
  return {Engine::rows,
          Engine::cols,
          Engine::depth_step,
          sizeof(typename Engine::left),
          sizeof(typename Engine::sum),
          a.lines != nullptr && a.k_major && Engine::row_step == 1 && whole_steps,
          b.lines != nullptr && !b.k_major && Engine::depth_step == 1,
          b.k_major,
          b.panels != nullptr,
          b.lines != nullptr ? b.line_stride * index_t{sizeof(*b.lines)} : 0};
}

/// A block of tiles whose shared slabs fit in memory together.
struct cpu_round {
  index_t problem, i, j;
  index_t problems, down, across;
};

template <class Tiling, class F>
void for_each_round(const cpu_plan& plan, const Tiling& tiles, F f) {
  for (index_t problem = 0; problem < tiles.schedule.problems; problem += plan.round_problems) {
    for (index_t i = 0; i < tiles.down; i += plan.round_down) {
      for (index_t j = 0; j < tiles.across; j += plan.round_across) {
        f(cpu_round{problem, i, j, min(plan.round_problems, tiles.schedule.problems - problem),
                    min(plan.round_down, tiles.down - i),
                    min(plan.round_across, tiles.across - j)});
      }
    }
  }
}

/// Each product as one tile of one stage, with its buffers on the stack. Returns false, having done
/// nothing, for work that is large enough to repay a plan.
template <class Engine, class Schedule, class Body>
TENON_HOST_INLINE bool run_unplanned(const queue& q, const Schedule& schedule,
                                     const cpu_operands<Engine>& operands, const Body& body) {
  constexpr index_t longest_side = 96;
  const auto [m, n, k] = schedule.shape(0);
  if (max(max(schedule.m, schedule.n), schedule.k) > longest_side || k == 0 ||
      schedule.problems != 1 || m * n * k > work_per_thread || schedule.splits > 1 || m == 0 ||
      n == 0 || verbose() || !device_of(q).runs_kernels())
    return false;
  const cpu_work work = describe_work(schedule, operands);
  cpu_plan plan{static_cast<int>(round_up(m, Engine::row_step)),
                static_cast<int>(round_up(n, Engine::cols)),
                static_cast<int>(round_up(k, Engine::depth_step)),
                /*splits=*/1,
                /*threads=*/1,
                work.a_readable,
                work.b_readable || work.b_prepacked};
  cpu_workspace<Engine> workspace(plan, k);
  alignas(64) std::byte memory[48 << 10];
  if (workspace.bytes() > sizeof memory) return false;
  workspace.reset(memory);

  [[maybe_unused]] const typename Engine::scope ready{};
  const tile_job job{{0, 0, 0, static_cast<int>(m), static_cast<int>(n)}, 0, 0, 0, k};
  const split_sums<typename Engine::sum> no_splits;
  cpu_group<typename Engine::sum, work_item, true> group(job, no_splits, workspace.sums(0),
                                                         workspace.sums_stride);
  cpu_stages stages(plan, workspace, schedule, job, operands, workspace.for_a(0, 0),
                    workspace.for_b(0, 0));
  body(group, job.tile, stages);
  return true;
}

template <class Engine, class Schedule, class Body>
TENON_NO_INLINE void run_planned(const queue& q, matrix_type type, const Schedule& schedule,
                                 const cpu_operands<Engine>& operands, const Body& body) {
  using sum = typename Engine::sum;
  const cpu_plan plan = plan_for_cpu(q.info(), schedule, describe_work(schedule, operands));
  const tiling<Schedule> tiles(schedule, plan.rows, plan.cols, plan.depth, plan.splits);
  report_pipeline(Engine::name, q, type, tiles);

  cpu_workspace<Engine> workspace(plan, schedule.k);
  scratch split_memory(q);
  const split_sums<sum> splits(q, split_memory, tiles, 1, plan.rows * plan.cols);
  scratch memory(q);
  std::byte* const bytes = memory.allocate<std::byte>(workspace.bytes());
  if (!device_of(q).runs_kernels()) return;

  for_each_round(plan, tiles, [&](const cpu_round& round) {
    workspace.reset(bytes);
    work_counter work(round.problems * round.down * round.across * tiles.splits, plan.threads);
    run_on_threads(plan.threads, [&](int thread) {
      [[maybe_unused]] const typename Engine::scope ready{};
      work.drain([&](index_t number) {
        const index_t i = take_digit(number, round.down);
        const index_t j = take_digit(number, round.across);
        const auto part = static_cast<int>(take_digit(number, tiles.splits));
        const tile_job job = tiles.job(round.problem + number, round.i + i, round.j + j, part);
        if (job.empty()) return;
        cpu_group<sum, work_item, true> group(job, splits, workspace.sums(thread),
                                              workspace.sums_stride);
        cpu_stages stages(plan, workspace, schedule, job, operands,
                          workspace.for_a(thread, number * round.down + i),
                          workspace.for_b(thread, number * round.across + j));
        body(group, job.tile, stages);
      });
    });
  });
}

template <class A, class B, class Amx = amx_instructions, class Schedule, class OperandA,
          class OperandB, class Body>
TENON_HOST_INLINE void run_cpu_pipeline(const queue& q, const Schedule& schedule, const OperandA& a,
                                        const OperandB& b, const Body& body) {
  with_engine<A, B, Amx>([&](auto tag) {
    using engine = typename decltype(tag)::type;
    const cpu_operands<engine> operands{source_of<A>(a, pack_a<engine, A, OperandA>),
                                        source_of<B>(b, pack_b<engine, B, OperandB>)};
    if (!run_unplanned(q, schedule, operands, body))
      run_planned(q, matrix_type_of<A>, schedule, operands, body);
  });
}

}  // namespace TENON_TARGET
}  // namespace tenon::detail
#endif
