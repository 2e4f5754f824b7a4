// log Σ exp over each row of x·w, as a contrastive loss needs it. The product is never stored: the
// rows of x stay resident while the columns of w stream past.
#pragma once

#include <cmath>
#include <tenon/tenon.hpp>

namespace example {
using namespace tenon;

struct log_sum_exp_body {
  float* result;

  template <class Group, class Stages>
  TENON_INLINE void operator()(Group& group, const block_tile& /*tile*/, Stages& stages) const {
    constexpr float log2_e = 1.44269504F;
    const auto sg = group.get_sub_group();
    block_accumulator<Group, axis::k> logits(group);
    joint_vector<decltype(logits), per::row> top, total, fresh, shrink;
    joint_vector_fill(sg, top, -1e30F);
    joint_vector_fill(sg, total, 0);

    const auto [x] = stages.resident();
    for (auto [w] : stages) {
      block_mul(group, logits, x, w);
      block_wait(group, logits);
      if (const int cols = stages.step().depth; cols < int(logits.cols)) {
        joint_matrix_apply(
            sg, logits, [cols](float& y, int /*row*/, int col) { y = col < cols ? y : -INFINITY; });
      }
      joint_matrix_reduce(sg, logits, fresh, maximum{});
      shrink = top;
      joint_vector_apply(sg, top, fresh, [](float& t, float f) { t = maximum{}(t, f); });
      joint_vector_apply(sg, shrink, top,
                         [](float& s, float t) { s = fast_exp2((s - t) * log2_e); });
      joint_matrix_broadcast(sg, logits, top,
                             [](float& y, float t) { y = fast_exp2((y - t) * log2_e); });
      joint_matrix_reduce(sg, logits, fresh, plus{});
      joint_vector_apply(sg, total, shrink, [](float& t, float s) { t *= s; });
      joint_vector_apply(sg, total, fresh, [](float& t, float f) { t += f; });
    }
    joint_vector_apply(sg, total, top, [](float& t, float most) { t = most + std::log(t); });
    const block_tile at = block_subtile(group, logits);
    joint_vector_store(sg, total, result + at.row, at.rows);
  }
};

/// x has Width columns, and w as many rows.
template <int Width, class T, class Pipeline = tuned_pipeline>
void log_sum_exp(const queue& on, matrix_view<const T> x, matrix_view<const T> w, float* result,
                 Pipeline pipeline = {}) {
  for_each_tile(on, tile_schedule{x.rows, 1, w.cols},
                inputs(resident<axis::m, Width>(x), streamed<Width, axis::k>(w)),
                log_sum_exp_body{result}, pipeline);
}

}  // namespace example
