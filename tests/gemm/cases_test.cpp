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
  constexpr index_t k = 65536;
  const matrix<bfloat16> a(1, k, all(1));
  const matrix<bfloat16> b(k, 1, [](index_t row, index_t) { return row < k / 2 ? 2 : -1; });
  for (const pipeline_choice pipeline : {pipeline_choice::automatic, pipeline_choice::generic}) {
    matrix<float> d(1, 1, all(3));
    gemm(test_queue(), a.view(), b.view(), d.view(), {0.5, 2, d.view(), pipeline});
    EXPECT_TRUE(holds(d, all(16390)));
  }
}

TEST(gemm_cases, f32_is_not_tf32) {
  const matrix<float> a(256, 256, all(1 + 0x1p-20));
  const matrix<float> identity(256, 256,
                               [](index_t row, index_t col) { return row == col ? 1 : 0; });
  matrix<float> d(256, 256, all(0));
  gemm(test_queue(), a.view(), identity.view(), d.view());
  EXPECT_TRUE(holds(d, all(1 + 0x1p-20)));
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

template <class T>
void check_against_guards(index_t m, index_t n, index_t k) {
  const guarded_memory for_a(m * k * sizeof(T)), for_b(k * n * sizeof(T)), for_d(m * n * sizeof(T));
  const matrix_view<T> a{for_a.tail<T>(m * k), m, k};
  const matrix_view<T> b{for_b.tail<T>(k * n), k, n};
  const matrix_view<T> d{for_d.tail<T>(m * n), m, n};
  std::fill_n(a.data, m * k, T(1));
  std::fill_n(b.data, k * n, T(1));
  for (int form = 0; form < 8; ++form) {
    std::fill_n(d.data, m * n, T(0));
    gemm(test_queue(), (form & 1) != 0 ? matrix_view<T>{a.data, m, k, 1, m} : a,
         (form & 2) != 0 ? matrix_view<T>{b.data, k, n, 1, k} : b, d,
         {1, 1, d, (form & 4) != 0 ? pipeline_choice::generic : pipeline_choice::automatic});
    test_queue().wait();
    EXPECT_EQ(std::count(d.data, d.data + m * n, T(k)), m * n) << "form " << form;
  }
}

TEST(gemm_cases, nothing_outside_the_operands_is_touched) {
  check_against_guards<half>(33, 37, 35);
  check_against_guards<bfloat16>(33, 37, 35);
  check_against_guards<bfloat16>(40, 24, 56);
  check_against_guards<float>(33, 37, 35);
  check_against_guards<float>(5, 40, 9);
  check_against_guards<double>(33, 37, 35);
}

TEST(gemm_cases, strides_may_be_negative_or_zero) {
  const matrix<float> x(2, 2, [](index_t row, index_t col) { return 2 * row + col + 1; });
  matrix<float> d(2, 2, all(0));
  gemm(test_queue(), matrix_view<float>{x.view().data + 2, 2, 2, -2, 1}, x.view(), d.view());
  EXPECT_EQ(d.fetch().allocation(), (std::vector<float>{15, 22, 7, 10}));
  gemm(test_queue(), matrix_view<float>{x.view().data, 2, 2, 0, 1}, x.view(), d.view());
  EXPECT_EQ(d.fetch().allocation(), (std::vector<float>{7, 10, 7, 10}));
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
