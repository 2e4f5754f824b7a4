// Convolutions on SYCL queues. The library has no SYCL code, so a program brings its own kernels.
#pragma once

#include "tenon/backend/target.hpp"

#ifdef TENON_SYCL_COMPILER
#include "tenon/kernels/conv_kernels.hpp"
#include "tenon/sycl/gemm.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

/// One tile for each product, since a program compiles them all.
struct sycl_conv_target {
  using launcher = sycl_launcher;
  using along_taps = generic_pipeline_with<32, 32, 4, 1, 64>;
  using along_pairs = generic_pipeline_with<16, 32, 2, 1, 64>;
  static constexpr bool takes_tiles = true;

  static index_t segment_length(const queue& q, index_t pairs, index_t rows, index_t cols) {
    return segment_for_gpu(q, pairs, rows, cols, /*waves=*/8);
  }
};

template <class T>
inline const bool has_sycl_conv =
    register_sycl_conv(matrix_type_of<T>, compile_conv_kernels<T, sycl_conv_target>());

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
