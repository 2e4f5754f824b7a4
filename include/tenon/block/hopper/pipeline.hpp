// The Hopper pipeline: a persistent grid in which one warpgroup loads and two multiply.
#pragma once

#include <type_traits>

#include "tenon/block/hopper/consumer.hpp"
#include "tenon/block/hopper/operands.hpp"
#include "tenon/block/hopper/plan.hpp"
#include "tenon/block/hopper/producer.hpp"
#include "tenon/block/plan.hpp"

#ifdef TENON_CUDA_COMPILER
namespace tenon::detail {
inline namespace TENON_TARGET {

#ifdef TENON_HOPPER_PASS
template <class... Parts>
TENON_INLINE void run(const hopper_arguments<Parts...>& arguments) {
  using config = typename hopper_arguments<Parts...>::config;
  using ring = ring_position<config>;
  const work_item item;
  if (threadIdx.x == 0) {
    arguments.a.engine.prefetch();
    arguments.b.engine.prefetch();
    arguments.result.prefetch();
    for (int slot = 0; slot < config::stages; ++slot) {
      hopper::barrier_init(ring::full(slot), arrivals_when_full(arguments));
      hopper::barrier_init(ring::empty(slot), config::consumer_warps * arguments.cluster_size);
    }
    hopper::barrier_init_fence();
  }
  hopper::cluster_barrier();
  hopper::wait_for_earlier_kernel();
  work_item::let_next_kernel_start();

  // The closing barrier keeps a work-group alive while its partner may still signal it.
  if (item.sub_group_index() >= config::consumer_warps) {
    hopper::release_registers<56>();
    const bool leads = item.sub_group_index() == config::consumer_warps;
    if (leads || arguments.threads_copy())
      producer<hopper_arguments<Parts...>>(arguments, leads).run();
    hopper::cluster_barrier();
  } else {
    hopper::claim_registers<224>();
    consume(arguments, item);
    hopper::cluster_barrier();
  }
}
#endif

template <class A, class B, int Cols, class Schedule, class OperandA, class OperandB, class Body>
void launch_hopper_tiles(const queue& q, const Schedule& schedule, const hopper_plan& plan,
                         const OperandA& a, const OperandB& b, const Body& body) {
  using config = hopper_config<A, B, Cols>;
  const int size = plan.cluster_size;
  tiling<Schedule> tiles(schedule, config::rows * size, Cols, config::depth, plan.splits);
  scratch_table<index_t> first_tiles(q);
  tiles.leave_out_empty_tiles(first_tiles);
  if (tiles.tile_count == 0) return;
  report_pipeline(config::on_wgmma ? "hopper wgmma" : "hopper", q, real_type<A>(a.is_second),
                  tiles);
  scratch memory(q);
  const split_sums<typename config::sum> splits(q, memory, tiles, config::consumer_warps * size,
                                                tiles.tile_rows * Cols);
  matrix_mapper results(q);
  scratch_table<unsigned> counter(q);
  const bool takes_jobs = tiles.first_tiles != nullptr && size == 1 && !a.by_threads() &&
                          !b.by_threads() && tiles.job_count() <= highest_value<unsigned>;
  unsigned* const jobs_taken =
      takes_jobs ? counter.make(1, [](index_t /*i*/) { return 0U; }) : nullptr;
  const auto clusters =
      static_cast<int>(min<index_t>(tiles.job_count(), q.info().compute_units / size));
  launch_on_hopper(q, clusters * size, size, config::local_bytes,
                   hopper_arguments<config, Schedule, OperandA, OperandB, Body>{
                       a, b, map_result<typename config::sum>(results, schedule, body), tiles, size,
                       jobs_taken, splits, body});
}

/// Returns false, having done nothing, if the device, the build, the sizes or the operands' form
/// rule this pipeline out.
template <class A, class B, class Schedule, class OperandA, class OperandB, class Body>
bool run_hopper_pipeline(const queue& q, const Schedule& schedule, const OperandA& a,
                         const OperandB& b, const Body& body) {
  using left = operand_preparer<A, true, Schedule, OperandA>;
  using right = operand_preparer<B, false, Schedule, OperandB>;
  // Wider sums of these types would leave too few registers for the rest.
  using widest = hopper_config<A, B, is_one_of<A, float, double> ? 128 : 256>;
  if (!suits_hopper(q.info(), schedule) || !left::can_prepare(a) || !right::can_prepare(b))
    return false;
  const device_scope scope(q.info().ordinal);
  if (!can_launch_on_hopper<
          hopper_arguments<widest, Schedule, typename left::ready, typename right::ready, Body>>())
    return false;

  const hopper_plan plan = plan_for_hopper(
      schedule, matrix_type_of<first_of<A>>, widest::cols,
      !right::always_copied && schedule.shapes_on_host == nullptr, q.info().compute_units);
  left for_a(q, widest::rows);
  right for_b(q, plan.cols / plan.cluster_size);
  const auto ready_a = for_a.prepare(schedule, a);
  const auto ready_b = for_b.prepare(schedule, b);
  if (plan.cols == widest::cols) {
    launch_hopper_tiles<A, B, widest::cols>(q, schedule, plan, ready_a, ready_b, body);
  } else if (plan.cols == 128) {
    launch_hopper_tiles<A, B, 128>(q, schedule, plan, ready_a, ready_b, body);
  } else {
    launch_hopper_tiles<A, B, 64>(q, schedule, plan, ready_a, ready_b, body);
  }
  return true;
}

}  // namespace TENON_TARGET
}  // namespace tenon::detail
#endif
