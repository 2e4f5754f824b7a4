// The choice among the compiled attention kernels.
#pragma once

#include "conv/dispatch.hpp"
#include "tenon/kernels/attention/problem.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// Throws `unavailable` if the device has none.
attention_kernels attention_kernels_for(const queue& q, matrix_type type, int width);

// Each is defined by one compilation for one target. A CPU has the same targets as for
// convolutions.
template <architecture Arch>
attention_kernels cpu_attention_kernels(matrix_type type);
template <class T>
attention_kernels cuda_attention_kernels(int width);

}  // namespace detail
TENON_END_NAMESPACE
