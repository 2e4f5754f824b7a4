// Values at the ends of their types' ranges.
#include <gtest/gtest.h>

#include <cmath>

#include "support/any_matrix.hpp"
#include "support/expect.hpp"
#include "tenon/gemm_plan.hpp"

namespace tenon::test {
namespace {

/// An int32 holds 33,025 products of 255 by 255. These sums have few enough bits for f32.
class gemm_long_sums : public testing::Test {
 protected:
  static constexpr index_t m = 5, n = 20, k = 100 * 1024;
  static double left(index_t row, index_t /*k*/) { return 255 - 64 * static_cast<double>(row % 2); }
  static double right(index_t /*k*/, index_t col) { return col % 3 == 0 ? 255 : 128; }
  static double sum(index_t row, index_t col) { return k * left(row, 0) * right(0, col); }

  const queue& q = test_queue();
  const matrix<std::uint8_t> a{m, k, left}, b{k, n, right};
  matrix<float> d{m, n, {n + 3, 1}, all(1024)};
};

TEST_F(gemm_long_sums, wrap_only_in_an_int32) {
  gemm(q, a.view(), b.view(), d.view());
  EXPECT_TRUE(holds(d, sum));
  matrix<float> by_columns(m, n, {1, m}, all(0));
  gemm(q, a.view(), packed_matrix(q, b.view()), by_columns.view());
  EXPECT_TRUE(holds(by_columns, sum));
  matrix<std::int32_t> wrapped(m, n, all(0));
  gemm(q, a.view(), b.view(), wrapped.view());
  EXPECT_TRUE(holds(wrapped, [](index_t row, index_t col) {
    return static_cast<std::int32_t>(static_cast<std::int64_t>(sum(row, col)));
  }));
}

TEST_F(gemm_long_sums, meet_each_step_of_the_epilogue_once) {
  const matrix<float> bias(1, n, all(4096)), halves(m, 1, all(0.5));
  const matrix<std::int32_t> rows(m, 1, [](index_t row, index_t) { return m - 1 - row; });
  gemm_plan plan(q, a.view(), b.view(), d.view(),
                 {.alpha = -2,
                  .beta = 3,
                  .c = d.view(),
                  .scale_a = halves.view(),
                  .bias = bias.view(),
                  .clamp_min = -5e9,
                  .output_scale = 0.25,
                  .scatter_d = index_list{rows.view().data, m}});
  plan.initialize();
  plan.run();
  EXPECT_TRUE(holds(d, [](index_t row, index_t col) {
    return 0.25 * std::fmax(-5e9, 3 * 1024 + 4096 - sum(m - 1 - row, col));
  }));
}

TEST_F(gemm_long_sums, serve_batches_and_groups) {
  const matrix_view<std::uint8_t> row{a.view().data, 1, k};
  gemm(q, row, b.view(), matrix_view<float>{d.view().data, 1, n}, {.batch = {m, k, 0, n + 3}});
  EXPECT_TRUE(holds(d, sum));

  matrix<float> tall(m, n, {1, m}, all(0)), shallow(1, n, all(0));
  grouped_gemm(q, {{a.view(), b.view(), tall.view()},
                   {matrix_view<std::uint8_t>{row.data, 1, 7},
                    matrix_view<std::uint8_t>{b.view().data, 7, n}, shallow.view()}});
  EXPECT_TRUE(holds(tall, sum));
  EXPECT_TRUE(holds(shallow, [](index_t, index_t col) { return sum(0, col) / k * 7; }));
}

template <class T>
void expect_zero_at_minus_infinity() {
  const matrix<T> a(3, 1, all(-INFINITY)), b(1, 40, all(1));
  for (const activation kind : {activation::gelu, activation::gelu_tanh, activation::silu}) {
    matrix<T> d(3, 40, all(7));
    gemm(test_queue(), a.view(), b.view(), d.view(), {.activation = kind});
    EXPECT_TRUE(holds(d, all(0))) << static_cast<int>(kind);
  }
}

TEST(gemm_cases, activations_are_zero_at_minus_infinity) {
  expect_zero_at_minus_infinity<float>();
  expect_zero_at_minus_infinity<double>();
}

TEST(gemm_cases, a_packed_matrix_gives_its_values_back) {
  using enum matrix_type;
  for (const matrix_type type : {fp64, fp32, bf16, fp16, sint8, uint8, fp8_e4m3, fp8_e5m2}) {
    for (const index_t k : {0, 1, 67, 300}) {
      const index_t n = 83;
      const any_matrix b(type, 1, k, n, {n, 1}, [i = 0]() mutable { return i++ * 7 % 101; });
      std::vector<std::byte> values(k * n * size_of(type));
      test_queue().copy(values.data(), static_cast<const std::byte*>(b.view().data), values.size());
      test_queue().wait();
      EXPECT_EQ(packed_matrix(test_queue(), b.view()).to_host(), values) << name_of(type) << k;
    }
  }
}

}  // namespace
}  // namespace tenon::test
