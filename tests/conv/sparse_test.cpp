#include <array>
#include <map>
#include <set>

#include "conv/operands.hpp"
#include "support/errors.hpp"

namespace tenon::test {
namespace {

using cell = std::array<index_t, 3>;

std::vector<cell> random_cells(dice& roll, index_t count, const cell& grid) {
  std::set<cell> seen;
  std::vector<cell> cells;
  for (index_t i = 0; i < count; ++i) {
    const cell one{roll.below(grid[0]), roll.below(grid[1]), roll.below(grid[2])};
    if (seen.insert(one).second) cells.push_back(one);
  }
  return cells;
}

std::map<cell, index_t> rows_of_outputs(const neighbour_map& map) {
  matrix_view<const std::int32_t> coords = map.output_coords();
  std::vector<std::int32_t> copy(coords.rows * coords.row_stride);
  if (!copy.empty())
    test_queue().copy(copy.data(), coords.data, copy.size() - coords.row_stride + 3);
  test_queue().wait();
  coords.data = copy.data();
  std::map<cell, index_t> rows;
  for (index_t row = 0; row < coords.rows; ++row)
    rows[{coords(row, 0), coords(row, 1), coords(row, 2)}] = row;
  return rows;
}

/// By the formulas of conv_form.
std::vector<term> terms_of(const std::vector<cell>& inputs, const conv_geometry& g,
                           const neighbour_map& map) {
  const std::map<cell, index_t> outputs = rows_of_outputs(map);
  std::vector<term> terms;
  for (index_t number = 0; number < std::ssize(inputs) * map.taps(); ++number) {
    const index_t row = number / map.taps(), tap = number % map.taps();
    const cell t{tap / g.kernel[2] / g.kernel[1], tap / g.kernel[2] % g.kernel[1],
                 tap % g.kernel[2]};
    cell o{};
    bool lands = true;
    for (int a = 0; a < 3; ++a) {
      const index_t i = inputs[row][a], shift = t[a] * g.dilation[a] - g.padding[a];
      o[a] = g.form == conv_form::regular      ? (i - shift) / g.stride[a]
             : g.form == conv_form::transposed ? i * g.stride[a] + shift
                                               : i - (t[a] - g.kernel[a] / 2) * g.dilation[a];
      lands &= o[a] >= 0 && o[a] < map.output_grid()[a] &&
               (g.form != conv_form::regular || o[a] * g.stride[a] + shift == i);
    }
    if (lands && (g.form != conv_form::submanifold || outputs.contains(o)))
      terms.push_back({row, tap, outputs.at(o)});
  }
  return terms;
}

/// Small whole numbers sum exactly, so each result must be the exact one, rounded once.
template <class T>
void check_layer(dice& roll, const conv_geometry& geometry, index_t sites, bool is_inverted) {
  const queue& q = test_queue();
  const std::vector<cell> cells = random_cells(roll, sites, geometry.grid);
  const matrix<std::int32_t> coords(std::ssize(cells), 3, roll.place(std::ssize(cells), 3, false),
                                    [&](index_t row, index_t axis) { return cells[row][axis]; });
  neighbour_map map(q, coords.view(), geometry);
  std::vector<term> terms = terms_of(cells, geometry, map);
  ASSERT_EQ(map.pairs(), std::ssize(terms));
  if (is_inverted) {
    map = map.inverted();
    for (term& pair : terms) std::swap(pair.input, pair.output);
  }

  conv_operands<T> x(roll, map.inputs(), map.outputs(), map.taps());
  sparse_conv(q, map, x.features.view(), x.by_tap(x.weights), x.out.view(),
              {.bias = x.bias.view(), .activation = activation::relu});
  sparse_conv_feature_gradient(q, map, x.gradient.view(), x.by_tap(x.weights),
                               x.for_features.view());
  sparse_conv_weight_gradient(q, map, x.features.view(), x.gradient.view(),
                              x.by_tap(x.for_weights));
  conv_bias_gradient(q, x.gradient.view(), x.for_bias.view());
  x.check(terms, 0);
}

template <class T>
void check_random_layers() {
  dice roll(sizeof(T));
  for (int round = 0; round < 18; ++round) {
    SCOPED_TRACE(round);
    const auto sizes = [&](index_t least, index_t count) {
      return cell{least + roll.below(count), least + roll.below(count), least + roll.below(count)};
    };
    conv_geometry geometry{sizes(1, 3), conv_form{round % 3}, sizes(1, 2),
                           sizes(0, 2), sizes(1, 2),          sizes(6, 4)};
    if (geometry.form == conv_form::submanifold) {
      geometry.stride.fill(1);
      geometry.padding.fill(0);
    }
    check_layer<T>(roll, geometry, round < 15 ? roll.below(260) : 0, round % 2 == 1);
  }
}

TEST(sparse_conv, f32) { check_random_layers<float>(); }
TEST(sparse_conv, f64) { check_random_layers<double>(); }
TEST(sparse_conv, bf16) { check_random_layers<bfloat16>(); }
TEST(sparse_conv, f16) { check_random_layers<half>(); }

/// A CPU looks for 32 taps at a time, and for only half of an odd kernel's.
TEST(sparse_conv, kernels_of_many_taps) {
  dice roll(5);
  for (const cell& kernel : {cell{7, 7, 7}, cell{4, 4, 4}, cell{6, 5, 5}})
    check_layer<float>(roll, {.kernel = kernel, .grid = {6, 7, 8}}, 100, /*is_inverted=*/false);
  for (const conv_form form : {conv_form::regular, conv_form::transposed})
    check_layer<float>(roll, {.kernel = {5, 5, 3}, .form = form, .grid = {9, 9, 9}}, 100, false);
}

TEST(sparse_conv, bad_arguments_are_named) {
  const queue& q = test_queue();
  const matrix<std::int32_t> twice(2, 3, all(5)),
      line(2, 3, [](index_t row, index_t) { return row; });
  EXPECT_TRUE(
      fails_with("(5, 5, 5) is a duplicate", [&] { neighbour_map(q, twice.view()).taps(); }));
  const neighbour_map map(q, line.view(), {.kernel = {1, 1, 1}});
  const matrix<float> x(2, 2, all(1)), w(2, 2, all(1)), tall(3, 2, all(0));
  const matrix<double> wide(2, 2, all(0));
  const auto run = [&](const any_weights& weights, const any_view& out) {
    return [=, &q, &x] { sparse_conv(q, map, x.view(), weights, out); };
  };
  EXPECT_TRUE(fails_with("out is 3 x 2", run({w.view(), 1, 0}, tall.view())));
  EXPECT_TRUE(fails_with("out is f64", run({w.view(), 1, 0}, wide.view())));
  EXPECT_TRUE(fails_with("out overlaps features", run({w.view(), 1, 0}, x.view())));
  EXPECT_TRUE(fails_with("weights has 2 taps", run({w.view(), 2, 0}, x.view())));
}

}  // namespace
}  // namespace tenon::test
