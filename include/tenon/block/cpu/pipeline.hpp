// The CPU pipeline: threads take tiles, and a stage is a pair of packed slabs.
#pragma once

#include <cstddef>
#include <type_traits>

#include "tenon/backend/target.hpp"

#ifndef TENON_GPU_PASS
#include "tenon/backend/cpu/threads.hpp"
#include "tenon/block/cpu/accumulator.hpp"
#include "tenon/block/cpu/packing.hpp"
#include "tenon/block/cpu/workspace.hpp"
#include "tenon/block/plan.hpp"

namespace tenon::detail {
inline namespace TENON_TARGET {

template <class Engine, class Schedule, class OperandA, class OperandB>
class cpu_stages : public stage_range<cpu_stages<Engine, Schedule, OperandA, OperandB>> {
  using left = typename Engine::left;
  using right = typename Engine::right;

 public:
  cpu_stages(const cpu_plan& plan, const cpu_workspace<Engine>& workspace, const Schedule& schedule,
             const tile_job& job, const OperandA& a, slab_supply for_a, const OperandB& b,
             slab_supply for_b)
      : plan_(plan),
        workspace_(workspace),
        job_(job),
        cursor_(schedule, job, plan.depth),
        a_(a),
        b_(b),
        for_a_(for_a),
        for_b_(for_b) {}

  bool done() const { return cursor_.done(); }
  void advance() { cursor_.advance(); }
  stage<row_slab<left>, panel_slab<right>> current() const { return {rows(), panels()}; }

 private:
  static int steps_in(int depth) { return round_up(depth, Engine::depth_step) / per_word<left>; }

  row_slab<left> rows() const {
    const block_tile& tile = job_.tile;
    const int steps = steps_in(cursor_.depth());
    if constexpr (is_dense<typename OperandA::lines_type> &&
                  std::is_same_v<typename OperandA::value_type, left>) {
      if (plan_.a_in_place)
        return {a_.lines.address(tile.row, cursor_.k()), a_.lines.first.row_stride, steps};
    }
    const auto pack = [&](left* to, index_t k, int depth) {
      pack_rows(to, workspace_.row_stride, a_, bounds_of(a_.k_major, tile.row, tile.rows, k, depth),
                steps_in(depth));
    };
    return {supply<left>(for_a_, pack), workspace_.row_stride, steps};
  }

  panel_slab<right> panels() const {
    const block_tile& tile = job_.tile;
    if constexpr (is_dense<typename OperandB::lines_type> &&
                  std::is_same_v<typename OperandB::value_type, right>) {
      if (plan_.b_in_place && tile.cols % Engine::col_step == 0) {
        return {b_.lines.address(cursor_.k(), tile.col), b_.lines.first.row_stride, Engine::cols};
      }
    }
    const auto pack = [&](right* to, index_t k, int depth) {
      pack_panels<Engine::cols, Engine::col_step>(
          to, workspace_.panel_stride, b_, bounds_of(b_.k_major, tile.col, tile.cols, k, depth),
          steps_in(depth));
    };
    return {supply<right>(for_b_, pack), Engine::cols * per_word<right>, workspace_.panel_stride};
  }

  template <class T, class Pack>
  const T* supply(const slab_supply& from, const Pack& pack) const {
    if (from.store == nullptr) {
      pack(reinterpret_cast<T*>(from.own), cursor_.k(), cursor_.depth());
      return reinterpret_cast<const T*>(from.own);
    }
    const index_t depth = plan_.depth;
    return reinterpret_cast<const T*>(
        from.store->get(from.strip, cursor_.k() / depth, ceil_div(job_.k_end, depth),
                        [&](std::byte* to, index_t step) {
                          pack(reinterpret_cast<T*>(to), step * depth,
                               static_cast<int>(min(depth, job_.k_end - step * depth)));
                        }));
  }

  const cpu_plan& plan_;
  const cpu_workspace<Engine>& workspace_;
  const tile_job& job_;
  stage_cursor<Schedule> cursor_;
  OperandA a_;
  OperandB b_;
  slab_supply for_a_, for_b_;
};

template <class Engine, class Schedule, class OperandA, class OperandB>
cpu_work describe_work(const Schedule& schedule, const OperandA& a, const OperandB& b) {
  cpu_work work{Engine::rows,
                Engine::cols,
                Engine::depth_step,
                sizeof(typename Engine::left),
                sizeof(typename Engine::sum),
                false,
                false,
                b.k_major};
  if constexpr (is_dense<typename OperandA::lines_type> && Engine::row_step == 1) {
    work.a_readable =
        std::is_same_v<typename OperandA::value_type, typename Engine::left> && a.k_major &&
        a.lines.step() == 1 &&
        (Engine::depth_step == 1 || (is_uniform<Schedule> && schedule.k % Engine::depth_step == 0));
  }
  if constexpr (is_dense<typename OperandB::lines_type> && Engine::depth_step == 1) {
    work.b_readable = std::is_same_v<typename OperandB::value_type, typename Engine::right> &&
                      !b.k_major && b.lines.step() == 1;
  }
  return work;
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

template <class Engine, class Schedule, class OperandA, class OperandB, class Body>
void run_engine(const queue& q, matrix_type type, const Schedule& schedule, const OperandA& a,
                const OperandB& b, const Body& body) {
  using sum = typename Engine::sum;
  const cpu_plan plan = plan_for_cpu(q.info(), schedule, describe_work<Engine>(schedule, a, b));
  const tiling<Schedule> tiles(schedule, plan.rows, plan.cols, plan.depth, plan.splits);
  report_pipeline(Engine::name, q, type, tiles);

  cpu_workspace<Engine> workspace(plan, schedule.k);
  scratch split_memory(q);
  const split_sums<sum> splits(q, split_memory, tiles, 1, plan.rows * plan.cols);
  scratch memory(q);
  std::byte* const bytes = memory.allocate<std::byte>(workspace.bytes());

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
        cpu_group<Engine> group(job, splits, workspace.sums(thread), workspace.sums_stride);
        cpu_stages stages(
            plan, workspace, schedule, job,  //
            a.of_problem(job.tile.problem), workspace.for_a(thread, number * round.down + i),
            b.of_problem(job.tile.problem), workspace.for_b(thread, number * round.across + j));
        body(group, job.tile, stages);
      });
    });
  });
}

/// Amx is void, the AMX instructions, or a host model of them.
template <class A, class B, class Amx = amx_instructions, class Schedule, class OperandA,
          class OperandB, class Body>
void run_cpu_pipeline(const queue& q, const Schedule& schedule, const OperandA& a,
                      const OperandB& b, const Body& body) {
  if constexpr (!std::is_void_v<Amx> && is_one_of<A, bfloat16, std::int8_t, std::uint8_t>) {
    if (Amx::usable())
      return run_engine<amx_engine<Amx, A, B>>(q, matrix_type_of<A>, schedule, a, b, body);
  }
  run_engine<vector_engine<A, B>>(q, matrix_type_of<A>, schedule, a, b, body);
}

}  // namespace TENON_TARGET
}  // namespace tenon::detail
#endif
