#include "tenon/gemm.hpp"

#include <cstdlib>

#include "gemm/problem.hpp"

namespace tenon {

void gemm(const queue& q, const any_const_view& a, const any_const_view& b, const any_view& d,
          const gemm_options& options) {
  detail::check_gemm(q, a, b, d, options);
  if (d.rows == 0 || d.cols == 0) return;

  detail::gemm_problem p{a,           b, options.c.value_or(any_const_view{}), d, options.alpha,
                         options.beta};
  if (p.alpha == 0 || a.cols == 0) {
    // No product at all, so that neither a NaN in A nor an infinite alpha reaches D.
    p.a.cols = p.b.rows = 0;
    p.alpha = 0;
  }
  // Kernels write along rows, and fill their vectors along N.
  if (d.rows > 1 && (d.cols == 1 || std::abs(d.row_stride) < std::abs(d.col_stride))) {
    p = {p.b.transposed(), p.a.transposed(), p.c.transposed(), d.transposed(), p.alpha, p.beta};
  }
  detail::dispatch_gemm(q, p, options.pipeline);
}

}  // namespace tenon
