// The reference GEMM: a plain loop for each result, which shares nothing with Tenon's GEMM.
#pragma once

#include <cstdint>
#include <sycl/sycl.hpp>

#include "tenon/backend/sycl/numbers.hpp"
#include "tenon/dropin/cute/util/compat.hpp"
#include "tenon/dropin/cutlass/tensor_view.h"

namespace cutlass {

/// No complex type is covered, and a real number is its own conjugate.
enum class ComplexTransform : int { kNone, kConjugate };

namespace reference::device {

/// Runs on the default queue, and returns at once. The sums have the type of `initial`.
template <class A, class LayoutA, class B, class LayoutB, class C, class LayoutC, class D,
          class LayoutD, class Scalar, class Sum>
void GemmComplex(gemm::GemmCoord size, Scalar alpha, TensorRef<A, LayoutA> a,
                 ComplexTransform /*transform_a*/, TensorRef<B, LayoutB> b,
                 ComplexTransform /*transform_b*/, Scalar beta, TensorRef<C, LayoutC> c,
                 TensorRef<D, LayoutD> d, Sum initial, int batch_count = 1,
                 std::int64_t batch_stride_a = 0, std::int64_t batch_stride_b = 0,
                 std::int64_t batch_stride_c = 0, std::int64_t batch_stride_d = 0) {
  using ::tenon::convert;
  const ::sycl::range<3> results(batch_count, size.m(), size.n());
  ::compat::get_default_queue().parallel_for(results, [=](::sycl::id<3> id) {
    const auto problem = static_cast<std::int64_t>(id[0]);
    const auto row = static_cast<int>(id[1]), col = static_cast<int>(id[2]);
    Sum sum = initial;
    for (int i = 0; i < size.k(); ++i) {
      sum += convert<Sum>(a.data()[problem * batch_stride_a + a.layout()({row, i})]) *
             convert<Sum>(b.data()[problem * batch_stride_b + b.layout()({i, col})]);
    }
    auto result = alpha * convert<Scalar>(sum);
    if (beta != 0)
      result += beta * convert<Scalar>(c.data()[problem * batch_stride_c + c.layout()({row, col})]);
    d.data()[problem * batch_stride_d + d.layout()({row, col})] = convert<D>(result);
  });
}

}  // namespace reference::device
}  // namespace cutlass
