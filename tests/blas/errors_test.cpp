// What reaches a program's own handlers. test_linking.py has the programs that lack them.
#include <gtest/gtest.h>

#include <array>
#include <string>
#include <utility>

#include "blas/calls.hpp"

namespace {
std::string reports;
}

// NOLINTNEXTLINE(readability-identifier-naming): Fortran's name.
extern "C" void xerbla_(const char* name, const int* position, std::size_t name_length) {
  reports += std::string(name, name_length) + ":" + std::to_string(*position);
}

extern "C" void cblas_xerbla(int position, const char* name, const char* /*format*/, ...) {
  reports += std::string(name) + ":" + std::to_string(position);
}

namespace tenon::test {
namespace {

using call = blas_call<float>;

/// Sets one argument of a call whose leading dimensions are the least that are legal. Positions
/// are in the order of all_entries, and 0 where that routine has no such argument.
template <class T>
void expect_positions(T call::* argument, T value, std::array<int, 4> positions) {
  const char* const names[] = {"SGEMM ", "SGEMM_BATCH_STRIDED", "cblas_sgemm",
                               "cblas_sgemm_batch_strided"};
  const std::array<float, 12> ones{1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
  const call by_columns{
      .m = 2, .n = 3, .k = 4, .lda = 2, .ldb = 4, .ldc = 2, .stride_c = 6, .batch_size = 2};
  const call by_rows{.order = CblasRowMajor,
                     .trans_a = 'T',
                     .trans_b = 'T',
                     .m = 2,
                     .n = 2,
                     .k = 4,
                     .lda = 2,
                     .ldb = 4,
                     .ldc = 2,
                     .stride_c = 4,
                     .batch_size = 2};
  for (const call& legal : {by_columns, by_rows}) {
    for (std::size_t i = 0; i < positions.size(); ++i) {
      if (positions[i] == 0 || !legal.fits(all_entries[i])) continue;
      std::array<float, 12> c{};
      call attempt = legal;
      attempt.a = attempt.b = ones.data();
      attempt.c = c.data();
      attempt.*argument = value;
      attempt.run(all_entries[i]);
      EXPECT_EQ(std::exchange(reports, ""), names[i] + (":" + std::to_string(positions[i])));
      EXPECT_EQ(c, decltype(c){});
    }
  }
}

TEST(blas_errors, give_the_position_in_the_callers_own_list) {
  expect_positions(&call::order, CBLAS_ORDER{}, {0, 0, 1, 1});
  expect_positions(&call::trans_a, '/', {1, 1, 2, 2});
  expect_positions(&call::trans_b, '/', {2, 2, 3, 3});
  expect_positions(&call::m, -1, {3, 3, 4, 4});
  expect_positions(&call::n, -1, {4, 4, 5, 5});
  expect_positions(&call::k, -1, {5, 5, 6, 6});
  expect_positions(&call::lda, 1, {8, 8, 9, 9});
  expect_positions(&call::stride_a, -1, {0, 9, 0, 10});
  expect_positions(&call::ldb, 3, {10, 11, 11, 12});
  expect_positions(&call::stride_b, -1, {0, 12, 0, 13});
  expect_positions(&call::ldc, 1, {13, 15, 14, 16});
  expect_positions(&call::stride_c, 1, {0, 16, 0, 17});
  expect_positions(&call::batch_size, -1, {0, 17, 0, 18});
}

TEST(blas_errors, give_the_first_illegal_argument_even_if_c_is_empty) {
  call{.m = 0, .lda = -1, .ldc = -1}.run(entry::fortran);
  EXPECT_EQ(std::exchange(reports, ""), "SGEMM :8");
}

TEST(blas_errors, allow_a_leading_dimension_of_zero_for_empty_lines) {
  call{.m = 0, .lda = 0, .ldc = 0}.run(entry::fortran);
  std::vector<double> c(6, 7);
  cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, 2, 3, 0, 1, nullptr, 0, nullptr, 3, 0,
              c.data(), 3);
  EXPECT_EQ(c, std::vector<double>(6, 0));
  EXPECT_EQ(reports, "");
}

TEST(blas_errors, name_the_routine) {
  for (const entry way : all_entries) blas_call<double>{.m = -1}.run(way);
  EXPECT_EQ(std::exchange(reports, ""),
            "DGEMM :3DGEMM_BATCH_STRIDED:3cblas_dgemm:4cblas_dgemm_batch_strided:4");
  for (const entry way : all_entries) blas_call<std::uint16_t>{.m = -1}.run(way);
  EXPECT_EQ(std::exchange(reports, ""), "SBGEMM:3cblas_sbgemm:4cblas_sbgemm_batch_strided:4");
}

TEST(blas_errors_in_a_process, abort_with_the_cause_if_blas_has_no_number_for_it) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  float x = 1;
  EXPECT_DEATH((call{.b = &x, .c = &x}.run(entry::cblas)), "cblas_sgemm failed: .*A is .* null");
  EXPECT_DEATH((call{.a = &x, .b = &x}.run(entry::fortran)), "SGEMM +failed: .* null");
}

}  // namespace
}  // namespace tenon::test
