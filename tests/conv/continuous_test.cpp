// The Python tests go through every option. These also run under the sanitizers, on Arm and on
// SYCL.
#include <algorithm>

#include "conv/operands.hpp"
#include "support/errors.hpp"

namespace tenon::test {
namespace {

/// Open3D's default: the radial mapping, corners aligned, and each cell weighing as a tent.
std::vector<long double> weights_of_taps(const std::array<long double, 3>& v,
                                         const std::array<index_t, 3>& size) {
  const long double largest = std::max({std::fabs(v[0]), std::fabs(v[1]), std::fabs(v[2])});
  const long double stretch = largest == 0 ? 0 : std::hypot(v[0], v[1], v[2]) / largest;
  std::vector<long double> weights(size[0] * size[1] * size[2], 1);
  for (index_t tap = 0; tap < std::ssize(weights); ++tap) {
    for (index_t axis = 0, rest = tap; axis < 3; rest /= size[2 - axis++]) {
      const long double t = (std::min(v[axis] * stretch, 1.0L) + 1) / 2 * (size[2 - axis] - 1);
      weights[tap] *= std::fmax(0, 1 - std::fabs(std::fmax(t, 0) - rest % size[2 - axis]));
    }
  }
  return weights;
}

template <class T>
void check_random_layers(double tolerance) {
  const queue& q = test_queue();
  dice roll(sizeof(T));
  for (int round = 0; round < 16; ++round) {
    SCOPED_TRACE(round);
    const index_t count = round == 0 ? 0 : 20 + roll.below(40);
    const matrix<T> points(count, 3, [&](index_t, index_t) { return roll.below(17) / 16.0; });
    const matrix<T> extent(1, 1, all(1));
    const matrix_view<const T> on_host{points.allocation().data(), count, 3};
    const search_result found = radius_search(queue("cpu"), on_host, on_host, 0.5);
    const buffer<std::int32_t> index(q, found.index.to_host());
    const buffer<std::int64_t> splits(q, found.row_splits.to_host());
    const std::array<index_t, 3> size{1 + roll.below(4), 1 + roll.below(4), 1 + roll.below(4)};

    std::vector<term> terms;
    for (index_t o = 0; o < count; ++o) {
      const index_t neighbours = found.row_splits.data()[o + 1] - found.row_splits.data()[o];
      for (index_t i = 0; i < count; ++i) {
        std::array<long double, 3> v{};
        for (int axis = 0; axis < 3; ++axis) v[axis] = 2 * (points(i, axis) - points(o, axis));
        if (v[0] * v[0] + v[1] * v[1] + v[2] * v[2] > 1) continue;
        const std::vector<long double> weights = weights_of_taps(v, size);
        for (index_t tap = 0; tap < std::ssize(weights); ++tap) {
          if (weights[tap] != 0) terms.push_back({i, tap, o, weights[tap] / neighbours});
        }
      }
    }

    const pair_terms pairs{.list = {index.data(), found.list().pairs, splits.data(), count},
                           .geometry = filter_geometry{.size = size,
                                                       .input_positions = points.view(),
                                                       .output_positions = points.view(),
                                                       .extents = extent.view(),
                                                       .align_corners = true},
                           .normalize = true};
    conv_operands<T> x(roll, count, count, size[0] * size[1] * size[2]);
    continuous_conv(q, pairs, x.features.view(), x.by_tap(x.weights), x.out.view(),
                    {.bias = x.bias.view(), .activation = activation::relu});
    const auto find = [&](const conv_gradients& results) {
      continuous_conv_gradients(q, pairs, x.features.view(), x.by_tap(x.weights), x.gradient.view(),
                                results);
    };
    if (round % 2 == 0) {
      find({x.for_features.view(), x.by_tap(x.for_weights)});
    } else {
      find({.features = x.for_features.view()});
      find({.filter = x.by_tap(x.for_weights)});
    }
    conv_bias_gradient(q, x.gradient.view(), x.for_bias.view());
    x.check(terms, tolerance);
  }
}

TEST(continuous_conv, f32) { check_random_layers<float>(1e-3); }
TEST(continuous_conv, f64) { check_random_layers<double>(1e-11); }

TEST(continuous_conv, a_list_is_checked_before_it_is_followed) {
  const queue& q = test_queue();
  const buffer<std::int32_t> pairs(q, std::vector<std::int32_t>{0, 1});
  const buffer<std::int64_t> splits(q, std::vector<std::int64_t>{0, 2});
  const matrix<float> x(2, 1, all(1)), w(1, 1, all(1)), out(1, 1, all(0));
  const pair_terms terms{.list = {pairs.data(), 2, splits.data(), 1}, .kernel_index = pairs.data()};
  EXPECT_TRUE(fails_with("pair 1 names tap 1", [&] {
    continuous_conv(q, terms, x.view(), {w.view(), 1, 0}, out.view());
  }));
  EXPECT_TRUE(fails_with("pair 1 names point 1", [&] {
    continuous_conv(q, terms, w.view(), {w.view(), 2, 0}, out.view());
  }));
}

}  // namespace
}  // namespace tenon::test
