// The library's main loop, with an element-wise function of yours compiled into its end.
#pragma once

#include <type_traits>

#include "tenon/gemm.hpp"
#include "tenon/kernels/activations.hpp"
#include "tenon/kernels/gemm.hpp"
#include "tenon/pipeline/pipelines.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

template <class F>
struct elementwise_epilogue {
  F f;

  template <class Group>
  TENON_INLINE void operator()(Group& group, block_accumulator<Group>& sum,
                               const block_tile& /*tile*/) const {
    block_store(group, sum, block_output<0>(group), f);
  }
};

}  // namespace detail

inline namespace TENON_TARGET {

/// d(row, col) = f(sum, row, col), where sum is that element of a·b. f is copied to the device, and
/// its call operator is const and TENON_DEVICE.
template <class A, class B, class D, class F>
void fused_gemm(const queue& q, const matrix_view<A>& a, const matrix_view<B>& b,
                const matrix_view<D>& d, const F& f) {
  static_assert(std::is_trivially_copy_constructible_v<F>,
                "tenon::fused_gemm: the function is copied to the device as bytes, so it may hold "
                "pointers, views and numbers, but no container or buffer.");
  detail::check_fused_gemm(q, a, b, d);
  for_each_tile(q, tile_schedule{a.rows, b.cols, a.cols}, gemm_inputs(a, b), outputs(d),
                gemm_body{detail::elementwise_epilogue<F>{f}});
}

}  // namespace TENON_TARGET
TENON_END_NAMESPACE
