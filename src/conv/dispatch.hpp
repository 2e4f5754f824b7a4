// The choice among the compiled convolution kernels.
#pragma once

#include "tenon/block/either.hpp"
#include "tenon/kernels/conv_problem.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// Throws `unavailable` if the device has none.
conv_kernels conv_kernels_for(const queue& q, matrix_type type);

/// Only bf16 gains from more than the width of a vector.
constexpr bool has_conv_kernels(architecture target, matrix_type type) {
  return type == matrix_type::bf16 ||
         (target != architecture::avx512_bf16 && target != architecture::amx);
}

// Each is defined by one compilation for one target.
template <architecture Arch>
conv_kernels cpu_conv_kernels(matrix_type type);
template <class T>
conv_kernels cuda_conv_kernels();

/// Calls f(type_tag) for one of the convolutions' types.
template <class F>
auto with_conv_type(matrix_type type, F f) {
  switch (type) {
    case matrix_type::fp64: return f(type_tag<double>{});
    case matrix_type::bf16: return f(type_tag<bfloat16>{});
    case matrix_type::fp16: return f(type_tag<half>{});
    default: return f(type_tag<float>{});
  }
}

}  // namespace detail
TENON_END_NAMESPACE
