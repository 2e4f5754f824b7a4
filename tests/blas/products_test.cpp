// What legal calls compute. Elements are small integers, so every sum is exact.
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <bit>
#include <climits>
#include <cmath>
#include <random>
#include <vector>

#include "blas/calls.hpp"

namespace tenon::test {
namespace {

double value_of(double element) { return element; }
double value_of(std::uint16_t bits) { return std::bit_cast<float>(std::uint32_t{bits} << 16); }

template <class T>
std::vector<T> small_integers(std::size_t count, unsigned seed) {
  std::minstd_rand random(seed);
  std::vector<T> elements(count);
  for (T& element : elements) {
    const float value = static_cast<float>(random() % 9) - 4;
    element = std::is_integral_v<T> ? T(std::bit_cast<std::uint32_t>(value) >> 16) : T(value);
  }
  return elements;
}

/// Runs the call, and compares all of `memory`, which holds its C, with BLAS's definition.
template <class Input, class Result>
void expect_product(const blas_call<Input>& call, entry way, const std::vector<Result>& memory) {
  const auto offset = [&](char trans, int row, int col, int leading) {
    const bool plain = trans == 'N' || trans == 'n';
    return plain == (call.order == CblasColMajor) ? row + col * leading : col + row * leading;
  };
  std::vector<Result> expected = memory;
  for (int i = 0; i < (is_batch(way) ? call.batch_size : 1); ++i) {
    Result* const c = expected.data() + (call.c - memory.data()) + i * call.stride_c;
    for (int row = 0; row < call.m; ++row) {
      for (int col = 0; col < call.n; ++col) {
        Result& element = c[offset('N', row, col, call.ldc)];
        double sum = call.beta == 0 ? 0 : call.beta * element;
        for (int step = 0; call.alpha != 0 && step < call.k; ++step) {
          sum += call.alpha *
                 value_of(call.a[i * call.stride_a + offset(call.trans_a, row, step, call.lda)]) *
                 value_of(call.b[i * call.stride_b + offset(call.trans_b, step, col, call.ldb)]);
        }
        element = static_cast<Result>(sum);
      }
    }
  }
  call.run(way);
  EXPECT_TRUE(memory == expected) << "entry " << static_cast<int>(way) << ", order " << call.order
                                  << ", " << call.trans_a << call.trans_b << ", " << sizeof(Input)
                                  << "-byte inputs";
}

/// Gives the call operands with gaps, lets `change` alter it, and checks it through every name.
template <class Input>
void check_with_type(auto change) {
  using result = typename blas_call<Input>::result;
  const auto a = small_integers<Input>(2000, 1), b = small_integers<Input>(2000, 2);
  for (const CBLAS_ORDER order : {CblasColMajor, CblasRowMajor}) {
    for (const entry way : all_entries) {
      auto c = small_integers<result>(2000, 3);
      blas_call<Input> call{.order = order,
                            .m = 5,
                            .n = 19,
                            .k = 7,
                            .alpha = 0.5,
                            .beta = -2,
                            .a = a.data(),
                            .b = b.data(),
                            .c = c.data(),
                            .lda = 20,
                            .ldb = 21,
                            .ldc = 22,
                            .stride_a = 401,
                            .stride_b = 450,
                            .stride_c = 503,
                            .batch_size = 3};
      change(call);
      if (call.fits(way)) expect_product(call, way, c);
    }
  }
}

void check(auto change) {
  check_with_type<float>(change);
  check_with_type<double>(change);
  check_with_type<std::uint16_t>(change);
}

TEST(blas_products, take_every_transposition_in_either_case) {
  for (const char trans_a : {'N', 'n', 'T', 't', 'C', 'c'}) {
    for (const char trans_b : {'N', 'n', 'T', 't', 'C', 'c'}) {
      check([&](auto& call) {
        call.trans_a = trans_a;
        call.trans_b = trans_b;
      });
    }
  }
}

TEST(blas_products, broadcast_an_input_of_stride_zero) {
  check([](auto& call) { call.stride_a = 0; });
  check([](auto& call) { call.stride_b = 0; });
}

TEST(blas_products, may_interleave_their_results) {
  check([](auto& call) {
    call.stride_c = call.order == CblasColMajor ? call.m : call.n;
    call.ldc = call.stride_c * call.batch_size;
  });
}

TEST(blas_products, read_no_inputs_if_alpha_or_k_is_zero) {
  check([](auto& call) {
    call.alpha = 0;
    call.a = call.b = nullptr;
  });
  check([](auto& call) {
    call.k = 0;
    call.alpha = INFINITY;
    call.a = call.b = nullptr;
  });
}

TEST(blas_products, do_not_read_c_if_beta_is_zero) {
  for (const float alpha : {0.0F, 1.0F}) {
    check([&](auto& call) {
      call.alpha = alpha;
      call.beta = 0;
      call.c[0] = call.c[call.ldc + 1] = NAN;
    });
  }
}

TEST(blas_products, touch_no_memory_if_there_is_nothing_to_do) {
  using call = blas_call<float>;
  testing::internal::CaptureStderr();
  for (const entry way : all_entries) {
    call{.m = 0}.run(way);
    call{.n = 0, .batch_size = 2}.run(way);
    call{.k = 0, .beta = 1}.run(way);
    call{.alpha = 0, .beta = 1}.run(way);
    if (is_batch(way)) call{.batch_size = 0}.run(way);
  }
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

/// A, B and C are blocks of one 40 x 40 matrix, at these offsets.
void check_blocks(int a, int b, int c) {
  for (const CBLAS_ORDER order : {CblasColMajor, CblasRowMajor}) {
    auto whole = small_integers<double>(40 * 40, 4);
    const blas_call<double> call{.order = order,
                                 .m = 20,
                                 .n = 17,
                                 .k = 10,
                                 .alpha = -1,
                                 .beta = 1,
                                 .a = &whole[a],
                                 .b = &whole[b],
                                 .c = &whole[c],
                                 .lda = 40,
                                 .ldb = 40,
                                 .ldc = 40};
    expect_product(call, entry::cblas, whole);
  }
}

TEST(blas_products, take_blocks_of_one_matrix) { check_blocks(10, 10 * 40, 10 * 40 + 20); }

TEST(blas_products, use_the_old_values_of_inputs_that_c_overlaps) {
  check_blocks(0, 20, 0);
  check_blocks(20, 0, 41);
  check_blocks(0, 0, 0);
}

TEST(blas_products, reach_offsets_beyond_32_bits) {
  constexpr std::size_t far = INT_MAX, bytes = (2 * far + 3) * sizeof(float);
  void* const pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) GTEST_SKIP() << "16 GiB of addresses are not available";
  auto* const x = static_cast<float*>(pages);
  for (std::size_t i = 0; i < 3; ++i) x[i * far] = static_cast<float>(i + 2);

  blas_call<float>{.n = 3, .a = x, .b = x, .c = x + 1, .ldb = INT_MAX, .ldc = INT_MAX}.run(
      entry::fortran);
  blas_call<float>{.a = x,
                   .b = x,
                   .c = x + 2,
                   .stride_a = INT_MAX,
                   .stride_b = INT_MAX,
                   .stride_c = INT_MAX,
                   .batch_size = 3}
      .run(entry::cblas_batch);
  EXPECT_EQ(x[2 * far + 1], 2 * 4);
  EXPECT_EQ(x[2 * far + 2], 4 * 4);
  munmap(pages, bytes);
}

}  // namespace
}  // namespace tenon::test
