#include "attention/dispatch.hpp"

#include "runtime/cpu_features.hpp"
#include "runtime/sycl_registry.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
namespace {

struct sycl_attention {
  matrix_type type;
  int width;
  attention_kernels kernels;
};

/// Those of the last of the targets that has the type and that this CPU runs.
template <architecture... Targets>
attention_kernels best_attention_of(matrix_type type) {
  attention_kernels (*best)(matrix_type) = nullptr;
  ((best = has_conv_kernels(Targets, type) && cpu_runs(Targets) ? cpu_attention_kernels<Targets>
                                                                : best),
   ...);
  return best(type);
}

}  // namespace

bool register_sycl_attention(matrix_type type, int width, const attention_kernels& kernels) {
  sycl_registry<sycl_attention>::add({type, width, kernels});
  return true;
}

attention_kernels attention_kernels_for(const queue& q, matrix_type type, int width) {
  if (q.kind() == device_kind::cpu) {
    using enum architecture;
    return best_attention_of<TENON_CPU_TARGETS>(type);
  }
#ifdef TENON_WITH_CUDA
  if (q.kind() == device_kind::cuda) {
    if (type == matrix_type::bf16) return cuda_attention_kernels<bfloat16>(width);
    if (type == matrix_type::fp16) return cuda_attention_kernels<half>(width);
    if (type == matrix_type::fp32) return cuda_attention_kernels<float>(width);
  }
#endif
  if (q.kind() != device_kind::sycl) {
    throw error(error_kind::unavailable, message("tenon: the library has no attention in ",
                                                 name_of(type), " for ", q.info().id, "."));
  }
  for (int most = 16; most <= widest_attention; most *= 2) {
    const auto suits = [&](const sycl_attention& entry) {
      return entry.type == type && entry.width == most && width <= most;
    };
    if (const auto found = sycl_registry<sycl_attention>::find(suits)) return found->kernels;
  }
  throw error(
      error_kind::unavailable,
      message("tenon: this program has no SYCL attention for ", name_of(type), " of width ", width,
              ". Call tenon::compile_attention<T, Width>() in a file that is compiled with "
              "-fsycl."));
}

}  // namespace detail
TENON_END_NAMESPACE
