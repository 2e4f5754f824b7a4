#include "conv/dispatch.hpp"

#include <map>
#include <mutex>

#include "runtime/cpu_features.hpp"

namespace tenon::detail {
namespace {

struct sycl_registry {
  std::mutex mutex;
  std::map<matrix_type, conv_kernels> kernels;
};

sycl_registry& registry() {
  static sycl_registry list;
  return list;
}

/// The last of the targets that this CPU runs.
template <architecture... Targets>
auto best_of() {
  conv_kernels (*best)(matrix_type) = nullptr;
  ((best = cpu_runs(Targets) ? cpu_conv_kernels<Targets> : best), ...);
  return best;
}

}  // namespace

bool register_sycl_conv(matrix_type type, const conv_kernels& kernels) {
  const std::scoped_lock lock(registry().mutex);
  registry().kernels.emplace(type, kernels);
  return true;
}

conv_kernels conv_kernels_for(const queue& q, matrix_type type) {
  if (q.kind() == device_kind::cpu) {
    using enum architecture;
    static const auto best = best_of<TENON_CPU_TARGETS>();
    return best(type);
  }
#ifdef TENON_WITH_CUDA
  if (q.kind() == device_kind::cuda)
    return with_conv_type(type, []<class T>(type_tag<T>) { return cuda_conv_kernels<T>(); });
#endif
  if (q.kind() != device_kind::sycl)
    throw error(error_kind::unavailable,
                message("tenon: the library has no convolutions for ", q.info().id, "."));
  const std::scoped_lock lock(registry().mutex);
  if (const auto found = registry().kernels.find(type); found != registry().kernels.end())
    return found->second;
  throw error(error_kind::unavailable,
              message("tenon: this program has no SYCL convolutions for ", name_of(type),
                      ". Call tenon::compile_conv<T>() in a file that is compiled with -fsycl."));
}

}  // namespace tenon::detail
