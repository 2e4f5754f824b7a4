// The form of the generic pipeline that each kind of device gets.
#pragma once

#include <type_traits>

#include "tenon/pipeline/generic/pipeline.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

#ifdef TENON_CPU_PASS
struct generic_cpu_route {
  template <class A, class B, class... Arguments>
  static void run(const queue& q, const Arguments&... arguments) {
    using compact = generic_config<A, B, generic_form::compact>;
    run_generic_pipeline<compact, cpu_launcher>(q, arguments...);
  }
};
#endif

#ifdef TENON_GPU_COMPILER
struct generic_gpu_route {
  template <class A, class B, class... Arguments>
  static void run(const queue& q, const Arguments&... arguments) {
#ifdef TENON_CUDA_COMPILER
    // f32 is bound by its arithmetic, and gains nothing from larger stages.
    if constexpr (!std::is_same_v<A, float>) {
      using large_smem = generic_config<A, B, generic_form::large_smem>;
      if (large_smem::local_bytes <= q.info().local_memory_bytes)
        return run_generic_pipeline<large_smem, gpu_launcher>(q, arguments...);
    }
#endif
    using compact = generic_config<A, B, generic_form::compact>;
    run_generic_pipeline<compact, gpu_launcher>(q, arguments...);
  }
};
#endif

#ifdef TENON_SYCL_COMPILER
struct generic_sycl_route {
  template <class A, class B, class... Arguments>
  static void run(const queue& q, const Arguments&... arguments) {
    using warps = generic_config<A, B, generic_form::sycl_warps>;
    using narrow = generic_config<A, B, generic_form::sycl_narrow>;
    if (q.info().sub_group_size == 32)
      return run_generic_pipeline<warps, sycl_launcher>(q, arguments...);
    run_generic_pipeline<narrow, sycl_launcher>(q, arguments...);
  }
};
#endif

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
