// The Hopper pipeline: a persistent grid in which one warpgroup loads and two multiply.
#pragma once

#include <type_traits>

#include "tenon/pipeline/common/plan.hpp"
#include "tenon/pipeline/hopper/consumer.hpp"
#include "tenon/pipeline/hopper/operands.hpp"
#include "tenon/pipeline/hopper/producer.hpp"

#ifdef TENON_CUDA_COMPILER
TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

#ifdef TENON_HOPPER_PASS
template <class... Parts>
TENON_INLINE void run(const hopper_arguments<Parts...>& arguments) {
  using Arguments = hopper_arguments<Parts...>;
  using config = typename Arguments::config;
  using ring = ring_position<config>;
  const work_item item;
  const int warp = item.sub_group_index();
  if (warp >= config::consumer_warps) {
    if constexpr (!config::has_registers_to_spare)
      hopper::release_registers<Arguments::loader_registers>();
    produce(arguments, warp - config::consumer_warps);
  } else {
    if (warp == 0 && item.lane() < config::most_slots + config::resident_buffers) {
      hopper::barrier_init(ring::full(item.lane()), arrivals_when_full(arguments));
      hopper::barrier_init(ring::empty(item.lane()),
                           config::warps_per_tile * arguments.cluster_size());
      hopper::barrier_init_fence();
    } else if (warp == 1 && item.lane() == 0) {
      for_each_map(arguments, [](const tma_matrix& maps) { maps.prefetch(); });
    }
    meet_cluster(arguments);
    if constexpr (!config::has_registers_to_spare)
      hopper::claim_registers<(504 - Arguments::loader_registers) / 2>();
    hopper::wait_for_earlier_kernel();
    work_item::let_next_kernel_start();
    if constexpr (config::ping_pongs) {
      consume_every_other_job(arguments, item);
    } else {
      consume(arguments, item);
    }
  }
}
#endif

template <class Body>
using passes_call = decltype(std::declval<const Body&>().epilogue_passes());

/// A body that does not say is taken to have an activation.
template <class Body>
int epilogue_passes_of([[maybe_unused]] const Body& body) {
  if constexpr (is_detected<passes_call, Body>) {
    return body.epilogue_passes();
  } else {
    return 2;
  }
}

template <bool AlwaysTakesTurns, class Call, class Operands,
          class Inputs = std::make_integer_sequence<int, Operands::size>>
class hopper_launcher;

/// Plans a call, prepares its inputs and launches it.
template <bool AlwaysTakesTurns, class Call, class Operands, int... Inputs>
class hopper_launcher<AlwaysTakesTurns, Call, Operands, std::integer_sequence<int, Inputs...>> {
  using spec = typename Call::spec;
  using layout = typename spec::layout;
  using Schedule = typename Call::schedule_type;
  using Outputs = std::decay_t<decltype(Call::outputs)>;
  static constexpr matrix_type type = matrix_type_of<first_of<typename spec::A>>;

  template <int Input>
  using preparer = operand_preparer<spec, Input, Schedule, element_t<Input, Operands>>;
  template <int Cols, bool PingPongs = false>
  using config_for = hopper_config<
      spec, Cols == 256 && is_one_of<typename spec::A, float, double> ? hopper_thin_rows : 128,
      Cols, AlwaysTakesTurns, PingPongs>;
  template <int Cols, bool PingPongs = false>
  using arguments_for =
      hopper_arguments<config_for<Cols, PingPongs>, Schedule, Outputs, typename Call::body_type,
                       typename preparer<Inputs>::ready...>;

  using promotion = typename spec::promotion;
  static constexpr int narrowest = std::is_void_v<promotion> ? 64 : 128;
  static constexpr int widest = [] {
    if constexpr (!std::is_void_v<promotion>) return promotion::widest;
    return layout::is_row_wise     ? 64
           : config_for<256>::fits ? 256
           : config_for<128>::fits ? 128
                                   : 64;
  }();
  static constexpr bool has_ping_pong =
      std::is_same_v<layout, gemm_layout> && config_for<128>::on_wgmma &&
      !config_for<128>::promotes_sums && !has_gaps<Schedule> &&
      (is_uniform<Schedule> || may_have_ranges<Schedule>) && (preparer<Inputs>::may_repack && ...);

 public:
  static constexpr bool has_kernel = config_for<64>::fits;

  hopper_launcher(const queue& q, const Call& call, const Operands& operands)
      : queue_(q),
        call_(call),
        operands_(operands),
        preparers_{{preparer<Inputs>(q, call.schedule, get<Inputs>(operands))}...} {}

