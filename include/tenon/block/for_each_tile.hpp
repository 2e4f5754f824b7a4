// The entry to the work-group layer.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tenon/block/accumulator.hpp"
#include "tenon/block/cpu/pipeline.hpp"
#include "tenon/block/generic/pipeline.hpp"
#include "tenon/block/hopper/pipeline.hpp"

#ifdef TENON_SYCL_COMPILER
#include "tenon/block/sycl/cpu_pipeline.hpp"
#endif

TENON_BEGIN_NAMESPACE

namespace detail {

template <class Operand>
TENON_HOST_INLINE void check_extent([[maybe_unused]] const char* name,
                                    [[maybe_unused]] const Operand& from,
                                    [[maybe_unused]] bool rows_along_k,
                                    [[maybe_unused]] index_t rows, [[maybe_unused]] index_t cols) {
  if constexpr (is_dense<typename Operand::lines_type>) {
    const auto view =
        from.k_major == rows_along_k ? from.lines.first : from.lines.first.transposed();
    check_operand(name, view.rows, view.cols, rows, cols);
  }
}

inline namespace TENON_TARGET {

// A route takes one kind of device to its pipeline. Tuned is false to force the generic one.

template <bool Tuned>
struct cpu_route {
  template <class A, class B, class... Arguments>
  static void run(const queue& q, [[maybe_unused]] const Arguments&... arguments) {
#ifdef TENON_CPU_PASS
    if (q.kind() == device_kind::cpu) {
      if constexpr (Tuned) {
        return run_cpu_pipeline<A, B>(q, arguments...);
      } else {
        using compact = generic_config<A, B, generic_form::compact>;
        return run_generic_pipeline<compact, cpu_launcher>(q, arguments...);
      }
    }
#endif
    throw_not_compiled_for(q.info(), "tenon::for_each_tile");
  }
};

#ifdef TENON_GPU_COMPILER
template <bool Tuned>
struct gpu_route {
  template <class A, class B, class... Arguments>
  static void run(const queue& q, const Arguments&... arguments) {
#ifdef TENON_CUDA_COMPILER
    if constexpr (Tuned) {
      if (run_hopper_pipeline<A, B>(q, arguments...)) return;
    }
    // f32 is bound by its arithmetic, and gains nothing from larger stages.
    if constexpr (!std::is_same_v<A, float>) {
      using roomy = generic_config<A, B, generic_form::roomy>;
      if (roomy::local_bytes <= q.info().local_memory_bytes)
        return run_generic_pipeline<roomy, gpu_launcher>(q, arguments...);
    }
#endif
    run_generic_pipeline<generic_config<A, B, generic_form::compact>, gpu_launcher>(q,
                                                                                    arguments...);
  }
};
#endif

#ifdef TENON_SYCL_COMPILER
template <bool Tuned>
struct sycl_route {
  template <class A, class B, class... Arguments>
  static void run(const queue& q, const Arguments&... arguments) {
    if constexpr (Tuned) {
      if (run_lone_pipeline<A, B>(q, arguments...)) return;
    }
    using warps = generic_config<A, B, generic_form::sycl_warps>;
    using narrow = generic_config<A, B, generic_form::sycl_narrow>;
    if (q.info().sub_group_size == 32)
      return run_generic_pipeline<warps, sycl_launcher>(q, arguments...);
    run_generic_pipeline<narrow, sycl_launcher>(q, arguments...);
  }
};
#endif

template <bool Tuned>
struct any_route {
  template <class A, class B, class... Arguments>
  static void run(const queue& q, const Arguments&... arguments) {
#ifdef TENON_SYCL_COMPILER
    if (q.kind() == device_kind::sycl)
      return sycl_route<Tuned>::template run<A, B>(q, arguments...);
#endif
#ifdef TENON_GPU_COMPILER
    if (q.kind() == gpu_kind) return gpu_route<Tuned>::template run<A, B>(q, arguments...);
#endif
    cpu_route<Tuned>::template run<A, B>(q, arguments...);
  }
};

}  // namespace TENON_TARGET
}  // namespace detail

inline namespace TENON_TARGET {

// The last argument of for_each_tile. They are types, so that a program compiles only what it uses.

/// The device's own pipeline if it has one, or else the generic one.
using tuned_pipeline = detail::any_route<true>;
using generic_pipeline = detail::any_route<false>;

/// Calls body(group, tile, stages) for each tile of the schedule's products, on the queue's device:
///
///   block_accumulator<Group> sum(group);
///   for (auto stage : stages) block_mad(group, sum, stage.a, stage.b);
///   block_store(group, sum, d);
///
/// `a` (m×k) and `b` (k×n) are sources. The pipeline chooses the tile size and the types of `group`
/// and `stages`, so the body's call operator is a template.
template <class Schedule, class SourceA, class SourceB, class Body, class Pipeline = tuned_pipeline>
void for_each_tile(const queue& q, const Schedule& schedule, const SourceA& a, const SourceB& b,
                   const Body& body, Pipeline /*pipeline*/ = {}) {
  using A = typename SourceA::value_type;
  using B = typename SourceB::value_type;
  static_assert(std::is_base_of_v<tile_schedule, Schedule>,
                "tenon::for_each_tile: the schedule must be a tile_schedule, or derive from it.");
  static_assert(
      detail::multiplies<detail::first_of<A>, detail::first_of<B>>,
      "tenon::for_each_tile: the sources' value_types must both be double, float, tf32, half or "
      "bfloat16, or both 8-bit integers, or both fp8. Wrap one in tenon::converted<T>().");
  detail::check_schedule(schedule);
  const auto left = detail::make_operand(a, true);
  const auto right = detail::make_operand(b, false);
  detail::check_extent("A", left, true, schedule.m, schedule.k);
  detail::check_extent("B", right, false, schedule.k, schedule.n);
  if (schedule.m == 0 || schedule.n == 0 || schedule.problems == 0) return;
  Pipeline::template run<A, B>(q, schedule, left, right, body);
}

}  // namespace TENON_TARGET
TENON_END_NAMESPACE
