#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <set>

#include "gemm/overlap.hpp"
#include "support/errors.hpp"
#include "support/expect.hpp"
#include "tenon/gemm.hpp"

namespace tenon::test {
namespace {

class gemm_errors : public testing::Test {
 protected:
  /// Also checks that nothing was written.
  void expect_refusal(const std::string& words, any_const_view left, any_const_view right,
                      any_view result, const gemm_options& options = {}) {
    EXPECT_TRUE(fails_with(words, [&] { gemm(test_queue(), left, right, result, options); }))
        << words;
    EXPECT_TRUE(holds(d, all(9)));
  }

  const matrix<float> a{4, 4, all(1)};
  matrix<float> d{4, 4, all(9)};
  const matrix_view<float> x = a.view();
  const matrix_view<float> y = d.view();
};

TEST_F(gemm_errors, shapes) {
  expect_refusal("A is 4 x 3 and B is 4 x 4", matrix_view<float>{x.data, 4, 3}, x, y);
  expect_refusal("D is 3 x 4", x, x, matrix_view<float>{y.data, 3, 4});
  expect_refusal("negative", matrix_view<float>{x.data, 4, -1}, matrix_view<float>{x.data, -1, 4},
                 y);
  expect_refusal("C is 4 x 2", x, x, y, {.beta = 1, .c = matrix_view<float>{x.data, 4, 2}});
  expect_refusal("there is no C", x, x, y, {.beta = 1});
}

TEST_F(gemm_errors, types) {
  const any_view halves{x.data, matrix_type::fp16, 4, 4, 4, 1};
  expect_refusal("A is f16 and B is f32", halves, x, y);
  expect_refusal("D is f16", x, x, halves);
  expect_refusal("C is 4 x 4 f16", x, x, y, {.beta = 1, .c = halves});
}

TEST_F(gemm_errors, pointers_and_strides) {
  expect_refusal("pointer is null", matrix_view<float>{nullptr, 4, 4}, x, y);
  expect_refusal("not a multiple of 4", x,
                 any_view{reinterpret_cast<char*>(x.data) + 1, matrix_type::fp32, 4, 4, 1, 1}, y);
  expect_refusal("beyond any memory", matrix_view<float>{x.data, 4, 4, index_t{1} << 62, 1}, x, y);
}

TEST_F(gemm_errors, overlap) {
  expect_refusal("D overlaps A", y, x, y);
  expect_refusal("D overlaps B", x, y.transposed(), y);
  expect_refusal("D overlaps C", x, x, y, {.beta = 1, .c = y.transposed()});
  expect_refusal("share memory", x, x, matrix_view<float>{y.data, 4, 4, 3, 1});
  expect_refusal("share memory", x, x, matrix_view<float>{y.data, 4, 4, 0, 1});
}

TEST_F(gemm_errors, host_memory_on_a_gpu) {
  if (test_queue().kind() == device_kind::cpu) GTEST_SKIP() << "needs a GPU";
  std::vector<float> on_host(16);
  expect_refusal("B is in memory that cuda:0 cannot reach", x,
                 matrix_view<float>{on_host.data(), 4, 4}, y);
}

TEST_F(gemm_errors, blocks_of_one_matrix_do_not_overlap) {
  gemm(test_queue(), matrix_view<float>{y.data, 4, 2, 4, 1}, matrix_view<float>{x.data, 2, 2},
       matrix_view<float>{y.data + 2, 4, 2, 4, 1});
  EXPECT_TRUE(holds(d, [](index_t, index_t col) { return col < 2 ? 9 : 18; }));
}

std::multiset<index_t> bytes_of(const detail::footprint& array) {
  std::multiset<index_t> bytes;
  const auto& [first, second, third] = array.axes;
  for (index_t i = 0; i < first.extent * second.extent * third.extent * array.element_bytes; ++i) {
    index_t rest = i;
    index_t at = array.address;
    for (const detail::axis& along : array.axes)
      at += detail::take_digit(rest, along.extent) * along.stride;
    bytes.insert(at + rest);
  }
  return bytes;
}

TEST(overlap, agrees_with_listing_every_byte) {
  std::mt19937 random(1);
  const auto below = [&](int limit) { return static_cast<index_t>(random() % limit); };
  const auto some_array = [&] {
    const index_t size = index_t{1} << below(3);
    detail::footprint array{size * below(30), size, {}};
    for (detail::axis& along : array.axes) along = {1 + below(3), size * (below(41) - 20)};
    return array;
  };
  for (int i = 0; i < 3000; ++i) {
    const detail::footprint a = some_array();
    const detail::footprint b = some_array();
    const auto own = bytes_of(a);
    const auto other = bytes_of(b);
    ASSERT_EQ(detail::overlap(a, b),
              std::ranges::any_of(own, [&](index_t at) { return other.contains(at); }))
        << i;
    ASSERT_EQ(detail::overlaps_itself(a), std::ranges::adjacent_find(own) != own.end()) << i;
  }
}

}  // namespace
}  // namespace tenon::test
