// A checked product, as the compiled kernels take it.
#pragma once

#include "tenon/gemm.hpp"

namespace tenon::detail {

struct gemm_problem {
  any_const_view a, b, c;
  any_view d;
  double alpha, beta;
};

/// Throws, naming the argument and the rule, unless the call may go ahead.
void check_gemm(const queue& q, const any_const_view& a, const any_const_view& b, const any_view& d,
                const gemm_options& options);

/// Runs the best compiled kernel for the queue's device.
void dispatch_gemm(const queue& q, const gemm_problem& problem, pipeline_choice pipeline);

}  // namespace tenon::detail
