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
    if (arguments.a.has_one_map()) hopper::prefetch_map(arguments.a.map);
    if (arguments.b.has_one_map()) hopper::prefetch_map(arguments.b.map);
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
    produce(arguments);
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
  const auto clusters =
      static_cast<int>(min<index_t>(tiles.job_count(), q.info().compute_units / size));
  launch_on_hopper(q, clusters * size, size, config::local_bytes,
                   hopper_arguments<config, Schedule, OperandA, OperandB, Body>{a, b, tiles, size,
                                                                                splits, body});
}

/// Returns false, having done nothing, if the device, the build, the sizes or the operands' form
/// rule this pipeline out.
template <class A, class B, class Schedule, class OperandA, class OperandB, class Body>
bool run_hopper_pipeline(const queue& q, const Schedule& schedule, const OperandA& a,
                         const OperandB& b, const Body& body) {
  using left = operand_preparer<A, true, Schedule, OperandA>;
  using right = operand_preparer<B, false, Schedule, OperandB>;
  using widest = hopper_config<A, B, is_one_of<A, float, double> ? 128 : 256>;
  if (!suits_hopper(q.info(), schedule) || !left::can_prepare(a) || !right::can_prepare(b))
    return false;
  const device_scope scope(q.info().ordinal);
  if (!can_launch_on_hopper<
          hopper_arguments<widest, Schedule, typename left::ready, typename right::ready, Body>>())
    return false;

  left for_a(q);
  right for_b(q);
  const auto ready_a = for_a.prepare(schedule, a);
  const auto ready_b = for_b.prepare(schedule, b);
  const hopper_plan plan = plan_for_hopper(schedule, matrix_type_of<first_of<A>>, widest::cols,
                                           !ready_b.by_threads(), q.info().compute_units);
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
