// Seeded random products, over types, sizes, strides, scales and both pipelines.
#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <random>

#include "support/expect.hpp"
#include "tenon/gemm.hpp"

namespace tenon::test {
namespace {

class dice {
 public:
  explicit dice(unsigned seed) : bits_(seed) {}

  index_t below(index_t limit) {
    return static_cast<index_t>(bits_() % static_cast<std::uint64_t>(limit));
  }
  double real() { return std::uniform_real_distribution<double>(-1, 1)(bits_); }

  /// Log-uniform, and often a multiple of 8, so that aligned paths are taken too.
  index_t size(double most) {
    const auto size = static_cast<index_t>(std::pow(most, (real() + 1) / 2));
    return below(2) == 0 ? size : detail::round_up(size, 8);
  }

  placement place(index_t rows, index_t cols, bool may_repeat) {
    const bool by_rows = below(2) == 0;
    index_t inner = below(8) == 0 ? 2 : 1;
    index_t outer = (by_rows ? cols : rows) * inner + (below(3) == 0 ? below(10) : 0);
    if (below(10) == 0) outer = may_repeat && below(2) == 0 ? 0 : -outer;
    if (below(12) == 0) inner = -inner;
    return {by_rows ? outer : inner, by_rows ? inner : outer, below(4) == 0 ? below(8) : 0};
  }

 private:
  std::mt19937_64 bits_;
};

template <class Input, class Output>
struct types {
  using input = Input;
  using output = Output;
};

template <class Types>
class gemm_property : public testing::Test {
 protected:
  using input = typename Types::input;
  using output = typename Types::output;

  static void check_exact(dice& roll, index_t m, index_t n, index_t k, pipeline_choice pipeline) {
    const matrix<input> a(m, k, roll.place(m, k, true), whole_numbers(1));
    const matrix<input> b(k, n, roll.place(k, n, true), whole_numbers(2));
    const matrix<output> c(m, n, roll.place(m, n, true), whole_numbers(3));
    matrix<output> d(m, n, roll.place(m, n, false), whole_numbers(4));
    const double alpha = roll.below(2) == 0 ? 1 : -0.5;
    const double beta = roll.below(2) == 0 ? 0 : 2;
    const bool in_place = roll.below(2) == 0;
    gemm(test_queue(), a.view(), b.view(), d.view(),
         {alpha, beta, in_place ? d.view() : c.view(), pipeline});
    const auto product = product_of(a, b, k);
    EXPECT_TRUE(holds(d,
                      [&](index_t row, index_t col) {
                        return alpha * product(row, col) +
                               beta * (in_place ? whole_numbers(4)(row, col) : c(row, col));
                      }))
        << m << " x " << n << " x " << k << ", strides " << a.view().row_stride << " "
        << a.view().col_stride << ", " << b.view().row_stride << " " << b.view().col_stride << ", "
        << d.view().row_stride << " " << d.view().col_stride;
  }
};

using all_types = testing::Types<types<float, float>, types<double, double>, types<bfloat16, float>,
                                 types<bfloat16, bfloat16>, types<half, float>, types<half, half>>;
TYPED_TEST_SUITE(gemm_property, all_types);

TYPED_TEST(gemm_property, whole_numbers_are_exact) {
  dice roll(1);
  for (int i = 0; i < 80; ++i) {
    const index_t m = roll.size(300);
    const index_t n = roll.size(300);
    this->check_exact(roll, m, n, roll.size(600), pipeline_choice::automatic);
  }
}

TYPED_TEST(gemm_property, whole_numbers_are_exact_on_the_generic_pipeline) {
  dice roll(2);
  for (int i = 0; i < 16; ++i) {
    const index_t m = roll.size(300);
    const index_t n = roll.size(300);
    this->check_exact(roll, m, n, roll.size(200), pipeline_choice::generic);
  }
}

/// Thin, tall and deep problems, each of which some pipeline treats in a way of its own.
TYPED_TEST(gemm_property, extreme_shapes_are_exact) {
  dice roll(3);
  for (int repeat = 0; repeat < 2; ++repeat) {
    for (const auto& [m, n, k] : {std::array<index_t, 3>{1, 1500, 700},
                                  {13, 1203, 450},
                                  {9000, 24, 40},
                                  {16, 24, 20000},
                                  {1, 1, 9001}}) {
      this->check_exact(roll, m, n, k, pipeline_choice::automatic);
    }
  }
}

/// Too large to check whole, so a random vector checks it: d·x must be a·(b·x).
TYPED_TEST(gemm_property, large_products_are_exact) {
  using input = typename TypeParam::input;
  if (sizeof(typename TypeParam::output) == 2) GTEST_SKIP() << "a 16-bit result is rounded";
  dice roll(4);
  const index_t scale = test_queue().kind() == device_kind::cpu ? 1 : 4;
  for (int layouts = 0; layouts < 4; ++layouts) {
    const index_t m = 8 * scale * (40 + roll.below(100));
    const index_t n = 8 * scale * (40 + roll.below(100));
    const index_t k = 8 * (40 + roll.below(60));
    const matrix<input> a(m, k, layouts / 2 == 0 ? placement{k, 1} : placement{1, m},
                          whole_numbers(1));
    const matrix<input> b(k, n, layouts % 2 == 0 ? placement{n, 1} : placement{1, k},
                          whole_numbers(2));
    matrix<typename TypeParam::output> d(m, n, all(NAN));
    gemm(test_queue(), a.view(), b.view(), d.view());
    d.fetch();
    const auto x = [](index_t row, index_t col) { return whole_numbers(3)(row, col) + 5; };
    const matrix<double> bx(k, 1, product_of(b, x, n));
    for (index_t row = 0; row < m; ++row) {
      ASSERT_EQ(product_of(d, x, n)(row, 0), product_of(a, bx, k)(row, 0))
          << m << " x " << n << " x " << k << ", row " << row;
    }
  }
}

TYPED_TEST(gemm_property, real_numbers_stay_within_the_bound) {
  using input = typename TypeParam::input;
  using output = typename TypeParam::output;
  constexpr long double epsilon = std::numeric_limits<detail::sum_type<input>>::epsilon();
  const long double last_rounding = convert<double>(std::numeric_limits<output>::epsilon()) / 2;
  dice roll(5);
  const auto random = [&](index_t, index_t) { return roll.real(); };
  for (const index_t k : {1, 7, 100, 1500}) {
    const matrix<input> a(33, k, random);
    const matrix<input> b(k, 45, random);
    matrix<output> d(33, 45, all(NAN));
    gemm(test_queue(), a.view(), b.view(), d.view());
    d.fetch();
    for (index_t i = 0; i < index_t{33} * 45; ++i) {
      long double sum = 0;
      long double magnitude = 0;
      for (index_t j = 0; j < k; ++j) {
        sum += a(i / 45, j) * b(j, i % 45);
        magnitude += std::abs(a(i / 45, j) * b(j, i % 45));
      }
      // Far below the worst case of k·ε, since errors of random sign cancel.
      const long double bound =
          8 * epsilon * magnitude + last_rounding * std::max(std::abs(sum), 0x1p-14L);
      ASSERT_LE(std::abs(d(i / 45, i % 45) - sum), bound) << "k = " << k;
    }
  }
}

}  // namespace
}  // namespace tenon::test
