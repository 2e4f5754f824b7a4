// The CPU pipeline: threads take tiles, and a stage is a pair of packed slabs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "tenon/backend/target.hpp"

#ifdef TENON_CPU_PASS
#include "tenon/backend/cpu/threads.hpp"
#include "tenon/backend/cpu/work_item.hpp"
#include "tenon/pipeline/common/plan.hpp"
#include "tenon/pipeline/cpu/accumulator.hpp"
#include "tenon/pipeline/cpu/stages.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

template <class Microkernel, class Schedule>
TENON_HOST_INLINE cpu_work describe_work(const Schedule& schedule,
                                         const cpu_operands<Microkernel>& operands) {
  const auto& [a, b] = operands;
  const bool whole_strips = Microkernel::row_step == 1 ||
                            (has_one_shape(schedule) && schedule.m % Microkernel::row_step == 0);
  const bool whole_steps = Microkernel::depth_step == 1 ||
                           (has_one_shape(schedule) && schedule.k % Microkernel::depth_step == 0);
  return {Microkernel::rows,
          Microkernel::cols,
          Microkernel::row_step,
          Microkernel::col_step,
          Microkernel::depth_step,
          Microkernel::products_per_cycle,
          sizeof(typename Microkernel::left),
          sizeof(typename Microkernel::sum),
          a.lines != nullptr && a.k_major && whole_strips && whole_steps,
          b.lines != nullptr && !b.k_major && Microkernel::depth_step == 1,
          b.k_major,
          b.panels != nullptr,
          b.lines != nullptr ? b.line_stride * index_t{sizeof(*b.lines)} : 0,
          Microkernel::reads_along_k && b.lines != nullptr && b.k_major && whole_steps,
          Microkernel::reads_any_a && a.lines != nullptr && !a.k_major
              ? a.line_stride * index_t{sizeof(*a.lines)}
              : 0,
          Microkernel::reads_exactly,
          is_aligned(b.lines, 64) && (b.line_stride | b.batch_stride) * sizeof(*b.lines) % 64 == 0};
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

/// Each product as one tile of one stage. Returns false, having done nothing, for work that is
/// large enough to repay a plan.
template <class Microkernel, class Schedule, class Body>
TENON_HOST_INLINE bool run_unplanned(const queue& q, const Schedule& schedule,
                                     const cpu_operands<Microkernel>& operands, const Body& body) {
  constexpr index_t longest_side = 96;
  constexpr index_t most_products = 300'000;
  const auto [m, n, k] = schedule.shape(0);
  if (max(max(schedule.m, schedule.n), schedule.k) > longest_side || k == 0 ||
      schedule.problems != 1 || m * n * k > most_products || schedule.splits > 1 || m == 0 ||
      n == 0 || verbose() || !device_of(q).runs_kernels())
    return false;
  const cpu_work work = describe_work(schedule, operands);
  cpu_plan plan{static_cast<int>(round_up(m, Microkernel::row_step)),
                static_cast<int>(round_up(n, Microkernel::cols)),
                static_cast<int>(round_up(k, Microkernel::depth_step)),
                /*splits=*/1,
                /*threads=*/1,
                work.a_readable || work.a_col_stride_bytes != 0,
                work.b_readable || work.b_prepacked};
  cpu_workspace<Microkernel> workspace(plan, k);
  // Only the smallest products notice the time that scratch memory takes, and a thread may have as
  // little as 64 KiB of stack.
  alignas(64) std::byte on_stack[10 << 10];
  scratch memory(q);
  if (workspace.bytes() <= sizeof on_stack) {
    workspace.reset(on_stack);
  } else if (workspace.bytes() <= 48 << 10 && device_of(q).phase() == plan_phase::none) {
    workspace.reset(memory.allocate<std::byte>(workspace.bytes()));
  } else {
    return false;
  }

  [[maybe_unused]] const typename Microkernel::scope ready{};
  const tile_job job{{0, 0, 0, static_cast<int>(m), static_cast<int>(n)}, 0, 0, 0, k};
  const split_k<typename Microkernel::sum> no_splits;
  cpu_group<typename Microkernel::sum, work_item, true> group(job, no_splits, workspace.sums(0),
                                                              workspace.sums_stride);
  cpu_stages stages(plan, workspace, schedule, job, operands, workspace.for_a(0, 0),
                    workspace.for_b(0, 0));
  body(group, job.tile, stages);
  return true;
}

template <class Microkernel, class Schedule, class Body>
TENON_NO_INLINE void run_planned(const queue& q, matrix_type type, const Schedule& schedule,
                                 const cpu_operands<Microkernel>& operands, const Body& body) {
  using sum = typename Microkernel::sum;
  const cpu_plan plan = plan_for_cpu(q.info(), schedule, describe_work(schedule, operands));
  const tiling<Schedule> tiles(schedule, plan.rows, plan.cols, plan.depth, plan.splits);
  report_pipeline(Microkernel::name, q, type, tiles);

  cpu_workspace<Microkernel> workspace(plan, schedule.k);
  // One block for both, since a thread keeps only one for its next call.
  const int tile_size = plan.rows * plan.cols;
  scratch memory(q);
  auto* const bytes =
      memory.allocate<std::byte>(workspace.bytes() + split_k<sum>::bytes_for(tiles, 1, tile_size));
  const split_k<sum> splits(q, bytes + workspace.bytes(), tiles, 1, tile_size);
  if (!device_of(q).runs_kernels()) return;

  for_each_round(plan, tiles, [&](const cpu_round& round) {
    workspace.reset(bytes);
    work_counter work(round.problems * round.down * round.across * tiles.splits, plan.threads);
    run_on_threads(plan.threads, [&](int thread) {
      [[maybe_unused]] const typename Microkernel::scope ready{};
      work.drain(thread, [&](index_t number) {
        const index_t i = divmod(number, round.down);
        const index_t j = divmod(number, round.across);
        const auto part = static_cast<int>(divmod(number, tiles.splits));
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
  with_microkernel<A, B, Amx>(
      is_prepacked(b) ? nullptr : &schedule, [&](auto tag) TENON_INLINE_LAMBDA {
        using engine = typename decltype(tag)::type;
        const cpu_operands<engine> operands{source_of<A>(a, pack_a<engine, A, OperandA>),
                                            source_of<B>(b, pack_b<engine, B, OperandB>)};
        if (!run_unplanned(q, schedule, operands, body))
          run_planned(q, matrix_type_of<A>, schedule, operands, body);
      });
}

struct cpu_route {
  template <class A, class B, class... Arguments>
  TENON_HOST_INLINE static void run(const queue& q, const Arguments&... arguments) {
    run_cpu_pipeline<A, B>(q, arguments...);
  }
};

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
#endif
