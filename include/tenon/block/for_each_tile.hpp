// The entry to the work-group layer.
#pragma once

#include <type_traits>

#include "tenon/block/run_tiles.hpp"
#include "tenon/pipeline/generic/routes.hpp"

#ifdef TENON_CPU_PASS
#include "tenon/pipeline/cpu/pipeline.hpp"
#endif
#ifdef TENON_CUDA_COMPILER
#include "tenon/pipeline/hopper/pipeline.hpp"
#endif
#ifdef TENON_SYCL_COMPILER
#include "tenon/pipeline/sycl_cpu/pipeline.hpp"
#endif

TENON_BEGIN_NAMESPACE

namespace detail {
inline namespace TENON_TARGET {

// Tuned is false to force the generic pipeline.

#ifdef TENON_SYCL_COMPILER
template <bool Tuned>
struct sycl_route {
  template <class A, class B, class... Arguments>
  static void run(const queue& q, const Arguments&... arguments) {
    if constexpr (Tuned) {
      if (run_sycl_cpu_pipeline<A, B>(q, arguments...)) return;
    }
    generic_sycl_route::run<A, B>(q, arguments...);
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
#ifdef TENON_CUDA_COMPILER
    if constexpr (Tuned) {
      if (q.kind() == gpu_kind && run_hopper_pipeline<A, B>(q, arguments...)) return;
    }
#endif
#ifdef TENON_GPU_COMPILER
    if (q.kind() == gpu_kind) return generic_gpu_route::run<A, B>(q, arguments...);
#endif
#ifdef TENON_CPU_PASS
    using route = std::conditional_t<Tuned, cpu_route, generic_cpu_route>;
    if (q.kind() == device_kind::cpu) return route::template run<A, B>(q, arguments...);
#endif
    throw_not_compiled_for(q.info(), "tenon::for_each_tile");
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
  detail::run_tiles<Pipeline>(q, schedule, a, b, body);
}

}  // namespace TENON_TARGET
TENON_END_NAMESPACE
