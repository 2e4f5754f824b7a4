// A product of any sizes. Checked loads read zeros past the edges, so no edge needs code of its
// own.
#pragma once

#include <tenon/tiles.hpp>

struct ragged_gemm {
  static constexpr int size = 32;

  const tenon::bfloat16 *a, *b;
  float* d;
  tenon::index_t m, n, k;

  tenon::grid grid() const { return tenon::grid{(m + size - 1) / size, (n + size - 1) / size}; }

  TENON_DEVICE void operator()(tenon::work_group group) const {
    using namespace tenon;
    const sub_group sg = group.get_sub_group();
    const auto row = static_cast<index_t>(group.get_group_id(0)) * size;
    const auto col = static_cast<index_t>(group.get_group_id(1)) * size;
    joint_matrix<sub_group, bfloat16, use::a, size, size, layout::row_major> ta;
    joint_matrix<sub_group, bfloat16, use::b, size, size, layout::row_major> tb;
    joint_matrix<sub_group, float, use::accumulator, size, size> sum;
    joint_matrix_fill(sg, sum, 0.0f);
    for (index_t i = 0; i < k; i += size) {
      // The array's start, stride, height and width, and then the tile's place in it.
      joint_matrix_load_checked(sg, ta, a, k, m, k, row, i);
      joint_matrix_load_checked(sg, tb, b, n, k, n, i, col);
      joint_matrix_mad(sg, sum, ta, tb, sum);
    }
    joint_matrix_store_checked(sg, sum, d, n, layout::row_major, m, n, row, col);
  }
};