  bool run() {
    const auto real = [&](auto input) {
      return real_type<factor_of<spec, decltype(input)::value>>(
          get<decltype(input)::value>(operands_).is_second);
    };
    if (!compiler_has_wgmma(real(constant<layout::first(true)>{}),
                            real(constant<layout::first(false)>{})) ||
        !(get<Inputs>(preparers_).can_prepare() && ...))
      return false;
    const device_scope scope(queue_.info().ordinal);
    if (!can_launch_on_hopper<arguments_for<min(128, widest)>>(queue_.info())) return false;

    const hopper_plan plan = choose_plan();
    if (plan.ping_pongs) {
      launch<min(128, widest), has_ping_pong>(plan);
    } else if (plan.cols == 64) {
      launch<narrowest>(plan);
    } else if (plan.cols == 128) {
      launch<min(128, widest)>(plan);
    } else {
      launch<widest>(plan);
    }
    return true;
  }

 private:
  /// What all the A's, or all the B's, allow.
  hopper_input describe(bool is_a) const {
    hopper_input all{true, true};
    const auto add = [&](const hopper_input& one) {
      all = {all.can_multicast && one.can_multicast, all.k_major && one.k_major,
             all.straddles || one.straddles, all.is_unaligned || one.is_unaligned,
             all.is_irregular || one.is_irregular};
    };
    ((layout::template at<Inputs>::is_a == is_a ? add(get<Inputs>(preparers_).describe()) : void()),
     ...);
    return all;
  }

  /// Several accumulators are planned as one that is as wide as all of them.
  hopper_plan choose_plan() const {
    if constexpr (layout::is_row_wise) {
      const bool fills = 2 * tiles_in(call_.schedule, 128, layout::has_n ? 64 : 1 << 30) >
                         queue_.info().compute_units;
      return {fills ? 128 : 64, 64, false, false, 1};
    } else {
      constexpr int count = layout::accumulators;
      tile_schedule all = expected(call_.schedule);
      all.n *= count;
      if (!spec::may_split) all.splits = 1;
      const hopper_input b = describe(false);
      if constexpr (!std::is_void_v<promotion>) {
        // Its steps cost about as much as fp8's.
        all.k *= sizeof(typename spec::A);
        hopper_plan plan =
            plan_for_hopper(all, matrix_type::fp8_e4m3, describe(true), b, queue_.info());
        if (plan.cols < narrowest) return {plan.rows, narrowest, false, false, plan.splits};
        plan.cols = min(plan.cols, call_.body.promotion.widest_for_scales());
        return plan;
      }
      const hopper_body body{has_ping_pong && !has_group_outputs(), epilogue_passes_of(call_.body)};
      hopper_plan plan = plan_for_hopper(all, type, describe(true), b, queue_.info(), body);
      if (count == 1 && widest == 256) return plan;
      plan.rows = max(64, plan.rows);
      plan.cols = min(widest, round_up(ceil_div(plan.cols, count), 64));
      plan.multicasts_b &= b.k_major || plan.cols / 2 % per_line<typename spec::B> == 0;
      return plan;
    }
  }

