// The epilogue's edge values, which random data would not meet.
#include <gtest/gtest.h>

#include <cmath>

#include "gemm/reference.hpp"
#include "support/dice.hpp"
#include "support/expect.hpp"
#include "tenon/kernels/activations.hpp"

namespace tenon::test {
namespace {

/// The values, as one row, times 1 and through the epilogue.
template <class D, class T = float>
std::vector<double> finished(const std::vector<T>& values, const gemm_options& options) {
  const buffer<T> row(test_queue(), values), one(test_queue(), std::vector<T>{1});
  const buffer<D> d(test_queue(), values.size());
  gemm(test_queue(), matrix_view<T>{one.data(), 1, 1}, matrix_view<T>{row.data(), 1, row.size()},
       matrix_view<D>{d.data(), 1, d.size()}, options);
  std::vector<double> results;
  for (const D value : d.to_host()) results.push_back(convert<double>(value));
  return results;
}

using doubles = std::vector<double>;

TEST(gemm_epilogue, activations_meet_their_stated_accuracy) {
  std::vector<float> points{1e-30F, -1e-30F, 1e30F, -1e30F};
  for (int i = -20000; i <= 20000; ++i) points.push_back(static_cast<float>(i) * 0.00517F);
  for (const activation kind :
       {activation::relu, activation::gelu, activation::gelu_tanh, activation::silu}) {
    const doubles single = finished<float>(points, {.activation = kind});
    const doubles twice =
        finished<double>(doubles(points.begin(), points.end()), {.activation = kind});
    for (std::size_t i = 0; i < points.size(); ++i) {
      const long double wanted = activated(kind, points[i]);
      const double size = std::max(1.0F, std::abs(points[i]));
      ASSERT_LE(std::abs(single[i] - wanted), 3e-7 * size) << points[i];
      ASSERT_LE(std::abs(twice[i] - wanted), 1e-15 * size) << points[i];
    }
  }
}

TEST(gemm_epilogue, slopes_are_the_activations_derivatives) {
  using slope = float (*)(float);
  for (const auto& [kind, of] : {std::pair<activation, slope>{activation::gelu, detail::gelu_slope},
                                 {activation::gelu_tanh, detail::gelu_tanh_slope},
                                 {activation::silu, detail::silu_slope}}) {
    for (int i = -20000; i <= 20000; ++i) {
      const float x = static_cast<float>(i) * 0.00517F;
      const long double step = 1e-6L;
      const long double wanted =
          (activated(kind, x + step) - activated(kind, x - step)) / (2 * step);
      ASSERT_LE(std::abs(of(x) - wanted), 1e-5) << x;
    }
    EXPECT_NEAR(of(-INFINITY), 0, 1e-20);
    EXPECT_EQ(of(INFINITY), 1);
    EXPECT_TRUE(std::isnan(of(NAN)));
  }
}

TEST(gemm_epilogue, keeps_nan_and_infinity) {
  for (int kind = 0; kind < 5; ++kind) {
    const doubles results = finished<float>(
        {NAN, INFINITY}, {.activation = static_cast<activation>(kind), .clamp_min = -1});
    EXPECT_TRUE(std::isnan(results[0])) << kind;
    EXPECT_EQ(results[1], INFINITY) << kind;
  }
  EXPECT_TRUE(std::isnan(finished<fp8_e4m3>({NAN}, {})[0]));
  EXPECT_TRUE(std::isnan(finished<fp8_e5m2>({NAN}, {})[0]));
}

/// A bias of any bits, added to sums of zero, is stored as `convert` rounds it.
template <class T>
void check_rounding() {
  dice random(1);
  std::vector<float> values;
  for (int i = 0; i < 8000; ++i) {
    auto bits = static_cast<std::uint32_t>(random.below(index_t{1} << 32));
    if (random.one_in(4)) bits = (bits & 0xFFFF0000) | random.pick({0x8000, 0x1000});  // A tie.
    values.push_back(detail::bit_cast<float>(bits));
  }
  const matrix<T> a(1, 1, all(0)), b(1, std::ssize(values), all(0));
  const buffer<float> bias(test_queue(), values);
  const buffer<T> d(test_queue(), values.size());
  gemm(test_queue(), a.view(), b.view(), matrix_view<T>{d.data(), 1, d.size()},
       {.bias = matrix_view<float>{bias.data(), 1, bias.size()}});
  const std::vector<T> results = d.to_host();
  for (std::size_t i = 0; i < values.size(); ++i) {
    // Only a NaN's sign is the hardware's to choose.
    const int ignored = std::isnan(values[i]) ? 0x8000 : 0;
    ASSERT_EQ(results[i].bits() | ignored, convert<T>(values[i]).bits() | ignored) << values[i];
  }
}

TEST(gemm_epilogue, rounds_ties_subnormals_and_nans_alike_on_every_target) {
  check_rounding<bfloat16>();
  check_rounding<half>();
}

TEST(gemm_epilogue, requantises_to_even_and_saturates) {
  const std::vector<float> x{1, 3, 5, -1, -3, 1000, -1000, INFINITY, NAN};
  EXPECT_EQ(finished<std::int8_t>(x, {.output_scale = 0.5}),
            (doubles{0, 2, 2, 0, -2, 127, -128, 127, 0}));
  EXPECT_EQ(finished<std::int8_t>(x, {.output_scale = 0.5, .zero_point = -7}),
            (doubles{-7, -5, -5, -7, -9, 127, -128, 127, -7}));
  EXPECT_EQ(finished<std::uint8_t>(x, {.output_scale = 0.5, .zero_point = 1}),
            (doubles{1, 3, 3, 1, 0, 255, 0, 255, 1}));
}

TEST(gemm_epilogue, saturates_fp8) {
  EXPECT_EQ(finished<fp8_e4m3>({470, -1e9F, 17, 19}, {}), (doubles{448, -448, 16, 20}));
  EXPECT_EQ(finished<fp8_e5m2>({62000, -INFINITY, 9, 11}, {}), (doubles{57344, -57344, 8, 12}));
}

TEST(gemm_epilogue, is_exact_in_integers_beyond_the_precision_of_a_float) {
  const matrix<std::int8_t> one(1, 1, all(1));
  const matrix<std::int32_t> bias(1, 1, all(2));
  matrix<std::int32_t> d(1, 1, all(1 << 29));
  gemm(test_queue(), one.view(), one.view(), d.view(),
       {.alpha = (1 << 25) + 1, .beta = 3, .c = d.view(), .bias = bias.view()});
  EXPECT_TRUE(holds(d, all((1 << 25) + 3.0 * (1 << 29) + 3)));
}

}  // namespace
}  // namespace tenon::test
