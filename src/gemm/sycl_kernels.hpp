// The kernels that a SYCL program has compiled for itself.
#pragma once

#include <optional>

#include "tenon/kernels/gemm_problem.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// Without `a`, any whose B fits. Floats stand in for tf32. Throws if there are none.
sycl_gemm sycl_kernels_for(std::optional<matrix_type> a, matrix_type b);

}  // namespace detail
TENON_END_NAMESPACE
