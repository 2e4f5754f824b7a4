// The choice among the compiled kernels.
#include <array>

#include "gemm/sycl_kernels.hpp"
#include "runtime/cpu_features.hpp"
#include "targets/entries.hpp"
#include "tenon/backend/cpu/threads.hpp"
#include "tenon/core/message.hpp"
#include "tenon/pipeline/hopper/plan.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
namespace {

/// The last of the targets that has the type's kernels and that this CPU runs.
template <architecture... Targets>
cpu_entries best_of(matrix_type type) {
  cpu_entries best{};
  ((best = has_kernels(Targets, type) && cpu_runs(Targets) ? entries_for<Targets>() : best), ...);
  return best;
}

const cpu_entries& best_cpu_entries(matrix_type type) {
  static const auto by_type = [] {
    using enum architecture;
    std::array<cpu_entries, std::size(type_table)> table{};
    for (std::size_t i = 0; i < table.size(); ++i)
      table[i] = best_of<TENON_CPU_TARGETS>(static_cast<matrix_type>(i));
    return table;
  }();
  return by_type[static_cast<std::size_t>(type)];
}

void run_generic(const queue& q, gemm_problem p, const generic_entries& entries) {
  operand_copy for_a(q);
  operand_copy for_b(q);
  p.a = entries.prepare(q, for_a, p.schedule, p.a, true);
  p.b = entries.prepare(q, for_b, p.schedule, p.b, false);
  if (is_fp8(p.type)) p.type = matrix_type::fp16;
  entries.gemm(q, p);
}

#ifdef TENON_WITH_CUDA
void generic_on_cuda(const queue& q, const gemm_problem& problem) {
  with_kernel_type(problem.type, [&]<class T>(type_tag<T>) {
    if constexpr (!std::is_same_v<T, either_fp8>) generic_gemm_on_cuda<T>(q, problem);
  });
}

void gemm_on_cuda(const queue& q, const gemm_problem& problem,
                  [[maybe_unused]] pipeline_choice pipeline) {
#ifdef TENON_WITH_HOPPER
  if (pipeline != pipeline_choice::generic && suits_hopper(q.info(), problem.schedule) &&
      has_hopper_kernel(problem))
    return with_kernel_type(problem.type,
                            [&]<class T>(type_tag<T>) { gemm_on_hopper<T>(q, problem); });
#endif
  run_generic(q, problem, {generic_on_cuda, prepare_on_cuda});
}
#endif

[[noreturn]] void throw_no_kernels(const queue& q) {
  throw error(error_kind::unavailable,
              message("tenon::gemm: the library has no kernels for ", q.info().id,
                      ". Compile tenon::fused_gemm or tenon::for_each_tile for it instead."));
}

}  // namespace

void dispatch_gemm(const queue& q, const gemm_problem& problem, pipeline_choice pipeline) {
  if (q.kind() == device_kind::cpu) {
    if (pipeline == pipeline_choice::generic)
      return run_generic(q, problem, generic_entries_on_cpu());
    return best_cpu_entries(problem.type).gemm(q, problem);
  }
  if (q.kind() == device_kind::sycl) {
    const bool as_tf32 = problem.type == matrix_type::tf32;
    const sycl_gemm kernels =
        sycl_kernels_for(problem.type, as_tf32 ? problem.type : problem.b.first.type);
    return (pipeline == pipeline_choice::generic ? kernels.run_generic : kernels.run)(q, problem);
  }
#ifdef TENON_WITH_CUDA
  if (q.kind() == device_kind::cuda) return gemm_on_cuda(q, problem, pipeline);
#endif
  throw_no_kernels(q);
}

void dispatch_quantized_gemm(const queue& q, const gemm_problem& problem, const code_matrix& b,
                             [[maybe_unused]] pipeline_choice pipeline) {
  if (q.kind() == device_kind::cpu)
    return best_cpu_entries(matrix_type::fp32).quantized_gemm(q, problem, b);
#ifdef TENON_WITH_CUDA
  const auto run = problem.type == matrix_type::fp16 ? quantized_gemm_on_cuda<half>
                                                     : quantized_gemm_on_cuda<bfloat16>;
  run(q, problem, b, pipeline);
#endif
}

