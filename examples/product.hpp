// The smallest matrix product: one 16×16 tile a work-group, for sizes that 16 divides.
#pragma once

#include <tenon/tenon.hpp>

struct product {
  const tenon::bfloat16 *a, *b;
  float* d;
  int n, k;

  TENON_DEVICE void operator()(tenon::work_group group) const {
    using namespace tenon;
    const sub_group sg = group.get_sub_group();
    const std::size_t row = group.get_group_id(0) * 16, col = group.get_group_id(1) * 16;
    joint_matrix<sub_group, bfloat16, use::a, 16, 16, layout::row_major> ta;
    joint_matrix<sub_group, bfloat16, use::b, 16, 16, layout::row_major> tb;
    joint_matrix<sub_group, float, use::accumulator, 16, 16> sum;
    joint_matrix_fill(sg, sum, 0.0f);
    for (int i = 0; i < k; i += 16) {
      joint_matrix_load(sg, ta, a + row * k + i, k);
      joint_matrix_load(sg, tb, b + i * n + col, n);
      joint_matrix_mad(sg, sum, ta, tb, sum);
    }
    joint_matrix_store(sg, sum, d + row * n + col, n, layout::row_major);
  }
};
