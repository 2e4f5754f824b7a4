// The Hopper pipeline: a persistent grid in which one warpgroup loads and two multiply.
#pragma once

#include <type_traits>

#include "tenon/pipeline/common/plan.hpp"
#include "tenon/pipeline/hopper/consumer.hpp"
#include "tenon/pipeline/hopper/operands.hpp"
#include "tenon/pipeline/hopper/plan.hpp"
#include "tenon/pipeline/hopper/producer.hpp"

#ifdef TENON_CUDA_COMPILER
TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

#ifdef TENON_HOPPER_PASS
template <class... Parts>
TENON_INLINE void run(const hopper_arguments<Parts...>& arguments) {
  using config = typename hopper_arguments<Parts...>::config;
  constexpr int loader_registers = hopper_arguments<Parts...>::loader_registers;
  using ring = ring_position<config>;
  const work_item item;
  const int warp = item.sub_group_index();
  // The closing barrier keeps a work-group alive while its partner may still signal it.
  if (warp >= config::consumer_warps) {
    if constexpr (!config::has_registers_to_spare) hopper::release_registers<loader_registers>();
    const int own = warp - config::consumer_warps;
    if (arguments.order.count() == 0) {
      producer<hopper_arguments<Parts...>, loading::general>(arguments, own).run();
    } else if (arguments.threads_copy()) {
      if constexpr (config::cols == unaligned_tile_side)
        producer<hopper_arguments<Parts...>, loading::by_words>(arguments, own).run();
    } else {
      producer<hopper_arguments<Parts...>, loading::by_engine>(arguments, own).run();
    }
    if (arguments.cluster_size() == 2) hopper::cluster_barrier();
  } else {
    if (warp == 0 && item.lane() < config::stages) {
      hopper::barrier_init(ring::full(item.lane()), arrivals_when_full(arguments));
      hopper::barrier_init(ring::empty(item.lane()),
                           config::consumer_warps * arguments.cluster_size());
      hopper::barrier_init_fence();
    } else if (warp == 1 && item.lane() == 0) {
      arguments.a.engine.prefetch();
      arguments.b.engine.prefetch();
      arguments.result.prefetch();
    }
    meet_cluster(arguments);
    if constexpr (!config::has_registers_to_spare)
      hopper::claim_registers<(504 - loader_registers) / 2>();
    hopper::wait_for_earlier_kernel();
    work_item::let_next_kernel_start();
    consume(arguments, item);
    if (arguments.cluster_size() == 2) hopper::cluster_barrier();
  }
}
#endif

template <class A, class B, int Rows, int Cols, class Schedule, class OperandA, class OperandB,
          class Body>
void launch_hopper_tiles(const queue& q, const Schedule& schedule, const hopper_plan& plan,
                         const OperandA& a, const OperandB& b, const Body& body) {
  using config = hopper_config<A, B, Rows, Cols>;
  const int size = plan.cluster_size();
  tiling<Schedule> tiles(schedule, plan.cluster_rows(), plan.cluster_cols(), config::depth,
                         plan.splits);
  scratch_table<index_t> first_tiles(q);
  tiles.leave_out_empty_tiles(first_tiles);
  if (tiles.tile_count == 0) return;
  report_pipeline(config::on_wgmma ? "hopper wgmma" : "hopper", q, real_type<A>(a.is_second),
                  tiles);
  scratch memory(q);
  split_k<typename config::sum> splits(q, memory, tiles, config::consumer_warps * size,
                                       size * Rows * Cols);
  splits.side_by_side = tiles.job_count() * size <= q.info().compute_units;
  tensor_maps results(q);
  scratch_table<unsigned> counter(q);
  const bool takes_jobs = tiles.first_tiles != nullptr && size == 1 && !a.by_threads() &&
                          !b.by_threads() && tiles.job_count() <= highest_value<unsigned>;
  unsigned* const jobs_taken =
      takes_jobs ? counter.make(1, [](index_t /*i*/) { return 0U; }) : nullptr;
  const auto clusters =
      static_cast<int>(min<index_t>(tiles.job_count(), q.info().compute_units / size));
  hopper_arguments<config, Schedule, OperandA, OperandB, Body> arguments{
      a,      b,   map_result<typename config::sum>(results, schedule, body), tiles, {}, jobs_taken,
      splits, body};
  const double b_bytes = static_cast<double>(schedule.k * schedule.n) * sizeof(stored_type<B>);
  arguments.b.passes_once = tiles.down == 1 && has_one_shape(schedule) &&
                            b_bytes > static_cast<double>(q.info().l2_cache_bytes) / 2;
  if (plan.loads_unaligned || (has_one_shape(schedule) && !arguments.threads_copy() &&
                               tiles.job_count() < most_ordered_jobs))
    arguments.order = {tiles, arguments.band()};
  launch_on_hopper(q, clusters * size, size, config::local_bytes, arguments);
}

/// Returns false, having done nothing, if the device, the build, the sizes or the operands' form
/// rule this pipeline out.
template <class A, class B, class Schedule, class OperandA, class OperandB, class Body>
bool run_hopper_pipeline(const queue& q, const Schedule& schedule, const OperandA& a,
                         const OperandB& b, const Body& body) {
  using left = operand_preparer<A, true, Schedule, OperandA>;
  using right = operand_preparer<B, false, Schedule, OperandB>;
  using square = hopper_config<A, B, 128, 128>;
  if (!suits_hopper(q.info(), schedule) ||
      !compiler_has_wgmma(real_type<A>(a.is_second), real_type<B>(b.is_second)) ||
      !left::can_prepare(a) || !right::can_prepare(b))
    return false;
  const device_scope scope(q.info().ordinal);
  if (!can_launch_on_hopper<
          hopper_arguments<square, Schedule, typename left::ready, typename right::ready, Body>>(
          q.info()))
    return false;

  const hopper_plan plan =
      plan_for_hopper(schedule, matrix_type_of<first_of<A>>, left::describe(schedule, a),
                      right::describe(schedule, b), q.info());
  left for_a(q);
  right for_b(q);
  const auto ready_a =
      for_a.prepare(schedule, a, plan.rows, plan.multicasts_a, plan.loads_unaligned);
  const auto ready_b =
      for_b.prepare(schedule, b, plan.cols, plan.multicasts_b, plan.loads_unaligned);
  for_a.make_copies(for_b);
  if (plan.cols == 64) {
    launch_hopper_tiles<A, B, 128, 64>(q, schedule, plan, ready_a, ready_b, body);
  } else if (plan.cols == 128) {
    launch_hopper_tiles<A, B, 128, 128>(q, schedule, plan, ready_a, ready_b, body);
  } else if constexpr (hopper_widest(matrix_type_of<first_of<A>>) == 256) {
    constexpr int rows = square::on_wgmma ? 128 : hopper_thin_rows;
    launch_hopper_tiles<A, B, rows, 256>(q, schedule, plan, ready_a, ready_b, body);
  }
  return true;
}

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
#endif
