// The Hopper pipeline: a persistent grid in which one warpgroup loads and two multiply.
#pragma once

#include <type_traits>

#include "tenon/block/hopper/consumer.hpp"
#include "tenon/block/hopper/plan.hpp"
#include "tenon/block/hopper/producer.hpp"
#include "tenon/block/plan.hpp"
#include "tenon/block/repack.hpp"

#ifdef TENON_CUDA_COMPILER
namespace tenon::detail {
inline namespace TENON_TARGET {

#ifdef TENON_HOPPER_PASS
template <class... Parts>
TENON_INLINE void run(const hopper_arguments<Parts...>& arguments) {
  using arguments_type = hopper_arguments<Parts...>;
  using config = typename arguments_type::config;
  using ring = ring_position<config>;
  const work_item item;
  if (threadIdx.x == 0) {
    if constexpr (arguments_type::maps_a) hopper::prefetch_map(arguments.a.map);
    if constexpr (arguments_type::maps_b) hopper::prefetch_map(arguments.b.map);
    for (int slot = 0; slot < config::stages; ++slot) {
      hopper::barrier_init(ring::full(slot), arrivals_when_full<arguments_type>);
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

template <class A, class B>
inline constexpr bool has_hopper_pipeline = std::is_same_v<A, B> && is_one_of<A, half, bfloat16>;

/// Whether the copy engine serves an operand, if need be after a repacking pass. Other operands are
/// copied by threads: gathered ones, and those of problems that end before the array does.
template <class Schedule, class Operand, class Lines = typename Operand::lines_type>
inline constexpr bool is_mapped =
    is_uniform<Schedule> &&
    (is_dense<Lines> || !has_address<decltype(problem_of(std::declval<Lines>(), 0))>);

template <class Schedule, class Operand>
using hopper_operand = std::conditional_t<is_mapped<Schedule, Operand>, mapped_operand, Operand>;

/// `count` is M for A, and N for B.
template <class Schedule, class Operand>
hopper_operand<Schedule, Operand> prepare_operand(const queue& q, scratch& memory,
                                                  const Schedule& schedule, const Operand& from,
                                                  index_t count) {
  if constexpr (!is_mapped<Schedule, Operand>) {
    return from;
  } else {
    using Lines = typename Operand::lines_type;
    constexpr int size = sizeof(typename Operand::value_type);
    const index_t lines = from.k_major ? count : schedule.k;
    const index_t length = from.k_major ? schedule.k : count;
    index_t problems = is_detected<of_problem_call, Lines> ? schedule.problems : 1;
    const auto shape_of = [&](const auto& dense) {
      return tensor_shape{
          dense.first.data,         size, length, lines, problems, dense.first.row_stride * size,
          dense.batch_stride * size};
    };
    const auto mapped = [&](const auto& dense) {
      return mapped_operand{make_tensor_map(shape_of(dense), block_lines), from.k_major,
                            problems > 1};
    };
    if constexpr (is_dense<Lines>) {
      if (from.lines.batch_stride == 0) problems = 1;
      if ((from.lines.step() == 1 || length == 1) && shape_of(from.lines).suits_copy_engine())
        return mapped(from.lines);
    }
    return mapped(repack<gpu_launcher>(q, memory, from.lines, lines, length, problems));
  }
}

template <class A, class B, int Cols, class Schedule, class OperandA, class OperandB, class Body>
void launch_hopper_tiles(const queue& q, const Schedule& schedule, const hopper_plan& plan,
                         const OperandA& a, const OperandB& b, const Body& body) {
  using config = hopper_config<A, B, Cols>;
  const int size = plan.cluster_size;
  const tiling<Schedule> tiles(schedule, config::rows * size, Cols, config::depth, plan.splits);
  report_pipeline("hopper wgmma", q, matrix_type_of<A>, tiles);
  scratch memory(q);
  const split_sums<typename config::sum> splits(q, memory, tiles, config::consumer_warps * size,
                                                tiles.tile_rows * Cols);
  const auto clusters =
      static_cast<int>(min<index_t>(tiles.job_count(), q.info().compute_units / size));
  launch_on_hopper(q, clusters * size, size, config::local_bytes,
                   hopper_arguments<config, Schedule, OperandA, OperandB, Body>{a, b, tiles, size,
                                                                                splits, body});
}

/// Returns false, having done nothing, if the device, the build or the sizes rule this pipeline
/// out.
template <class A, class B, class Schedule, class OperandA, class OperandB, class Body>
bool run_hopper_pipeline(const queue& q, const Schedule& schedule, const OperandA& a,
                         const OperandB& b, const Body& body) {
  using left = hopper_operand<Schedule, OperandA>;
  using right = hopper_operand<Schedule, OperandB>;
  using widest = hopper_config<A, B, 256>;
  // The copy engine's coordinates have 32 bits, and it cannot describe an empty array.
  constexpr index_t limit = (index_t{1} << 31) - 512;
  if (schedule.k == 0 ||
      max(max(schedule.m, schedule.n), max(schedule.k, schedule.problems)) > limit)
    return false;
  const device_scope scope(q.info().ordinal);
  if (!can_launch_on_hopper<hopper_arguments<widest, Schedule, left, right, Body>>(q.info()))
    return false;

  scratch copy_of_a(q);
  scratch copy_of_b(q);
  const left ready_a = prepare_operand(q, copy_of_a, schedule, a, schedule.m);
  const right ready_b = prepare_operand(q, copy_of_b, schedule, b, schedule.n);
  const hopper_plan plan = plan_for_hopper(schedule, widest::depth, widest::cols,
                                           is_mapped<Schedule, OperandB>, q.info().compute_units);
  if (plan.cols == 256) {
    launch_hopper_tiles<A, B, 256>(q, schedule, plan, ready_a, ready_b, body);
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
