// The first half of a gated MLP, silu(x·gate)·(x·up), in one kernel: one A, two B's and two tiles.
#pragma once

#include <tenon/tenon.hpp>

namespace example {
using namespace tenon;

struct gated_body {
  template <class Group, class Stages>
  TENON_INLINE void operator()(Group& group, const block_tile& /*tile*/, Stages& stages) const {
    block_accumulator<Group> gated(group), raised(group);
    for (auto [x, gate, up] : stages) {
      block_mad(group, gated, x, gate);
      block_mad(group, raised, x, up);
    }
    block_wait(group, gated, raised);
    joint_matrix_apply(group.get_sub_group(), gated, raised,
                       [](float& g, float u) { g = silu(g) * u; });
    block_store(group, gated, block_output<0>(group));
  }
};

template <class T, class Pipeline = tuned_pipeline>
void gated_mlp(const queue& on, matrix_view<const T> x, matrix_view<const T> gate,
               matrix_view<const T> up, matrix_view<T> out, Pipeline pipeline = {}) {
  for_each_tile(on, tile_schedule{x.rows, gate.cols, x.cols},
                inputs(streamed<axis::m, axis::k>(x), streamed<axis::k, axis::n>(gate),
                       streamed<axis::k, axis::n>(up)),
                outputs(out), gated_body{}, pipeline);
}

}  // namespace example
