// Compiled once for each TENON_ELEMENT.
#include "attention/dispatch.hpp"
#include "tenon/kernels/attention/kernels.hpp"
#include "tenon/pipeline/generic/pipeline.hpp"
#include "tenon/pipeline/hopper/pipeline.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// One form, which fits the local memory of every GPU from sm_80 on. The library gives Hopper only
/// operands that TMA can read, so a call that it has a kernel for needs no second one there.
template <bool HopperHasOne>
struct attention_tiles : default_tiles<generic_form::large_smem, 99 << 10> {
#ifdef TENON_HOPPER_PASS
  template <class Item>
  static constexpr bool serves = !HopperHasOne;
#endif
};

struct attention_pipeline {
  /// The widest backward pass in f32 fits only with short tiles, and only the larger GPUs.
  static constexpr bool has_own_limits = true;

  template <class Call>
  static void run(const queue& q, const Call& call) {
    constexpr bool on_hopper =
        hopper_launcher<false, Call, decltype(operands_of(call))>::has_kernel;
    if (run_hopper_pipeline(q, call)) return;
    run_generic_pipeline<attention_tiles<on_hopper>, gpu_launcher>(q, call);
  }
};

struct cuda_attention_target {
  using launcher = gpu_launcher;
  using pipeline = attention_pipeline;
  static constexpr int widest_for_two_sums = 64;
};

template <>
attention_kernels cuda_attention_kernels<TENON_ELEMENT>(int width) {
  using T = TENON_ELEMENT;
  if (width <= 16)
    return compile_attention_kernels<T, sizeof(T) == 2 ? 16 : 32, cuda_attention_target>();
  if (width <= 32) return compile_attention_kernels<T, 32, cuda_attention_target>();
  if (width <= 64) return compile_attention_kernels<T, 64, cuda_attention_target>();
  if (width <= 128) return compile_attention_kernels<T, 128, cuda_attention_target>();
  return compile_attention_kernels<T, 256, cuda_attention_target>();
}

}  // namespace detail
TENON_END_NAMESPACE
