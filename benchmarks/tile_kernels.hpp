// Products as a user would write them on joint_matrix, for sizes that their tiles divide.
#pragma once

#include <tenon/tiles.hpp>

#include "measure/trial.hpp"

namespace tenon::bench {

/// A sub-group holds Count×Count tiles of M×N, and steps K at a time.
template <class T, int M, int N, int K, int Count = 1>
struct tiled_product {
  using input = T;
  static constexpr int rows = M * Count;
  static constexpr int cols = N * Count;

  const T *a, *b;
  float* d;
  int n, k;

  TENON_DEVICE void operator()(work_group group) const {
    const sub_group sg = group.get_sub_group();
    const std::size_t row = group.get_group_id(0) * rows, col = group.get_group_id(1) * cols;
    joint_matrix<sub_group, T, use::a, M, K, layout::row_major> ta[Count];
    joint_matrix<sub_group, T, use::b, K, N, layout::row_major> tb[Count];
    joint_matrix<sub_group, float, use::accumulator, M, N> sum[Count * Count];
    TENON_UNROLL
    for (int t = 0; t < Count * Count; ++t) joint_matrix_fill(sg, sum[t], 0.0F);
    for (int i = 0; i < k; i += K) {
      TENON_UNROLL
      for (std::size_t t = 0; t < Count; ++t) {
        joint_matrix_load(sg, ta[t], a + (row + t * M) * k + i, k);
        joint_matrix_load(sg, tb[t], b + index_t{i} * n + col + t * N, n);
      }
      TENON_UNROLL
      for (int t = 0; t < Count * Count; ++t)
        joint_matrix_mad(sg, sum[t], ta[t / Count], tb[t % Count], sum[t]);
    }
    TENON_UNROLL
    for (std::size_t t = 0; t < std::size_t{Count} * Count; ++t) {
      joint_matrix_store(sg, sum[t], d + (row + t / Count * M) * n + col + t % Count * N, n,
                         layout::row_major);
    }
  }
};

template <class Kernel>
Kernel kernel_for(const measure::trial& product, int call) {
  using T = typename Kernel::input;
  const problem_shape& shape = product.spec().shape;
  return {static_cast<const T*>(product.a(call).data), static_cast<const T*>(product.b(call).data),
          static_cast<float*>(product.d(call).data), static_cast<int>(shape.n),
          static_cast<int>(shape.k)};
}

template <class Kernel>
measure::contestant launched(const char* name, const queue& q, const measure::trial& product) {
  return {name, [&q, &product](int call) {
            const problem_shape& shape = product.spec().shape;
            launch(q, grid{shape.m / Kernel::rows, shape.n / Kernel::cols},
                   kernel_for<Kernel>(product, call));
          }};
}

}  // namespace tenon::bench
