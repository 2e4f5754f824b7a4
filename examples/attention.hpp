// Attention's forward pass, softmax(q·kᵀ/√width)·v, with the online softmax of FlashAttention.
#pragma once

#include <cmath>
#include <tenon/tenon.hpp>

namespace example {
using namespace tenon;

/// A problem for each head. m counts the queries, and k the keys.
struct attention_schedule : tile_schedule {
  bool causal;

  TENON_DEVICE bool needs(const block_tile& tile, index_t first_key, index_t /*end*/) const {
    return !causal || first_key < tile.row + tile.rows;
  }
};

template <int Width>
struct attention_body {
  float scale;  ///< Times log2(e), for fast_exp2.
  bool causal;

  template <class Group, class Stages>
  TENON_INLINE void operator()(Group& group, const block_tile& tile, Stages& stages) const {
    const auto sg = group.get_sub_group();
    block_accumulator<Group, axis::k> scores(group);
    block_accumulator<Group, Width> out(group);
    joint_vector<decltype(scores), per::row> top, total, fresh, shrink;
    joint_vector_fill(sg, top, -1e30F);
    joint_vector_fill(sg, total, 0);
    const float c = scale;

    const auto [q] = stages.resident();
    for (auto [k, v] : stages) {
      block_mul(group, scores, q, k);
      block_wait(group, scores, out);
      const block_tile at = block_subtile(group, scores);
      if (at.cols < int(scores.cols) || (causal && at.col + at.cols > tile.row + 1)) {
        const int last = at.cols - 1, diagonal = causal ? static_cast<int>(at.row - at.col) : last;
        joint_matrix_apply(sg, scores, [=](float& x, int row, int col) {
          x = col > last || col > diagonal + row ? -INFINITY : x;
        });
      }
      joint_matrix_reduce(sg, scores, fresh, maximum{});
      shrink = top;
      // The maximum may lag by 8, so that most steps need not rescale `out`.
      joint_vector_apply(sg, top, fresh, [c](float& t, float f) { t = f * c > t + 8 ? f * c : t; });
      joint_vector_apply(sg, shrink, top, [](float& s, float t) { s = fast_exp2(s - t); });
      joint_matrix_broadcast(sg, scores, top, [c](float& x, float t) { x = fast_exp2(x * c - t); });
      joint_matrix_reduce(sg, scores, fresh, plus{});
      joint_vector_apply(sg, total, shrink, [](float& t, float s) { t *= s; });
      joint_vector_apply(sg, total, fresh, [](float& t, float f) { t += f; });
      if (joint_vector_any_of(sg, shrink, [](float s) { return s != 1; }))
        joint_matrix_broadcast(sg, out, shrink, [](float& x, float s) { x *= s; });
      block_mad(group, out, scores, v);
    }
    block_wait(group, out);
    joint_vector_apply(sg, total, [](float& t) { t = t == 0 ? 0 : 1 / t; });
    joint_matrix_broadcast(sg, out, total, [](float& x, float t) { x *= t; });
    block_store(group, out, block_output<0>(group));
  }
};

/// Each view has a matrix of tokens by Width for each head.
template <int Width, class T, class Pipeline = tuned_pipeline>
void attention(const queue& on, index_t heads, batched_view<const T> q, batched_view<const T> k,
               batched_view<const T> v, batched_view<T> out, bool causal, Pipeline pipeline = {}) {
  for_each_tile(on, attention_schedule{{q.first.rows, Width, k.first.rows, heads}, causal},
                inputs(resident<axis::m, Width>(q), streamed<Width, axis::k>(transposed(k)),
                       streamed<axis::k, Width>(v)),
                outputs(out), attention_body<Width>{1.44269504F / std::sqrt(float{Width}), causal},
                pipeline);
}

}  // namespace example
