#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <set>

#include "gemm/overlap.hpp"
#include "support/errors.hpp"
#include "support/expect.hpp"
#include "tenon/gemm_plan.hpp"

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
  const auto as = [](any_view view, matrix_type type) {
    view.type = type;
    return view;
  };
  expect_refusal("A is i8 and B is e4m3", as(x, matrix_type::sint8), as(x, matrix_type::fp8_e4m3),
                 y);
  expect_refusal("A's type is 99", as(x, static_cast<matrix_type>(99)), x, y);
  expect_refusal("D is i32, but with f32 for A it must be f32, bf16", x, x,
                 as(y, matrix_type::sint32));
  expect_refusal("C is i32", x, x, y, {.beta = 1, .c = as(x, matrix_type::sint32)});
  expect_refusal("scale_a is f16", x, x, y, {.scale_a = halves});
  const any_view bytes = as(x, matrix_type::sint8), words = as(y, matrix_type::sint32);
  expect_refusal("alpha is 0.5, but an i32 D", bytes, bytes, words, {.alpha = 0.5});
  expect_refusal("bias is f32, but with i32 for D", bytes, bytes, words, {.bias = x});
  expect_refusal("there is a scale_b", bytes, bytes, words, {.scale_b = x});
  expect_refusal("not ReLU", bytes, bytes, words, {.activation = activation::gelu});
}

TEST_F(gemm_errors, epilogues) {
  expect_refusal("bias is 1 x 3", x, x, y, {.bias = matrix_view<float>{x.data, 1, 3}});
  expect_refusal("scale_a is 1 x 4", x, x, y, {.scale_a = matrix_view<float>{x.data, 1, 4}});
  expect_refusal("scale_b is 4 x 1", x, x, y, {.scale_b = matrix_view<float>{x.data, 4, 1}});
  expect_refusal("D overlaps bias", x, x, y, {.bias = matrix_view<float>{y.data, 1, 4}});
  expect_refusal("clamp_min is 2", x, x, y, {.clamp_min = 2, .clamp_max = 1});
  expect_refusal("clamp_max is nan", x, x, y, {.clamp_max = NAN});
  expect_refusal("zero_point is 1", x, x, y, {.zero_point = 1});
  expect_refusal("splits is -1", x, x, y, {.splits = -1});
}

TEST_F(gemm_errors, batches) {
  const matrix_view<float> row{x.data, 1, 4}, result{y.data, 1, 4};
  expect_refusal("batch.count is -1", x, x, y, {.batch = {-1}});
  expect_refusal("batch stride of 0, so some", row, x, result, {.batch = {2}});
  expect_refusal("batch stride of 3, so some", row, x, result, {.batch = {2, 4, 0, 3}});
  expect_refusal("D overlaps C", row, x, result,
                 {.beta = 1, .c = result, .batch = {2, 4, 0, 4, 0}});
  expect_refusal("beyond any memory", row, x, result, {.batch = {2, index_t{1} << 62, 0, 4}});
}

TEST_F(gemm_errors, index_lists) {
  const buffer<std::int32_t> rows(test_queue(), {4, 0, 1, 2, 1, -1});
  const auto from = [&](int first, int count = 4) {
    return index_list{rows.data() + first, count};
  };
  expect_refusal("gather_a[0] is 4, but A has 4 rows", x, x, y, {.gather_a = from(0)});
  expect_refusal("gather_a[3] is -1", x, x, y, {.gather_a = from(2)});
  expect_refusal("scatter_d[0] is 4, but D has 4 rows", x, x, y, {.scatter_d = from(0)});
  expect_refusal("scatter_d[3] is 1, and so is an earlier", x, x, y, {.scatter_d = from(1)});
  expect_refusal("scatter_d has 3 indices", x, x, y, {.scatter_d = from(1, 3)});
  expect_refusal("the product of A and B is 3 x 4", x, x, y, {.gather_a = from(1, 3)});
  expect_refusal("gather_a is 4 x 1, but its pointer is null", x, x, y,
                 {.gather_a = index_list{static_cast<const std::int32_t*>(nullptr), 4}});
  expect_refusal("D overlaps gather_a", x, x, y,
                 {.gather_a = index_list{reinterpret_cast<std::int32_t*>(y.data), 4}});

  gemm_plan plan(test_queue(), x, x, y, {.scatter_d = from(1)});
  EXPECT_TRUE(fails_with("scatter_d[3] is 1", [&] { plan.initialize(); }));
  EXPECT_TRUE(fails_with("initialize() first", [&] { plan.run(); }));
}

