// Faults that users of similar libraries have met.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "support/expect.hpp"
#include "support/guarded_memory.hpp"
#include "tenon/gemm.hpp"

namespace tenon::test {
namespace {

TEST(gemm_cases, an_operand_scaled_by_zero_is_not_read) {
  const matrix<float> ones(17, 17, all(1));
  matrix<float> d(17, 17, all(NAN));
  gemm(test_queue(), ones.view(), ones.view(), d.view(), {.c = d.view()});
  EXPECT_TRUE(holds(d, all(17)));

  const matrix<float> nans(17, 17, all(NAN));
  const matrix<float> threes(17, 17, all(3));
  gemm(test_queue(), nans.view(), ones.view(), d.view(),
       {.alpha = 0, .beta = 2, .c = threes.view()});
  EXPECT_TRUE(holds(d, all(6)));
}

TEST(gemm_cases, a_layer_of_few_rows_is_stored_transposed) {
  constexpr index_t n = 301, k = 300;
  for (const index_t m : {16, 37, 70}) {
    const matrix<bfloat16> x(m, k, whole_numbers(1)), w(k, n, {1, k}, whole_numbers(2));
    const matrix<float> bias(1, n, whole_numbers(3));
    matrix<float> d(m, n, {n + 3, 1}, all(-1));
    gemm(test_queue(), x.view(), w.view(), d.view(), {.bias = bias.view()});
    EXPECT_TRUE(holds(d, [&](index_t row, index_t col) {
      return product_of(x, w, k)(row, col) + whole_numbers(3)(0, col);
    }));
  }
}

TEST(gemm_cases, any_size_may_be_zero) {
  const matrix_view<const bfloat16> a{nullptr, 3, 0};
  const matrix_view<const bfloat16> b{nullptr, 0, 4};
  matrix<float> d(3, 4, all(5));
  gemm(test_queue(), a, b, d.view(), {.alpha = INFINITY, .beta = 2, .c = d.view()});
  EXPECT_TRUE(holds(d, all(10)));
  gemm(test_queue(), a, b, d.view());
  EXPECT_TRUE(holds(d, all(0)));
  EXPECT_NO_THROW(gemm(test_queue(), b, matrix_view<const bfloat16>{nullptr, 4, 0},
                       matrix_view<float>{nullptr, 0, 0}));
}

TEST(gemm_cases, a_group_may_hold_empty_problems) {
  const matrix<half> ones(130, 130, all(1));
  const matrix_view<const half> no_columns{nullptr, 3, 0}, no_rows{nullptr, 0, 4};
  for (const double beta : {0, 2}) {
    matrix<float> first(130, 130, all(1)), middle(3, 4, all(5)), last(130, 130, all(2));
    const matrix_view<float> nothing{nullptr, 0, 0};
    grouped_gemm(test_queue(),
                 {{ones.view(), ones.view(), first.view(), first.view()},
                  {no_columns, no_rows, middle.view(), middle.view()},
                  {no_rows, matrix_view<const half>{nullptr, 4, 0}, nothing, nothing},
                  {ones.view(), ones.view(), last.view(), last.view()}},
                 {.beta = beta});
    EXPECT_TRUE(holds(first, all(130 + beta)));
    EXPECT_TRUE(holds(middle, all(5 * beta)));
    EXPECT_TRUE(holds(last, all(130 + 2 * beta)));
  }
  EXPECT_NO_THROW(grouped_gemm(test_queue(), {}));
}

TEST(gemm_cases, a_large_batch_is_not_bound_by_a_grid) {
  constexpr index_t count = 70000;
  const matrix<float> a(count, 2, [](index_t row, index_t col) { return col == 0 ? row : 1; });
  const matrix<float> b(2 * count, 1, [](index_t row, index_t) { return 2 - row % 2; });
  matrix<float> d(count, 1, all(0));
  gemm(test_queue(), matrix_view<float>{a.view().data, 1, 2},
       matrix_view<float>{b.view().data, 2, 1}, matrix_view<float>{d.view().data, 1, 1},
       {.batch = {count, 2, 2, 1}});
  EXPECT_TRUE(holds(d, [](index_t row, index_t) { return 2 * row + 1; }));
}

/// Three lines of 1, 2 and 3, which each operand in turn takes as its rows or as its batch.
TEST(gemm_cases, offsets_of_bytes_pass_two_to_the_31) {
  const queue& q = test_queue();
  constexpr index_t stride = (index_t{1} << 30) + 8;
  const buffer<std::int8_t> wide(q, 2 * stride + 16);
  for (int row = 0; row < 3; ++row) {
    q.copy(wide.data() + row * stride,
           std::vector<std::int8_t>(4, static_cast<std::int8_t>(row + 1)).data(), 4);
    q.wait();
  }
  const matrix_view<std::int8_t> lines{wide.data(), 3, 4, stride, 1}, line{wide.data(), 1, 4};
  const matrix<std::int8_t> ones(4, 1, all(1));
  const auto expect_fours = [&](auto multiply) {
    matrix<std::int32_t> d(3, 1, all(0));
    multiply(d.view());
    EXPECT_TRUE(holds(d, [](index_t row, index_t) { return 4 * (row + 1); }));
  };
  expect_fours([&](auto d) { gemm(q, lines, ones.view(), d); });
  expect_fours(
      [&](auto d) { gemm(q, ones.view().transposed(), lines.transposed(), d.transposed()); });
  expect_fours([&](auto d) {
    gemm(q, line, ones.view(), matrix_view<std::int32_t>{d.data, 1, 1},
         {.batch = {3, stride, 0, 1}});
  });

  const matrix_view<std::int8_t> c{wide.data(), 3, 1, stride, 1},
      d{wide.data() + 8, 3, 1, stride, 1};
  gemm(q, lines, ones.view(), d, {.beta = 1, .c = c});
  gemm(q, line, ones.view(), matrix_view<std::int8_t>{d.data + 1, 1, 1},
       {.beta = 2,
        .c = matrix_view<std::int8_t>{c.data, 1, 1},
        .batch = {3, stride, 0, stride, stride}});
  for (int row = 0; row < 3; ++row) {
    std::array<std::int8_t, 2> found{};
    q.copy(found.data(), &d(row, 0), 2);
    q.wait();
    EXPECT_EQ(found[0], 5 * (row + 1));
    EXPECT_EQ(found[1], 6 * (row + 1));
  }
}

TEST(gemm_cases, offsets_pass_two_to_the_31) {
  const queue& q = test_queue();
  constexpr index_t stride = (index_t{1} << 30) + 8;
  // Only the pages that are touched take memory on a CPU.
  const buffer<half> wide(q, 2 * stride + 16);
  for (int row = 0; row < 3; ++row) {
    const std::vector<half> values(4, half(row + 1));
    q.copy(wide.data() + row * stride, values.data(), values.size());
    q.wait();
  }
  const matrix<half> ones(4, 1, all(1));
  const matrix_view<half> d{wide.data() + 8, 3, 1, stride, 1};
  gemm(q, matrix_view<const half>{wide.data(), 3, 4, stride, 1}, ones.view(), d);
  for (int row = 0; row < 3; ++row) {
    half found = 0;
    q.copy(&found, &d(row, 0), 1);
    q.wait();
    EXPECT_EQ(found, 4.0F * static_cast<float>(row + 1));
  }
}

TEST(gemm_cases, scales_apply_once_to_a_split_sum) {
  const matrix<float> bias(1, 1, all(1));
  for (const pipeline_choice pipeline : {pipeline_choice::automatic, pipeline_choice::generic}) {
    // The generic pipeline multiplies a whole tile for the one element.
    const index_t k = pipeline == pipeline_choice::generic ? 4096 : 65536;
    const matrix<bfloat16> a(1, k, all(1));
    const matrix<bfloat16> b(k, 1, [k](index_t row, index_t) { return row < k / 2 ? 2 : -1; });
    for (const int splits : {0, 1, 2, 7, 100000}) {
      if (pipeline == pipeline_choice::generic && splits > 1 && splits != 7) continue;
      matrix<float> d(1, 1, all(3));
      gemm(test_queue(), a.view(), b.view(), d.view(),
           {.alpha = 0.5,
            .beta = 2,
            .c = d.view(),
            .pipeline = pipeline,
            .bias = bias.view(),
            .activation = activation::relu,
            .splits = splits});
      EXPECT_TRUE(holds(d, all(static_cast<double>(k) / 4 + 7))) << splits << " parts";
    }
  }
}

TEST(gemm_cases, f32_is_tf32_only_on_request) {
  const matrix<float> a(256, 256, all(1 + 0x1p-20));
  const matrix<float> identity(256, 256,
                               [](index_t row, index_t col) { return row == col ? 1 : 0; });
  matrix<float> d(256, 256, all(0));
  gemm(test_queue(), a.view(), identity.view(), d.view());
  EXPECT_TRUE(holds(d, all(1 + 0x1p-20)));
  gemm(test_queue(), a.view(), identity.view(), d.view(), {.precision = float_precision::tf32});
  EXPECT_TRUE(holds(d, all(1)));
}

TEST(gemm_cases, tf32_rounds_to_nearest) {
  const matrix<float> x(8, 8, all(1 + 0x1p-10 - 0x1p-20));
  for (const pipeline_choice pipeline : {pipeline_choice::automatic, pipeline_choice::generic}) {
    matrix<float> d(8, 8, all(0));
    gemm(test_queue(), x.view(), x.view(), d.view(),
         {.pipeline = pipeline, .precision = float_precision::tf32});
    EXPECT_TRUE(holds(d, all(8 * (1 + 0x1p-10) * (1 + 0x1p-10))));
    const matrix<std::int32_t> rows(8, 1, [](index_t row, index_t) { return 7 - row; });
    gemm(test_queue(), x.view(), x.view(), d.view(),
         {.alpha = 2,
          .pipeline = pipeline,
          .precision = float_precision::tf32,
          .gather_a = index_list{rows.view().data, 8}});
    EXPECT_TRUE(holds(d, all(16 * (1 + 0x1p-10) * (1 + 0x1p-10)))) << "gathered";
  }
}

TEST(gemm_cases, bytes_never_saturate) {
  const matrix<std::uint8_t> a(1, 2, all(255));
  const matrix<std::int8_t> b(2, 2, [](index_t, index_t col) { return col == 0 ? 127 : -128; });
  matrix<std::int32_t> d(1, 2, all(0));
  gemm(test_queue(), a.view(), b.view(), d.view());
  EXPECT_EQ(d.fetch().allocation(), (std::vector<std::int32_t>{64770, -65280}));
}

TEST(gemm_cases, small_fp8_terms_count_after_a_large_one) {
  const matrix<fp8_e4m3> a(1, 65536, [](index_t, index_t col) { return col == 0 ? 256 : 1; });
  for (const int splits : {0, 1}) {
    matrix<float> d(1, 1, all(0));
    gemm(test_queue(), a.view(), a.view().transposed(), d.view(), {.splits = splits});
    EXPECT_NEAR(static_cast<double>(d.fetch()(0, 0)), 131071, 0.002 * 131071);
  }
}

TEST(gemm_cases, sums_are_kept_in_f32) {
  const matrix<half> large(1, 4, [](index_t, index_t col) { return col < 2 ? 60000 : -60000; });
  matrix<half> zero(1, 1, all(1));
  gemm(test_queue(), large.view(), matrix<half>(4, 1, all(1)).view(), zero.view());
  EXPECT_TRUE(holds(zero, all(0)));

  const matrix<bfloat16> ones(1, 4096, all(1));
  matrix<bfloat16> count(1, 1, all(0));
  gemm(test_queue(), ones.view(), ones.view().transposed(), count.view());
  EXPECT_TRUE(holds(count, all(4096)));
}

template <class T, class D = T>
void check_against_guards(index_t m, index_t n, index_t k) {
  const guarded_memory for_a(m * k * sizeof(T)), for_b(k * n * sizeof(T)), for_d(m * n * sizeof(D));
  const matrix_view<T> a{for_a.tail(m * k, T(1)), m, k};
  const matrix_view<T> b{for_b.tail(k * n, T(1)), k, n};
  const matrix_view<D> d{for_d.tail<D>(m * n), m, n};
  for (int form = 0; form < 8; ++form) {
    std::fill_n(d.data, m * n, D(0));
    gemm(test_queue(), (form & 1) != 0 ? matrix_view<T>{a.data, m, k, 1, m} : a,
         (form & 2) != 0 ? matrix_view<T>{b.data, k, n, 1, k} : b, d,
         {1, 1, d, (form & 4) != 0 ? pipeline_choice::generic : pipeline_choice::automatic});
    test_queue().wait();
    EXPECT_EQ(std::count(d.data, d.data + m * n, D(k)), m * n) << "form " << form;
  }
}

TEST(gemm_cases, nothing_outside_the_operands_is_touched) {
  check_against_guards<half>(33, 37, 35);
  check_against_guards<bfloat16>(33, 37, 35);
  check_against_guards<bfloat16>(40, 24, 56);
  check_against_guards<float>(33, 37, 35);
  check_against_guards<float>(5, 40, 9);
  check_against_guards<double>(33, 37, 35);
  check_against_guards<std::int8_t, std::int32_t>(33, 37, 35);
  check_against_guards<std::uint8_t, std::uint8_t>(16, 48, 80);
  check_against_guards<fp8_e4m3, bfloat16>(33, 37, 35);
}

TEST(gemm_cases, strides_may_be_negative_or_zero) {
  const matrix<float> x(2, 2, [](index_t row, index_t col) { return 2 * row + col + 1; });
  matrix<float> d(2, 2, all(0));
  gemm(test_queue(), matrix_view<float>{x.view().data + 2, 2, 2, -2, 1}, x.view(), d.view());
  EXPECT_EQ(d.fetch().allocation(), (std::vector<float>{15, 22, 7, 10}));
  gemm(test_queue(), matrix_view<float>{x.view().data, 2, 2, 0, 1}, x.view(), d.view());
  EXPECT_EQ(d.fetch().allocation(), (std::vector<float>{7, 10, 7, 10}));
}

TEST(gemm_cases, d_may_be_c) {
  const matrix<float> ones(300, 300, all(1));
  matrix<float> d(300, 300, all(1));
  gemm(test_queue(), ones.view(), ones.view(), d.view(), {.beta = 1, .c = d.view()});
  EXPECT_TRUE(holds(d, all(301)));
}

TEST(gemm_cases, an_infinity_reaches_only_its_own_row_and_column) {
  const matrix<bfloat16> a(
      19, 21, [](index_t row, index_t col) { return row == 18 && col == 20 ? INFINITY : 1.0F; });
  const matrix<bfloat16> b(
      21, 23, [](index_t row, index_t col) { return row == 20 && col == 22 ? INFINITY : 1.0F; });
  matrix<float> d(19, 23, all(0));
  gemm(test_queue(), a.view(), b.view(), d.view());
  EXPECT_TRUE(
      holds(d, [](index_t row, index_t col) { return row == 18 || col == 22 ? INFINITY : 21.0F; }));
}

TEST(gemm_cases, calls_on_a_queue_run_in_order) {
  // Each product moves the columns of the last one's result along by one.
  constexpr index_t size = 512;
  const matrix<bfloat16> shift(
      size, size, [](index_t row, index_t col) { return (row + 1) % size == col ? 1 : 0; });
  matrix<bfloat16> even(size, size, whole_numbers(1));
  const matrix<bfloat16> odd(size, size, all(0));
  for (int i = 0; i < 3; ++i) {
    gemm(test_queue(), even.view(), shift.view(), odd.view());
    gemm(test_queue(), odd.view(), shift.view(), even.view());
  }
  EXPECT_TRUE(holds(even, [](index_t row, index_t col) {
    return whole_numbers(1)(row, (col + size - 6) % size);
  }));
}

}  // namespace
}  // namespace tenon::test
