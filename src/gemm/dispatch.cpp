#include "runtime/cpu_features.hpp"
#include "runtime/message.hpp"
#include "targets/entries.hpp"

namespace tenon::detail {
namespace {

using cpu_entry = void (*)(const queue&, const gemm_problem&);

/// The last of the targets that this CPU runs.
template <architecture... Targets>
cpu_entry best_of() {
  cpu_entry best = nullptr;
  ((best = cpu_runs(Targets) ? &gemm_on_cpu<Targets> : best), ...);
  return best;
}

cpu_entry best_cpu_entry() {
  using enum architecture;
  static const cpu_entry entry = best_of<TENON_CPU_TARGETS>();
  return entry;
}

}  // namespace

void dispatch_gemm(const queue& q, const gemm_problem& problem, pipeline_choice pipeline) {
  if (q.kind() == device_kind::cpu) {
    return (pipeline == pipeline_choice::generic ? generic_gemm_on_cpu : best_cpu_entry())(q,
                                                                                           problem);
  }
#ifdef TENON_WITH_CUDA
  if (q.kind() == device_kind::cuda) {
    switch (problem.a.type) {
      case matrix_type::fp64: return gemm_on_cuda<matrix_type::fp64>(q, problem, pipeline);
      case matrix_type::bf16: return gemm_on_cuda<matrix_type::bf16>(q, problem, pipeline);
      case matrix_type::fp16: return gemm_on_cuda<matrix_type::fp16>(q, problem, pipeline);
      default: return gemm_on_cuda<matrix_type::fp32>(q, problem, pipeline);
    }
  }
#endif
  throw error(error_kind::unavailable,
              message("tenon::gemm: the library has no kernels for ", q.info().id,
                      ". Compile tenon::for_each_tile with tenon::gemm_body for it instead."));
}

}  // namespace tenon::detail
