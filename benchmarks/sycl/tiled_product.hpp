// A bf16 product as SYCL programs write it, which builds on DPC++'s headers and on Tenon's alike.
#pragma once

#include <cstddef>
#include <sycl/sycl.hpp>

namespace tenon_bench {

namespace tiles = sycl::ext::oneapi::experimental::matrix;
using sycl::ext::oneapi::bfloat16;

#ifdef TENON_WITH_PRAGMAS
#define TENON_LOOP _Pragma("unroll") for
#else
#define TENON_LOOP for
#endif

/// A work-group is one sub-group, which holds Count×Count tiles of 16×16.
template <int Count>
struct tiled_product {
  const bfloat16 *a, *b;
  float* d;
  int n, k;

  template <class T>
  static auto global(T* pointer) {
    return sycl::address_space_cast<sycl::access::address_space::global_space,
                                    sycl::access::decorated::no>(pointer);
  }

  void operator()(sycl::nd_item<2> item) const {
    using tiles::layout, tiles::use;
    const sycl::sub_group sg = item.get_sub_group();
    const std::size_t row = item.get_group(0) * 16 * Count, col = item.get_group(1) * 16 * Count;
    const auto from_a = global(a), from_b = global(b);
    const auto to = global(d);
    tiles::joint_matrix<sycl::sub_group, bfloat16, use::a, 16, 16, layout::row_major> left[Count];
    tiles::joint_matrix<sycl::sub_group, bfloat16, use::b, 16, 16, layout::row_major> right[Count];
    tiles::joint_matrix<sycl::sub_group, float, use::accumulator, 16, 16> sum[Count][Count];
    TENON_LOOP(int i = 0; i < Count; ++i) {
      TENON_LOOP(int j = 0; j < Count; ++j) joint_matrix_fill(sg, sum[i][j], 0.0F);
    }
    for (std::size_t step = 0; step < static_cast<std::size_t>(k); step += 16) {
      TENON_LOOP(int i = 0; i < Count; ++i) {
        joint_matrix_load(sg, left[i], from_a + (row + 16 * i) * k + step, k);
        joint_matrix_load(sg, right[i], from_b + step * n + col + 16 * i, n);
      }
      TENON_LOOP(int i = 0; i < Count; ++i) {
        TENON_LOOP(int j = 0; j < Count; ++j)
        joint_matrix_mad(sg, sum[i][j], left[i], right[j], sum[i][j]);
      }
    }
    TENON_LOOP(int i = 0; i < Count; ++i) {
      TENON_LOOP(int j = 0; j < Count; ++j) {
        joint_matrix_store(sg, sum[i][j], to + (row + 16 * i) * n + col + 16 * j, n,
                           layout::row_major);
      }
    }
  }
};

}  // namespace tenon_bench
