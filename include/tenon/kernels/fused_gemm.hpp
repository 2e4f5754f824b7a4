// The library's main loop, with an element-wise function of yours compiled into its end.
#pragma once

#include <type_traits>

#include "tenon/block/for_each_tile.hpp"
#include "tenon/gemm.hpp"
#include "tenon/kernels/activations.hpp"
#include "tenon/kernels/gemm.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

template <class D, class F>
struct elementwise_epilogue {
  matrix_view<D> d;
  F f;

  template <class Group>
  TENON_INLINE void operator()(Group& group, block_accumulator<Group>& sum,
                               const block_tile& /*tile*/) const {
    block_store(group, sum, d, f);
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
  for_each_tile(q, tile_schedule{a.rows, b.cols, a.cols}, a, b,
                gemm_body{detail::elementwise_epilogue<D, F>{d, f}});
}

}  // namespace TENON_TARGET
TENON_END_NAMESPACE
