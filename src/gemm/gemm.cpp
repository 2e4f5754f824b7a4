#include "tenon/gemm.hpp"

#include "gemm/job.hpp"
#include "gemm/packed_state.hpp"
#include "gemm/small_product.hpp"
#include "runtime/host_memory.hpp"
#include "tenon/experts.hpp"

TENON_BEGIN_NAMESPACE
namespace {

void run_once(const detail::gemm_call& call) {
  detail::reporting_host_memory([&] {
    const detail::gemm_job job(call);
    job.check_index_lists(call.q);
    job.launch(call.q);
  });
}

}  // namespace

void gemm(const queue& q, const any_const_view& a, const any_const_view& b, const any_view& d,
          const gemm_options& options) {
  if (detail::is_small_product(q, a, b, d, options)) return detail::run_small_product(q, a, b, d);
  const gemm_operands operands = detail::operands_of(a, b, d, options);
  run_once({"tenon::gemm", q, {&operands, 1}, options});
}

void gemm(const queue& q, const any_const_view& a, const packed_matrix& b, const any_view& d,
          const gemm_options& options) {
  const gemm_operands operands = detail::operands_of(a, b.state().shape, d, options);
  run_once({"tenon::gemm", q, {&operands, 1}, options, /*grouped=*/false, &b.state()});
}

void grouped_gemm(const queue& q, const std::vector<gemm_operands>& problems,
                  const gemm_options& options) {
  run_once({"tenon::grouped_gemm", q, problems, options, /*grouped=*/true});
}

void grouped_gemm(const queue& q, const any_const_view& a, const any_const_view& b,
                  const any_view& d, const index_list& offsets, const gemm_options& options) {
  const gemm_operands operands = detail::operands_of(a, b, d, options);
  run_once({"tenon::grouped_gemm", q, {&operands, 1}, options, false, nullptr, offsets});
}

void grouped_gemm(const queue& q, const any_const_view& a, const packed_matrix& b,
                  const any_view& d, const index_list& offsets, const gemm_options& options) {
  const gemm_operands operands = detail::operands_of(a, b.state().shape, d, options);
  run_once({"tenon::grouped_gemm", q, {&operands, 1}, options, false, &b.state(), offsets});
}

void grouped_gemm_along_k(const queue& q, const any_const_view& a, const any_const_view& b,
                          const any_view& d, const index_list& offsets,
                          const gemm_options& options) {
  const gemm_operands operands = detail::operands_of(a, b, d, options);
  run_once({"tenon::grouped_gemm_along_k",
            q,
            {&operands, 1},
            options,
            false,
            nullptr,
            offsets,
            /*cuts_k=*/true});
}

void detail::check_fused_gemm(const queue& q, const any_const_view& a, const any_const_view& b,
                              const any_view& d) {
  const gemm_operands operands{a, b, d};
  const gemm_options options;
  const gemm_call call{"tenon::fused_gemm", q, {&operands, 1}, options};
  check_shapes(call);
  check_memory(call);
}

TENON_END_NAMESPACE
