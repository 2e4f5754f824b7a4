// Small products, which a CPU reads and writes where they are.
#include <gtest/gtest.h>

#include "support/dice.hpp"
#include "support/guarded_memory.hpp"
#include "tenon/gemm.hpp"

namespace tenon::test {
namespace {

/// Each matrix ends where unmapped memory begins, so a vector that overhangs would crash.
template <class T>
void expect_exact_beside_guards() {
  constexpr index_t most = 130;
  const guarded_memory memory[] = {guarded_memory(most * most * sizeof(T)),
                                   guarded_memory(most * most * sizeof(T)),
                                   guarded_memory(most * most * sizeof(T))};
  dice roll(1);
  const auto filled = [&](int which, index_t rows, index_t cols) {
    T* const data = memory[which].template tail<T>(static_cast<std::size_t>(rows * cols));
    for (index_t i = 0; i < rows * cols; ++i) data[i] = static_cast<T>(roll.below(9) - 4);
    return roll.one_in(3) ? matrix_view<T>(data, cols, rows).transposed()
                          : matrix_view<T>(data, rows, cols);
  };
  for (int i = 0; i < 300; ++i) {
    const index_t limit = i % 10 == 0 ? most : 40;
    const index_t m = 1 + roll.below(limit), n = 1 + roll.below(limit), k = 1 + roll.below(limit);
    const matrix_view<T> a = filled(0, m, k), b = filled(1, k, n), d = filled(2, m, n);
    gemm(test_queue(), a, b, d);
    test_queue().wait();
    for (index_t at = 0; at < m * n; ++at) {
      double sum = 0;
      for (index_t term = 0; term < k; ++term) sum += a(at / n, term) * b(term, at % n);
      ASSERT_EQ(d(at / n, at % n), sum)
          << "element " << at << " of " << m << " x " << n << " x " << k;
    }
  }
}

TEST(gemm_small, stays_inside_its_matrices) {
  expect_exact_beside_guards<float>();
  expect_exact_beside_guards<double>();
}

}  // namespace
}  // namespace tenon::test
