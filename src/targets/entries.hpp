// The entry points of the kernels, each defined by one compilation for one target.
#pragma once

#include "gemm/problem.hpp"

namespace tenon::detail {

template <architecture Arch>
void gemm_on_cpu(const queue& q, const gemm_problem& problem);

void generic_gemm_on_cpu(const queue& q, const gemm_problem& problem);

/// One compilation a type, so that they can be built side by side.
template <matrix_type Type>
void gemm_on_cuda(const queue& q, const gemm_problem& problem, pipeline_choice pipeline);

}  // namespace tenon::detail
