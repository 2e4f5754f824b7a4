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

template <class Call, class Spec = typename Call::spec,
          class Operands = decltype(operands_of(std::declval<Call>()))>
constexpr bool suits_pipelined_tiles() {
  if constexpr (std::is_same_v<typename Spec::layout, gemm_layout>) {
    return gpu_kind == device_kind::cuda && Spec::may_split &&
           generic_memory<Spec>::element_bytes <= 2 &&
           may_be_strided<typename element_t<0, Operands>::lines_type> &&
           may_be_strided<typename element_t<1, Operands>::lines_type>;
  } else {
    return false;
  }
}

struct generic_gpu_route {
  template <class Call>
  static void run(const queue& q, const Call& call) {
    using spec = typename Call::spec;
    using large = default_tiles<generic_form::large_smem>;
    if constexpr (suits_pipelined_tiles<Call>()) {
      run_generic_pipeline<pipelined_tiles, gpu_launcher>(q, call);
    } else if constexpr (gpu_kind != device_kind::cuda || generic_memory<spec>::on_outer_products) {
      // An f32 GEMM is bound by its arithmetic, and gains nothing from larger stages.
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
/// Whether a program has kernels for a Spec on XMX with that many columns. fp8 multiplies as half.
template <class Spec, int Lanes, class A = first_of<typename Spec::A>>
constexpr bool offers_xmx =
    (native_target::offered & (Lanes == 8 ? native_target::xmx8 : native_target::xmx16)) != 0 &&
    (has_dpas<A, Lanes> || is_one_of<A, fp8_e4m3, fp8_e5m2>);

template <class Tiles, class Call>
void run_generic_on_sycl(const queue& q, const Call& call) {
  if constexpr (offers_xmx<typename Call::spec, 16>) {
    if (q.info().arch == architecture::intel_xmx16)
      return run_generic_pipeline<Tiles, xmx_launcher<16>>(q, call);
  }
  if constexpr (offers_xmx<typename Call::spec, 8>) {
    if (q.info().arch == architecture::intel_xmx8)
      return run_generic_pipeline<Tiles, xmx_launcher<8>>(q, call);
  }
  run_generic_pipeline<Tiles, sycl_launcher>(q, call);
}

struct generic_sycl_route {
  template <class Call>
  static void run(const queue& q, const Call& call) {
    if (q.info().sub_group_size >= 32)
      return run_generic_pipeline<default_tiles<generic_form::sycl_warps>, sycl_launcher>(q, call);
    run_generic_on_sycl<default_tiles<generic_form::sycl_narrow>>(q, call);
  }
};
#endif

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
