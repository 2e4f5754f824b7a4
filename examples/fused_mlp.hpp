// Two layers, y = relu(x·w1)·w2, 64 wide. The weights and the activations stay in tiles, so memory
// sees only x and y.
#pragma once

#include <tenon/tiles.hpp>

struct fused_mlp {
  static constexpr int width = 64;
  static constexpr int step = 16;

  const tenon::bfloat16 *x, *w1, *w2;
  tenon::bfloat16* y;
  tenon::index_t rows;

  /// Each work-group loads the weights once and takes many rows, so the grid need only fill the
  /// device.
  static tenon::grid grid(const tenon::queue& q) { return tenon::grid{8 * q.info().compute_units}; }

  TENON_DEVICE void operator()(tenon::work_group group) const {
    using namespace tenon;
    const sub_group sg = group.get_sub_group();
    joint_matrix<sub_group, bfloat16, use::b, width, width, layout::row_major> first, second;
    joint_matrix_load(sg, first, w1, width);
    joint_matrix_load(sg, second, w2, width);

    joint_matrix<sub_group, bfloat16, use::a, step, width, layout::row_major> activations;
    joint_matrix<sub_group, float, use::accumulator, step, width> sum;
    const auto stride = static_cast<index_t>(group.get_group_range(0)) * step;
    for (auto row = static_cast<index_t>(group.get_group_id(0)) * step; row < rows; row += stride) {
      if (row + 2 * stride < rows) {
        joint_matrix_prefetch<step, width>(sg, x + (row + 2 * stride) * width, width,
                                           layout::row_major, cache_level::L2);
      }
      joint_matrix_load_checked(sg, activations, x, width, rows, width, row, 0);
      joint_matrix_fill(sg, sum, 0.0f);
      joint_matrix_mad(sg, sum, activations, first, sum);
      joint_matrix_apply(sg, sum, [](float& value) { value = value > 0 ? value : 0; });

      joint_matrix_copy(sg, sum, activations);
      joint_matrix_fill(sg, sum, 0.0f);
      joint_matrix_mad(sg, sum, activations, second, sum);
      joint_matrix_copy(sg, sum, activations);
      joint_matrix_store_checked(sg, activations, y, width, rows, width, row, 0);
    }
  }

  /// Element i of y, in plain arithmetic, from the operands on the host.
  double expected(tenon::index_t i) const {
    double result = 0;
    for (int hidden = 0; hidden < width; ++hidden) {
      double sum = 0;
      for (int j = 0; j < width; ++j)
        sum += static_cast<double>(x[i / width * width + j]) * w1[j * width + hidden];
      result += static_cast<double>(tenon::bfloat16(sum > 0 ? sum : 0)) *
                w2[tenon::index_t{hidden} * width + i % width];
    }
    return result;
  }
};
