#include <vector>

#include "soak/device_matrix.hpp"
#include "soak/soak.hpp"
#include "support/dice.hpp"
#include "tenon/conv.hpp"

namespace tenon::test {

/// The sites of a cube, and for each cell its row or -1.
struct site_table {
  matrix_view<const std::int32_t> coords;
  std::int32_t* rows;
  index_t side;

  TENON_INLINE void operator()(index_t row) const {
    rows[(coords(row, 0) * side + coords(row, 1)) * side + coords(row, 2)] =
        static_cast<std::int32_t>(row);
  }
};

/// A kernel of 3 with a padding of 1, by the formula i = o·stride - 1 + t.
struct layer_values {
  site_table inputs, outputs;
  int stride;
  index_t in, out;
  pattern features, weights, gradient;

  /// The row that a tap joins to this one, or -1.
  TENON_INLINE index_t partner(index_t row, index_t tap, bool of_output) const {
    const site_table& to = of_output ? inputs : outputs;
    index_t cell = 0;
    for (int axis = 0, digit = 9; axis < 3; ++axis, digit /= 3) {
      const int shift = static_cast<int>(tap) / digit % 3 - 1;
      const int own = (of_output ? outputs : inputs).coords(row, axis);
      const int other = of_output ? own * stride + shift : (own - shift + stride) / stride - 1;
      if (other < 0 || other >= to.side || (!of_output && other * stride + shift != own)) return -1;
      cell = cell * to.side + other;
    }
    return to.rows[cell];
  }
};

struct forward_value : layer_values {
  TENON_INLINE int operator()(index_t, index_t row, index_t col) const {
    int sum = 0;
    for (int tap = 0; tap < 27; ++tap) {
      const index_t from = partner(row, tap, true);
      for (index_t i = 0; from >= 0 && i < in; ++i)
        sum += features(0, from, i) * weights(tap, i, col);
    }
    return sum;
  }
};

struct feature_gradient_value : layer_values {
  TENON_INLINE int operator()(index_t, index_t row, index_t col) const {
    int sum = 0;
    for (int tap = 0; tap < 27; ++tap) {
      const index_t to = partner(row, tap, false);
      for (index_t o = 0; to >= 0 && o < out; ++o) sum += gradient(0, to, o) * weights(tap, col, o);
    }
    return sum;
  }
};

struct weight_gradient_value : layer_values {
  TENON_INLINE int operator()(index_t tap, index_t i, index_t o) const {
    int sum = 0;
    for (index_t row = 0; row < outputs.coords.rows; ++row) {
      const index_t from = partner(row, tap, true);
      if (from >= 0) sum += features(0, from, i) * gradient(0, row, o);
    }
    return sum;
  }
};

int soak_convolution(const queue& q, std::uint32_t number, int repeats) {
  constexpr matrix_type types[] = {matrix_type::fp16, matrix_type::bf16, matrix_type::fp32,
                                   matrix_type::fp64};
  dice roll(number);
  const matrix_type type = types[number % 4];
  const int stride = 1 + static_cast<int>(number / 4 % 2);
  const index_t side = q.kind() == device_kind::cpu ? 16 : 64;
  const index_t in = roll.pick({5, 16, 32, 64, 72, 128, 192}),
                out = roll.pick({7, 16, 32, 64, 128, 256});

  std::vector<std::int32_t> cells;
  for (index_t cell = 0; cell < side * side * side; ++cell) {
    if (!roll.one_in(3)) continue;
    for (const index_t at : {cell % side, cell / side % side, cell / side / side})
      cells.push_back(static_cast<std::int32_t>(at));
  }
  const buffer<std::int32_t> sites(q, cells);
  const matrix_view<const std::int32_t> coords{sites.data(), cells.size() / 3, 3};
  conv_geometry geometry;
  geometry.form = stride == 1 ? conv_form::submanifold : conv_form::regular;
  geometry.stride.fill(stride);
  geometry.padding.fill(stride - 1);
  geometry.grid.fill(side);
  const neighbour_map first(q, coords, geometry);

  const std::vector<std::int32_t> absent(side * side * side, -1);
  const buffer<std::int32_t> input_rows(q, absent), output_rows(q, absent);
  const layer_values values{{coords, input_rows.data(), side},
                            {first.output_coords(), output_rows.data(), side / stride},
                            stride,
                            in,
                            out,
                            {number},
                            {number + 1},
                            {number + 2}};
  const index_t inputs = first.inputs(), outputs = first.outputs();
  detail::for_each_index(q, inputs, values.inputs);
  detail::for_each_index(q, outputs, values.outputs);
  const buffer<float> expected[] = {
      reference(q, 1, outputs, out, forward_value{values}, 27 * in),
      reference(q, 1, inputs, in, feature_gradient_value{values}, 27 * out),
      reference(q, 27, in, out, weight_gradient_value{values}, outputs)};

  const auto make = [&](index_t count, index_t rows, index_t cols) {
    return device_matrix(q, type, count, rows, cols, {cols + 8 * roll.below(2), 1});
  };
  const device_matrix features = make(1, inputs, in), weights = make(27, in, out),
                      gradient = make(1, outputs, out);
  const device_matrix results[] = {make(1, outputs, out), make(1, inputs, in), make(27, in, out)};
  features.fill(values.features);
  weights.fill(values.weights);
  gradient.fill(values.gradient);
  const auto by_tap = [](const device_matrix& m) {
    return any_weights{m.view(), 27, m.batch_stride()};
  };

  neighbour_map map = first;
  conv_geometry unbounded = geometry;
  if (stride == 1) unbounded.grid = {};
  for (int i = 0; i < repeats; ++i) {
    if (i % 16 == 7) map = neighbour_map(q, coords, geometry);
    // Such a map does not wait, and serves before the host knows that it has no duplicates.
    if (i % 16 == 15) map = neighbour_map(q, coords, unbounded, {.allows_duplicates = true});
    sparse_conv(q, map, features.view(), by_tap(weights), results[0].view());
    sparse_conv_feature_gradient(q, map, gradient.view(), by_tap(weights), results[1].view());
    sparse_conv_weight_gradient(q, map, features.view(), gradient.view(), by_tap(results[2]));
    for (int which = 0; which < 3; ++which) results[which].check(expected[which]);
  }
  for (int which = 0; which < 3; ++which) {
    EXPECT_TRUE(results[which].was_always_right())
        << "convolution " << number << ": " << name_of(type) << ", stride " << stride << ", " << in
        << " to " << out << " channels, result " << which;
  }
  return 3 * repeats;
}

}  // namespace tenon::test