  template <int Cols, bool PingPongs = false>
  void launch(const hopper_plan& plan) {
    using config = config_for<Cols, PingPongs>;
    using sum = typename spec::sum;
    const queue& q = queue_;
    const Schedule& schedule = call_.schedule;
    const int cluster = plan.cluster_size();
    const tile_size size{plan.rows, plan.cols, config::depth};
    const tuple<typename preparer<Inputs>::ready...> ready{
        {get<Inputs>(preparers_)
             .prepare(size.extent(layout::template at<Inputs>::outer),
                      size.extent(layout::template at<Inputs>::inner), plan)}...};
    make_copies();

    tiling tiles(schedule, plan.cluster_rows(), cols_of_tile<layout>(schedule, plan.cluster_cols()),
                 config::depth, plan.splits);
    scratch_table<index_t> first_tiles(q);
    tiles.leave_out_empty_tiles(first_tiles);
    if (tiles.tile_count == 0) return;
    report_pipeline(config::on_wgmma ? "hopper wgmma" : "hopper", q,
                    real_type<typename spec::A>(get<0>(operands_).is_second), tiles);
    scratch memory(q);
    split_k<sum> splits(q, memory, tiles, config::consumer_warps * cluster,
                        cluster * config::rows * Cols);
    splits.side_by_side = tiles.job_count() * cluster <= q.info().compute_units;
    arguments_for<Cols, PingPongs> arguments{ready,
                                             {},
                                             {},
                                             {},
                                             tiles,
                                             {},
                                             nullptr,
                                             splits,
                                             call_.outputs,
                                             call_.body,
                                             plan.multicasts_a,
                                             plan.multicasts_b,
                                             (int{get<Inputs>(ready).by_threads()} + ...)};

    if constexpr (config::refits_ring) {
      // TMA loads an MN-major slab in whole boxes, and threads fill all of any slab.
      const auto lines_of = [](const auto& one) {
        return round_up(one.count, one.k_major ? 8 : 64);
      };
      arguments.ring = arguments.threads_copy()
                           ? config::ring_for(config::rows, Cols)
                           : config::ring_for(lines_of(get<0>(ready)), lines_of(get<1>(ready)));
    }

    const auto clusters =
        static_cast<int>(min<index_t>(tiles.job_count(), q.info().compute_units / cluster));
    const bool is_even = has_one_shape(schedule) && !has_ranges(schedule);
    const bool is_regular = !layout::is_row_wise && is_even && !arguments.threads_copy() &&
                            tiles.job_count() < most_ordered_jobs && !has_groups(arguments);
    scratch counter(q);
    if (PingPongs || plan.loads_unaligned || is_regular) {
      arguments.order = {tiles, arguments.band()};
    } else if ((has_gaps<Schedule> || !is_even) && cluster == 1 && !arguments.threads_copy() &&
               tiles.job_count() > clusters && tiles.job_count() <= highest_value<unsigned>) {
      arguments.jobs_taken = job_counter(counter, tiles.splits == 1);
    }
    const double b_bytes = static_cast<double>(schedule.k * schedule.n) *
                           (layout::count - layout::a_count) *
                           sizeof(stored_type<typename spec::B>);
    const bool b_passes_once = !layout::is_row_wise && tiles.down == 1 && has_one_shape(schedule) &&
                               b_bytes > static_cast<double>(q.info().l2_cache_bytes) / 2;
    ((get<Inputs>(arguments.operands).passes_once =
          b_passes_once && !layout::template at<Inputs>::is_a),
     ...);
    with_mapped_outputs(q, arguments, [&] {
      launch_on_hopper(q, clusters * cluster, cluster, config::local_bytes, arguments);
    });
  }

  void make_copies() const {
    if constexpr (layout::count == 2) {
      if (get<0>(preparers_).copy_together(get<1>(preparers_))) return;
    }
    (get<Inputs>(preparers_).make_copy(), ...);
  }

  /// Only the general producer fences a group's maps.
  template <class Arguments>
  bool has_groups(const Arguments& arguments) const {
    return ((get<Inputs>(arguments.operands).tma.map_of_problem != nullptr) || ...) ||
           has_group_outputs();
  }

  bool has_group_outputs() const {
    bool found = false;
    for_each_constant<Outputs::size>([&](auto i) {
      const auto& to = get<decltype(i)::value>(call_.outputs);
      if constexpr (is_dynamic<std::decay_t<decltype(to)>>) found |= to.matrix.members != nullptr;
    });
    return found;
  }

  /// It starts at zero, and the kernel leaves it so. A split K has the stream's own counters.
  unsigned* job_counter(scratch& memory, bool may_borrow) const {
    int* counter = may_borrow ? device_of(queue_).lend_counters(1) : nullptr;
    if (counter == nullptr) {
      counter = memory.allocate<int>(1);
      device_of(queue_).zero(counter, sizeof(int));
    }
    return reinterpret_cast<unsigned*>(counter);
  }

  const queue& queue_;
  const Call& call_;
  const Operands& operands_;
  tuple<preparer<Inputs>...> preparers_;
};

/// Returns false, having done nothing, if the device, the build, the sizes or the inputs' form rule
/// this pipeline out.
template <bool AlwaysTakesTurns = false, class Call>
bool run_hopper_pipeline([[maybe_unused]] const queue& q, [[maybe_unused]] const Call& call) {
  using launcher = hopper_launcher<AlwaysTakesTurns, Call, decltype(operands_of(call))>;
  if constexpr (launcher::has_kernel) {
    const auto operands = operands_of(call);
    return suits_hopper(q.info(), call.schedule) && launcher(q, call, operands).run();
  } else {
    return false;
  }
}

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
#endif
