// Small products, which are read and written where they are.
#include <gtest/gtest.h>

#include <cmath>
#include <vector>

#include "support/dice.hpp"
#include "support/guarded_memory.hpp"
#include "tenon/gemm_plan.hpp"

namespace tenon::test {
namespace {

/// Each matrix ends where unmapped memory begins, so a vector that overhangs would crash.
template <class T>
void expect_exact_beside_guards(index_t count, index_t usual_side, index_t most, int trials,
                                index_t unit = 1) {
  const auto room = static_cast<std::size_t>(count * most * most * unit * unit) * sizeof(T);
  const guarded_memory memory[] = {guarded_memory(room), guarded_memory(room),
                                   guarded_memory(room)};
  dice roll(1);
  const auto filled = [&](int which, index_t rows, index_t cols) {
    T* const data = memory[which].template tail<T>(static_cast<std::size_t>(count * rows * cols));
    for (index_t i = 0; i < count * rows * cols; ++i)
      data[i] = static_cast<T>(static_cast<float>(roll.below(5) - 2));
    return roll.one_in(3) ? matrix_view<T>(data, cols, rows).transposed()
                          : matrix_view<T>(data, rows, cols);
  };
  for (int i = 0; i < trials; ++i) {
    const auto side = [&] {
      return unit * (1 + roll.below(i % 10 == 0 ? most : roll.one_in(3) ? 4 : usual_side));
    };
    const index_t m = side(), n = side(), k = side();
    matrix_view<T> a = filled(0, m, k), b = filled(1, k, n), d = filled(2, m, n);
    gemm_options options;
    options.batch = {count, m * k, roll.one_in(4) ? 0 : k * n, m * n};
    if (roll.one_in(3)) {
      gemm_plan plan(test_queue(), a, b, d, options);
      plan.initialize();
      plan.run();
      test_queue().wait();
    } else {
      gemm(test_queue(), a, b, d, options);
      test_queue().wait();
    }
    for (index_t problem = 0; problem < count; ++problem) {
      for (index_t at = 0; at < m * n; ++at) {
        double sum = 0;
        for (index_t term = 0; term < k; ++term)
          sum += static_cast<float>(a(at / n, term)) * static_cast<float>(b(term, at % n));
        ASSERT_EQ(static_cast<float>(d(at / n, at % n)), sum)
            << "element " << at << " of " << m << " x " << n << " x " << k << ", problem "
            << problem;
      }
      a.data += m * k, b.data += options.batch.b_stride, d.data += m * n;
    }
  }
}

TEST(gemm_small, stays_inside_its_matrices) {
  expect_exact_beside_guards<float>(1, 40, 130, 300);
  expect_exact_beside_guards<double>(1, 40, 130, 300);
}

TEST(gemm_small, every_register_tile_is_right) {
  if (test_queue().kind() != device_kind::cpu) GTEST_SKIP() << "these are a CPU's tiles";
  constexpr index_t k = 5, most_rows = 33, most_cols = 81;
  dice roll(2);
  std::vector<float> a(most_rows * k), b(k * most_cols), d;
  for (auto* values : {&a, &b})
    for (float& value : *values) value = static_cast<float>(roll.below(9) - 4);
  for (index_t m = 1; m <= most_rows; ++m) {
    for (index_t n = 1; n <= most_cols; ++n) {
      d.assign(static_cast<std::size_t>(m * n), NAN);
      gemm(test_queue(), matrix_view(a.data(), m, k), matrix_view(b.data(), k, n),
           matrix_view(d.data(), m, n));
      for (index_t at = 0; at < m * n; ++at) {
        double sum = 0;
        for (index_t term = 0; term < k; ++term) sum += a[at / n * k + term] * b[term * n + at % n];
        ASSERT_EQ(d[at], sum) << "element " << at << " of " << m << " x " << n;
      }
    }
  }
}

TEST(gemm_small, batches_stay_inside_theirs) {
  const bool on_cpu = test_queue().kind() == device_kind::cpu;
  const index_t count = on_cpu ? 3 : 301;
  expect_exact_beside_guards<float>(count, 20, 36, 60);
  expect_exact_beside_guards<double>(count, 20, 36, 60);
  expect_exact_beside_guards<bfloat16>(count, 32, 36, on_cpu ? 5 : 100);
  expect_exact_beside_guards<half>(count, 32, 36, on_cpu ? 5 : 100);
  // Sizes in fours, which a GPU reads as vectors.
  expect_exact_beside_guards<float>(count, 8, 8, on_cpu ? 5 : 60, 4);
  // Enough for threads.
  expect_exact_beside_guards<float>(5000, 3, 4, 3);
}

}  // namespace
}  // namespace tenon::test
