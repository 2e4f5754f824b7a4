// Seeded random products, over types, layouts, sizes, forms, epilogues and both pipelines.
#include <gtest/gtest.h>

#include "gemm/scenario.hpp"
#include "measure/host_matrix.hpp"
#include "support/any_matrix.hpp"

namespace tenon::test {
namespace {

using enum matrix_type;

class gemm_property : public testing::TestWithParam<input_types> {
 protected:
  /// Its seed differs by type, and with --gtest_shuffle and --gtest_repeat from run to run.
  static dice dice_for(unsigned test) {
    const int shuffle =
        GTEST_FLAG_GET(shuffle) ? testing::UnitTest::GetInstance()->random_seed() : 0;
    return dice(shuffle * 10000 + test * 1000 + static_cast<int>(GetParam().a) * 16 +
                static_cast<int>(GetParam().b));
  }

  /// `rounds` calls of each form.
  static void check_forms(unsigned test, int rounds, scenario plot) {
    dice roll = dice_for(test);
    const bool on_cpu = test_queue().kind() == device_kind::cpu;
    const double most = on_cpu ? 150 : 400;
    for (int i = 0; i < 7 * rounds; ++i) {
      plot.kind = static_cast<form>(i % 7);
      if (plot.kind == form::packed && on_cpu && plot.pipeline == pipeline_choice::generic)
        continue;
      plot.shapes.resize(plot.kind == form::group ? 1 + roll.below(5) : 1);
      for (problem_shape& shape : plot.shapes) {
        for (index_t* size : {&shape.m, &shape.n, &shape.k})
          *size = roll.one_in(30) ? 0 : roll.size(size == &shape.k ? 480 : most);
      }
      ASSERT_TRUE(runs_right(plot, roll)) << "call " << i;
    }
  }
};

INSTANTIATE_TEST_SUITE_P(
    each_type, gemm_property,
    testing::Values(input_types{fp64, fp64}, input_types{fp32, fp32}, input_types{tf32, tf32},
                    input_types{bf16, bf16}, input_types{fp16, fp16}, input_types{sint8, sint8},
                    input_types{sint8, uint8}, input_types{uint8, sint8}, input_types{uint8, uint8},
                    input_types{fp8_e4m3, fp8_e4m3}, input_types{fp8_e4m3, fp8_e5m2},
                    input_types{fp8_e5m2, fp8_e4m3}, input_types{fp8_e5m2, fp8_e5m2}),
    [](const auto& types) {
      return std::string(name_of(types.param.a)) + "_" + name_of(types.param.b);
    });

TEST_P(gemm_property, whole_numbers_are_exact) { check_forms(1, 10, {GetParam(), {}}); }

TEST_P(gemm_property, real_numbers_stay_within_the_bound) {
  check_forms(2, 3, {.types = GetParam(), .shapes = {}, .whole_numbers = false});
}

TEST_P(gemm_property, epilogues_stay_within_the_bound) {
  check_forms(3, 12,
              {.types = GetParam(), .shapes = {}, .has_epilogue = true, .whole_numbers = false});
}

TEST_P(gemm_property, the_generic_pipeline_agrees) {
  const int rounds = test_queue().kind() == device_kind::cpu ? 1 : 4;
  for (const bool has_epilogue : {false, true}) {
    check_forms(has_epilogue ? 4 : 5, rounds,
                {.types = GetParam(),
                 .shapes = {},
                 .pipeline = pipeline_choice::generic,
                 .has_epilogue = has_epilogue,
                 .whole_numbers = !has_epilogue});
  }
}

/// Thin, tall and deep problems, each of which some pipeline treats in a way of its own.
TEST_P(gemm_property, extreme_shapes_are_exact) {
  dice roll = dice_for(6);
  for (const form kind : {form::single, form::packed}) {
    for (const problem_shape& shape : {problem_shape{1, 1500, 700},
                                       {13, 1203, 450},
                                       {3, 4203, 70},
                                       {30, 1024, 300},
                                       {9000, 24, 40},
                                       {16, 24, 20000},
                                       {1, 1, 9001}}) {
      EXPECT_TRUE(runs_right({GetParam(), {shape}, kind}, roll));
    }
  }
}

/// Too large to check whole, so a random vector checks it: d·x must be a·(b·x).
testing::AssertionResult is_product(const any_matrix& a, const any_matrix& b, any_matrix& d) {
  const auto times = [](const any_matrix& left, const std::vector<double>& right) {
    std::vector<double> result(static_cast<std::size_t>(left.view().rows));
    for (index_t row = 0; row < left.view().rows; ++row) {
      for (index_t col = 0; col < left.view().cols; ++col)
        result[row] += left.at(0, row, col) * right[col];
    }
    return result;
  };
  std::vector<double> x(static_cast<std::size_t>(b.view().cols));
  for (index_t i = 0; i < std::ssize(x); ++i) x[i] = whole_numbers(3)(i, 0) + 5;
  if (d.fetch() && times(d, x) == times(a, times(b, x))) return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << d.view().rows << " x " << d.view().cols << " x " << a.view().cols;
}

/// A few rows or columns, with both operands K-major: a CPU multiplies those along K.
TEST_P(gemm_property, thin_products_along_k_are_exact) {
  dice roll = dice_for(9);
  const auto whole_number = [&] { return static_cast<double>(roll.below(9) - 4); };
  for (const auto [m, n, k] :
       {problem_shape{1, 137, 1031}, {7, 70, 2500}, {16, 21, 4160}, {41, 3, 9004}}) {
    const any_matrix a(measure::stored_as(GetParam().a), 1, m, k, {k, 1}, whole_number);
    const any_matrix b(measure::stored_as(GetParam().b), 1, k, n, {1, k}, whole_number);
    any_matrix d(measure::summed_in(GetParam().a), 1, m, n, {n, 1}, whole_number);
    gemm(test_queue(), a.view(), b.view(), d.view(),
         {.precision = GetParam().a == tf32 ? float_precision::tf32 : float_precision::full});
    EXPECT_TRUE(is_product(a, b, d));
  }
}

/// Each of the four layouts, and last a group of three.
TEST_P(gemm_property, large_products_are_exact) {
  dice roll = dice_for(7);
  const index_t unit = test_queue().kind() == device_kind::cpu ? 4 : 32;
  const gemm_options options{.precision = GetParam().a == tf32 ? float_precision::tf32
                                                               : float_precision::full};
  for (int layouts = 0; layouts < 5; ++layouts) {
    std::vector<any_matrix> all;
    std::vector<gemm_operands> problems;
    const auto add = [&](matrix_type type, index_t rows, index_t cols, bool by_columns) {
      return all
          .emplace_back(measure::stored_as(type), 1, rows, cols,
                        by_columns ? placement{1, rows} : placement{cols, 1},
                        [&] { return static_cast<double>(roll.below(9) - 4); })
          .view();
    };
    for (int i = 0; i < (layouts == 4 ? 3 : 1); ++i) {
      const index_t m = unit * (40 + roll.below(60));
      const index_t n = unit * (40 + roll.below(60));
      const index_t k = 16 * (20 + roll.below(60));
      problems.push_back({add(GetParam().a, m, k, (layouts & 2) != 0),
                          add(GetParam().b, k, n, (layouts & 1) != 0),
                          add(measure::summed_in(GetParam().a), m, n, false)});
    }
    if (layouts == 4) {
      grouped_gemm(test_queue(), problems, options);
    } else {
      gemm(test_queue(), problems[0].a, problems[0].b, problems[0].d, options);
    }
    for (std::size_t i = 0; i < all.size(); i += 3)
      EXPECT_TRUE(is_product(all[i], all[i + 1], all[i + 2])) << "layouts " << layouts;
  }
}

/// Aligned but ragged sizes, among which a GPU's plan takes every kind of tile, pair and split.
TEST_P(gemm_property, middling_products_are_exact) {
  dice roll = dice_for(8);
  const bool on_cpu = test_queue().kind() == device_kind::cpu;
  const gemm_options options{.precision = GetParam().a == tf32 ? float_precision::tf32
                                                               : float_precision::full};
  for (int i = 0; i < (on_cpu ? 4 : 30); ++i) {
    const auto random = [&](matrix_type type, index_t rows, index_t cols, bool by_columns) {
      return any_matrix(measure::stored_as(type), 1, rows, cols,
                        by_columns ? placement{1, rows} : placement{cols, 1},
                        [&] { return static_cast<double>(roll.below(2)); });
    };
    const auto size = [&](double most) { return 8 * roll.size(on_cpu ? most / 8 : most); };
    const index_t m = size(400), n = size(400), k = size(1000);
    // Sums of zeros and ones fit f16 up to 2048.
    const bool narrow = GetParam().a != fp64 && k <= 2048 && roll.one_in(2);
    any_matrix d = random(narrow ? fp16 : measure::summed_in(GetParam().a), m, n, false);
    const any_matrix a = random(GetParam().a, m, k, roll.one_in(3));
    const any_matrix b = random(GetParam().b, k, n, roll.one_in(2));
    gemm(test_queue(), a.view(), b.view(), d.view(), options);
    EXPECT_TRUE(is_product(a, b, d)) << "call " << i;
  }
}

}  // namespace
}  // namespace tenon::test
