// The same product with its operands staged in local memory, as tuned SYCL programs have it.
#pragma once

#include "tiled_product.hpp"

namespace tenon_bench {

/// A work-group of four sub-groups of 32 makes 128×128 of D, with 4×4 tiles in each.
struct staged_product {
  static constexpr int size = 128, depth = 32;
  /// Padded, so that a tile's rows lie in different banks.
  static constexpr int a_stride = depth + 8, b_stride = size + 8;
  using chunk = sycl::vec<unsigned, 4>;

  const bfloat16 *a, *b;
  float* d;
  int n, k;
  sycl::local_accessor<bfloat16> local;

  template <int Rows, int Cols>
  static void stage(int own, bfloat16* to, int to_stride, const bfloat16* from,
                    std::size_t stride) {
    TENON_LOOP(int i = 0; i < Rows * Cols / 8; i += 128) {
      const int row = (i + own) / (Cols / 8), col = (i + own) % (Cols / 8) * 8;
      *reinterpret_cast<chunk*>(to + row * to_stride + col) =
          *reinterpret_cast<const chunk*>(from + row * stride + col);
    }
  }

  void operator()(sycl::nd_item<2> item) const {
    using tiles::layout, tiles::use;
    const sycl::sub_group sg = item.get_sub_group();
    const auto own = static_cast<int>(item.get_local_id(1));
    const std::size_t row = item.get_group(0) * size, col = item.get_group(1) * size;
    const int own_row = own / 64 * 64, own_col = own / 32 % 2 * 64;
    const auto staged_a = local.get_multi_ptr<sycl::access::decorated::no>();
    const auto staged_b = staged_a + size * a_stride;
    const auto to = tiled_product<4>::global(d) + (row + own_row) * n + col + own_col;
    tiles::joint_matrix<sycl::sub_group, bfloat16, use::a, 16, 16, layout::row_major> left[4];
    tiles::joint_matrix<sycl::sub_group, bfloat16, use::b, 16, 16, layout::row_major> right[4];
    tiles::joint_matrix<sycl::sub_group, float, use::accumulator, 16, 16> sum[4][4];
    TENON_LOOP(int i = 0; i < 4; ++i) {
      TENON_LOOP(int j = 0; j < 4; ++j) joint_matrix_fill(sg, sum[i][j], 0.0F);
    }
    for (std::size_t first = 0; first < static_cast<std::size_t>(k); first += depth) {
      stage<size, depth>(own, staged_a.get(), a_stride, a + row * k + first, k);
      stage<depth, size>(own, staged_b.get(), b_stride, b + first * n + col, n);
      sycl::group_barrier(item.get_group());
      TENON_LOOP(int step = 0; step < depth; step += 16) {
        TENON_LOOP(int i = 0; i < 4; ++i) {
          joint_matrix_load(sg, left[i], staged_a + (own_row + 16 * i) * a_stride + step, a_stride);
          joint_matrix_load(sg, right[i], staged_b + step * b_stride + own_col + 16 * i, b_stride);
        }
        TENON_LOOP(int i = 0; i < 4; ++i) {
          TENON_LOOP(int j = 0; j < 4; ++j)
          joint_matrix_mad(sg, sum[i][j], left[i], right[j], sum[i][j]);
        }
      }
      sycl::group_barrier(item.get_group());
    }
    TENON_LOOP(int i = 0; i < 4; ++i) {
      TENON_LOOP(int j = 0; j < 4; ++j) {
        joint_matrix_store(sg, sum[i][j], to + 16 * i * n + 16 * j, n, layout::row_major);
      }
    }
  }
};

}  // namespace tenon_bench
