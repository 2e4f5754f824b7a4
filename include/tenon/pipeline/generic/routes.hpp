// The form of the generic pipeline that each kind of device gets.
#pragma once

#include <type_traits>

#include "tenon/pipeline/generic/pipeline.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

#ifdef TENON_CPU_PASS
struct generic_cpu_route {
  template <class Call>
  static void run(const queue& q, const Call& call) {
    run_generic_pipeline<default_tiles<generic_form::compact>, cpu_launcher>(q, call);
  }
};
#endif

#ifdef TENON_GPU_COMPILER
/// Hopper has room for the large form, so its code for this one would only slow the compiler down.
struct compact_unless_hopper : default_tiles<generic_form::compact> {
#ifdef TENON_HOPPER_PASS
  template <class Item>
  static constexpr bool serves = false;
#endif
};

struct generic_gpu_route {
  template <class Call>
  static void run(const queue& q, const Call& call) {
    using spec = typename Call::spec;
    using large = default_tiles<generic_form::large_smem>;
    // An f32 GEMM is bound by its arithmetic, and gains nothing from larger stages.
    if constexpr (gpu_kind != device_kind::cuda || generic_memory<spec>::on_outer_products) {
      run_generic_pipeline<default_tiles<generic_form::compact>, gpu_launcher>(q, call);
    } else if (generic_config<spec, large>::local_bytes <= q.info().local_memory_bytes ||
               q.info().instruction_set == "sm_90") {
      run_generic_pipeline<large, gpu_launcher>(q, call);
    } else {
      run_generic_pipeline<compact_unless_hopper, gpu_launcher>(q, call);
    }
  }
};
#endif

#ifdef TENON_SYCL_COMPILER
struct generic_sycl_route {
  template <class Call>
  static void run(const queue& q, const Call& call) {
    if (q.info().sub_group_size == 32)
      return run_generic_pipeline<default_tiles<generic_form::sycl_warps>, sycl_launcher>(q, call);
    run_generic_pipeline<default_tiles<generic_form::sycl_narrow>, sycl_launcher>(q, call);
  }
};
#endif

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
