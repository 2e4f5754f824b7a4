#include "conv/dispatch.hpp"

#include "runtime/cpu_features.hpp"
#include "runtime/sycl_registry.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
namespace {

struct sycl_conv {
  matrix_type type;
  conv_kernels kernels;
};

/// The last of the targets that has the type's kernels and that this CPU runs.
template <architecture... Targets>
auto best_of(matrix_type type) {
  conv_kernels (*best)(matrix_type) = nullptr;
  ((best = has_conv_kernels(Targets, type) && cpu_runs(Targets) ? cpu_conv_kernels<Targets> : best),
   ...);
  return best;
}

}  // namespace

bool register_sycl_conv(matrix_type type, const conv_kernels& kernels) {
  sycl_registry<sycl_conv>::add({type, kernels});
  return true;
}

conv_kernels conv_kernels_for(const queue& q, matrix_type type) {
  if (q.kind() == device_kind::cpu) {
    using enum architecture;
    static const auto for_bf16 = best_of<TENON_CPU_TARGETS>(matrix_type::bf16);
    static const auto for_others = best_of<TENON_CPU_TARGETS>(matrix_type::fp32);
    return (type == matrix_type::bf16 ? for_bf16 : for_others)(type);
  }
#ifdef TENON_WITH_CUDA
  if (q.kind() == device_kind::cuda)
    return with_conv_type(type, []<class T>(type_tag<T>) { return cuda_conv_kernels<T>(); });
#endif
  if (q.kind() != device_kind::sycl)
    throw error(error_kind::unavailable,
                message("tenon: the library has no convolutions for ", q.info().id, "."));
  const auto suits = [&](const sycl_conv& entry) { return entry.type == type; };
  if (const auto found = sycl_registry<sycl_conv>::find(suits)) return found->kernels;
  throw error(error_kind::unavailable,
              message("tenon: this program has no SYCL convolutions for ", name_of(type),
                      ". Call tenon::compile_conv<T>() in a file that is compiled with -fsycl."));
}

}  // namespace detail
TENON_END_NAMESPACE
