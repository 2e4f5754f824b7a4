// Calls on large single-lane tiles, none of which may leave scalar arithmetic.
#include <cstddef>
#include <tenon/tiles.hpp>

#ifndef __CUDA_ARCH__
using namespace tenon;
using tile = joint_matrix<sub_group, float, use::accumulator, 96, 256>;
using row_values = joint_vector<tile, per::row>;

float global_scale = 1;

void scale(sub_group sg, tile& x) {
  joint_matrix_apply(sg, x, [](float& own) { own *= global_scale; });
}

void mask(sub_group sg, tile& x, std::size_t width, std::size_t offset) {
  joint_matrix_apply(sg, x, [&](float& own, std::size_t row, std::size_t col) {
    own *= detail::select(col >= width || col > row + offset, 0.0F, 2.0F);
  });
}

void gate(sub_group sg, tile& x, tile& y, const float& c) {
  joint_matrix_apply(sg, x, y, [&](float& a, float& b) { a = fast_exp2(a * c) * b; });
}

void softmax(sub_group sg, tile& x, row_values& tops, row_values& sums, const float& c) {
  joint_matrix_reduce(sg, x, tops, maximum{});
  joint_matrix_broadcast(sg, x, tops,
                         [&](float& own, float top) { own = fast_exp2(own * c - top); });
  joint_matrix_reduce(sg, x, sums, plus{});
  joint_vector_apply(sg, sums, [](float& sum) { sum = 1 / sum; });
}
#endif