void dispatch_scaled_gemm(const queue& q, const gemm_problem& problem, const block_scales& a,
                          const block_scales& b, [[maybe_unused]] pipeline_choice pipeline) {
  if (q.kind() == device_kind::cpu)
    return best_cpu_entries(matrix_type::fp32).scaled_gemm(q, problem, a, b);
#ifdef TENON_WITH_HOPPER
  if (q.kind() == device_kind::cuda && pipeline != pipeline_choice::generic &&
      scaled_gemm_on_hopper(q, problem, a, b))
    return;
#endif
#ifdef TENON_WITH_CUDA
  if (q.kind() == device_kind::cuda) return scaled_gemm_on_cuda(q, problem, a, b);
#endif
  throw error(error_kind::unavailable,
              message("tenon::gemm: block scales need a CPU or CUDA, but the queue is on ",
                      q.info().id, "."));
}

bool try_split_gemm([[maybe_unused]] const queue& q, [[maybe_unused]] const gemm_problem& problem) {
#ifdef TENON_WITH_HOPPER
  return q.kind() == device_kind::cuda && problem.type == matrix_type::fp32 &&
         split_gemm_on_hopper(q, problem);
#else
  return false;
#endif
}

bool try_training_product([[maybe_unused]] const queue& q,
                          [[maybe_unused]] const training_product& p) {
#ifdef TENON_WITH_HOPPER
  // The activation's input is read in pairs.
  const bool has_pairs =
      (p.before.cols | p.before.row_stride) % 2 == 0 && is_aligned(p.before.data, 4);
  if (q.kind() == device_kind::cuda && size_of(p.d.type) == 2 && has_pairs &&
      suits_hopper(q.info(), {p.d.rows, p.d.cols, p.a.cols})) {
    p.d.type == matrix_type::bf16 ? training_product_on_hopper<bfloat16>(q, p)
                                  : training_product_on_hopper<half>(q, p);
    return true;
  }
#endif
  return false;
}

void dispatch_small_gemm(const queue& q, const any_const_view& a, const any_const_view& b,
                         const any_view& d) {
  best_cpu_entries(a.type).small_gemm(q, a, b, d);
}

direct_kernel find_direct_kernel(direct_product& product) {
  // Larger products repay a plan, and threads.
  constexpr index_t most_terms = 300'000;
  const matrix_type type = product.d.type;
  if ((type != matrix_type::fp32 && type != matrix_type::fp64) || product.terms() > most_terms ||
      verbose())
    return nullptr;
  const auto choose = best_cpu_entries(type).choose_direct;
  if (const direct_kernel found = choose(product)) return found;
  product = product.transposed();
  return choose(product);
}

bool run_directly(const queue& q, direct_product product) {
#ifdef TENON_WITH_CUDA
  if (q.kind() == device_kind::cuda) return run_directly_on_cuda(q, product);
#endif
  const direct_kernel kernel = q.kind() == device_kind::cpu ? find_direct_kernel(product) : nullptr;
  if (kernel == nullptr || !device_of(q).runs_kernels()) return kernel != nullptr;
  // Each portion takes some microseconds.
  const index_t each = 1 + (1 << 18) / (product.terms() + 512);
  const index_t portions = ceil_div(product.count, each);
  share_out(static_cast<int>(min<index_t>(q.info().compute_units, ceil_div(portions, 2))), portions,
            [&](int /*thread*/, index_t i) {
              kernel(product, i * each, min(product.count, (i + 1) * each));
            });
  return true;
}

dynamic_matrix dispatch_pack(const queue& q, const dynamic_matrix& b, matrix_type type) {
  if (q.kind() == device_kind::cpu) return best_cpu_entries(type).pack(q, b, type);
  if (q.kind() == device_kind::sycl) return sycl_kernels_for(std::nullopt, type).pack(q, b);
#ifdef TENON_WITH_CUDA
  if (q.kind() == device_kind::cuda) return pack_on_cuda(q, b, type);
#endif
  throw_no_kernels(q);
}

}  // namespace detail
TENON_END_NAMESPACE
