// Convolutions on SYCL queues. The library has no SYCL code, so a program brings its own kernels.
#pragma once

#include "tenon/backend/target.hpp"

#ifdef TENON_SYCL_COMPILER
#include "tenon/kernels/conv_kernels.hpp"
#include "tenon/kernels/sycl_gemm.hpp"
#include "tenon/pipeline/gather/group_products.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

template <class T>
inline const bool has_sycl_conv = register_sycl_conv(
    matrix_type_of<T>, compile_conv_kernels<T, group_gather<T, sycl_launcher, false>>());

}  // namespace TENON_TARGET
}  // namespace detail

/// Compiles the convolutions of T into the program, for every SYCL queue and from its start.
template <class T>
void compile_conv() {
  static_assert(detail::is_one_of<detail::own_type<T>, double, float, bfloat16, half>,
                "tenon::compile_conv: T must be double, float, bfloat16 or half.");
  static_cast<void>(detail::has_sycl_conv<detail::own_type<T>>);
  compile_gemm<T>();
}

TENON_END_NAMESPACE
#endif
