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

/// Narrow heads wait for the softmax, so more work-groups share a multiprocessor. Only the forward
/// pass has the registers for three.
struct narrow_tiles {
  template <class Item>
  static constexpr bool serves = true;

  template <class Spec>
  static constexpr generic_shape shape() {
    constexpr bool is_forward = Spec::layout::streamed_count == 2;
    return {/*subtile_rows=*/32,
            /*subtile_cols=*/64,
            /*down=*/4,
            /*across=*/1,
            /*depth=*/64,
            /*resident_groups=*/is_forward ? 3 : 2,
            /*budget=*/(is_forward ? 32 : 99) << 10};
  }
};

/// The widest backward passes do not fit Hopper's pipeline. In 99 KiB they have only two
/// sub-groups.
struct tall_tiles {
  template <class Item>
  static constexpr bool serves = true;

  template <class Spec>
  static constexpr generic_shape shape() {
    return {/*subtile_rows=*/16, /*subtile_cols=*/64,   /*down=*/8,
            /*across=*/1,
            /*depth=*/16,        /*resident_groups=*/1, /*budget=*/226 << 10};
  }
};

template <int Width>
struct attention_pipeline {
  /// The widest backward pass in f32 fits only with short tiles, and only the larger GPUs.
  static constexpr bool has_own_limits = true;

  template <class Call>
  static void run(const queue& q, const Call& call) {
    using spec = typename Call::spec;
    constexpr bool is_16_bit = sizeof(typename spec::A) == 2;
    constexpr bool on_hopper =
        hopper_launcher<false, Call, decltype(operands_of(call))>::has_kernel;
    if (run_hopper_pipeline(q, call)) return;
    if constexpr (is_16_bit && Width == widest_attention && !on_hopper) {
      if (generic_config<spec, tall_tiles>::local_bytes <= q.info().local_memory_bytes)
        return run_generic_pipeline<tall_tiles, gpu_launcher>(q, call);
    }
    using tiles =
        std::conditional_t<is_16_bit && Width <= 32, narrow_tiles, attention_tiles<on_hopper>>;
    run_generic_pipeline<tiles, gpu_launcher>(q, call);
  }
};

template <int Width>
struct cuda_attention_target {
  using launcher = gpu_launcher;
  using pipeline = attention_pipeline<Width>;
  static constexpr int widest_for_two_sums = 64;
};

template <class T, int Width>
attention_kernels kernels_up_to() {
  return compile_attention_kernels<T, Width, cuda_attention_target<Width>>();
}

template <>
attention_kernels cuda_attention_kernels<TENON_ELEMENT>(int width) {
  using T = TENON_ELEMENT;
  if (width <= 16) return kernels_up_to<T, sizeof(T) == 2 ? 16 : 32>();
  if (width <= 32) return kernels_up_to<T, 32>();
  if (width <= 64) return kernels_up_to<T, 64>();
  if (width <= 128) return kernels_up_to<T, 128>();
  return kernels_up_to<T, 256>();
}

}  // namespace detail
TENON_END_NAMESPACE