TEST_F(gemm_errors, groups) {
  const auto expect_refusal = [&](const char* words, const std::vector<gemm_operands>& problems,
                                  const gemm_options& options = {}) {
    EXPECT_TRUE(fails_with(words, [&] { grouped_gemm(test_queue(), problems, options); })) << words;
    EXPECT_TRUE(holds(d, all(9)));
  };
  const matrix_view<float> two{x.data, 2, 4}, top{y.data, 2, 4}, bottom{y.data + 8, 2, 4};
  expect_refusal("in problem 1, D is 2 x 4", {{two, x, top}, {x, x, bottom}});
  expect_refusal("D overlaps D of problem 1",
                 {{two, x, top}, {two, x, matrix_view<float>{y.data + 4, 2, 4}}});
  expect_refusal("in problem 0, D overlaps A of problem 1", {{two, x, top}, {top, x, bottom}});
  expect_refusal("in problem 1, D overlaps A of problem 0", {{bottom, x, top}, {two, x, bottom}});
  expect_refusal("bias is absent, but in problem 0 it is f32",
                 {{.a = two, .b = x, .d = top, .bias = two}, {two, x, bottom}});
  expect_refusal("each problem has its own", {{two, x, top}}, {.bias = two});
  expect_refusal("a group cannot have", {{two, x, top}}, {.batch = {2}});
}

TEST_F(gemm_errors, packed_matrices) {
  const queue& q = test_queue();
  const packed_matrix b(q, x);
  EXPECT_TRUE(fails_with("A is 4 x 3 and B is 4 x 4",
                         [&] { gemm(q, matrix_view<float>{x.data, 4, 3}, b, y); }));
  EXPECT_TRUE(fails_with("another precision",
                         [&] { gemm(q, x, b, y, {.precision = float_precision::tf32}); }));
  EXPECT_TRUE(
      fails_with("B is i32", [&] { packed_matrix(q, {x.data, matrix_type::sint32, 4, 4, 4, 1}); }));
  EXPECT_TRUE(
      fails_with("pointer is null", [&] { packed_matrix(q, matrix_view<float>{nullptr, 4, 4}); }));
  if (q.kind() != device_kind::cpu) {
    EXPECT_TRUE(fails_with("packed for cuda:0", [&] { gemm(queue("cpu"), x, b, y); }));
  }
  EXPECT_TRUE(holds(d, all(9)));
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

TEST_F(gemm_errors, memory_on_the_wrong_device) {
  if (test_queue().kind() == device_kind::cpu) GTEST_SKIP() << "needs a GPU";
  std::vector<float> on_host(16);
  expect_refusal("B is in memory that cuda:0 cannot reach", x,
                 matrix_view<float>{on_host.data(), 4, 4}, y);
  EXPECT_TRUE(fails_with("A is in memory that cpu cannot reach", [&] {
    gemm(queue("cpu"), x, x, matrix_view<float>{on_host.data(), 4, 4});
  }));
}

TEST_F(gemm_errors, blocks_of_one_matrix_do_not_overlap) {
  gemm(test_queue(), matrix_view<float>{y.data, 4, 2, 4, 1}, matrix_view<float>{x.data, 2, 2},
       matrix_view<float>{y.data + 2, 4, 2, 4, 1});
  EXPECT_TRUE(holds(d, [](index_t, index_t col) { return col < 2 ? 9 : 18; }));
}

std::multiset<index_t> bytes_of(const detail::footprint& array) {
  std::multiset<index_t> bytes;
  index_t count = array.element_bytes;
  for (const detail::strided_axis& along : array.axes) count *= along.extent;
  for (index_t i = 0; i < count; ++i) {
    index_t rest = i;
    index_t at = array.address;
    for (const detail::strided_axis& along : array.axes)
      at += detail::divmod(rest, along.extent) * along.stride;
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
    for (detail::strided_axis& along : array.axes) along = {1 + below(3), size * (below(41) - 20)};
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
