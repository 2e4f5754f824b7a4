// BLAS's GEMM in terms of tenon::gemm.
#pragma once

#include "arguments.hpp"
#include "xerbla.hpp"

namespace tenon::blas {

/// Checks and runs a call. Instantiated for float, double, and bfloat16 with a float result.
template <class Input, class Result>
void run_gemm(const routine& called, const gemm_shape& shape, Result alpha, const Input* a,
              const Input* b, Result beta, Result* c);

}  // namespace tenon::blas
