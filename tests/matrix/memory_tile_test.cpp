// Accumulators that are views of memory, through a class derived from joint_matrix.
#include <gtest/gtest.h>

#include <cmath>
#include <cstddef>
#include <limits>
#include <stdexcept>
#include <tenon/tiles.hpp>
#include <utility>
#include <vector>

#include "tenon/backend/generic/memory_fragment.hpp"

namespace tenon::test {
namespace {

struct memory_item {
  using tiles = detail::memory_tiles;
  static constexpr int lanes = 1;
  static int lane() { return 0; }
  static void fail(const char* message) { throw std::logic_error(message); }
};
using memory_group = basic_sub_group<memory_item>;
const memory_group lone{memory_item{}};

/// Larger than every element, so that it would win a maximum and spoil a sum.
constexpr int junk = 1 << 20;

int element_at(std::size_t row, std::size_t col) {
  return static_cast<int>((row * 37 + col * 11) % 101) - 150;
}

/// A temporary of this size would overflow the stack. It hides the base's `rows` and `cols`.
template <class T>
struct block : joint_matrix<memory_group, T, use::accumulator, 1152, 4096> {
  int rows, cols, stride;
  std::vector<T> memory;

  explicit block(std::pair<int, int> extent)
      : rows(extent.first),
        cols(extent.second),
        stride(detail::round_up(cols, 16) + 16),
        memory((rows + 1) * stride, T(junk)) {
    detail::access::data(*this) = {memory.data(), stride, rows, cols};
    for (int i = 0; i < rows * cols; ++i)
      memory[i / cols * stride + i % cols] = T(element_at(i / cols, i % cols));
  }
  block(const block&) = delete;

  /// Whether each element is wanted(row, col, its first value), and the junk is untouched.
  template <class F>
  testing::AssertionResult is(F wanted) const {
    for (int i = 0; i < std::ssize(memory); ++i) {
      const int row = i / stride;
      const int col = i % stride;
      const double right = row < rows && col < cols ? wanted(row, col, element_at(row, col)) : junk;
      if (memory[i] != right) {
        return testing::AssertionFailure()
               << "(" << row << ", " << col << ") is " << memory[i] << ", not " << right;
      }
    }
    return testing::AssertionSuccess();
  }
};

class memory_tile : public testing::TestWithParam<std::pair<int, int>> {
 protected:
  block<float> x{GetParam()};
};

INSTANTIATE_TEST_SUITE_P(extents, memory_tile,
                         testing::Values(std::pair{0, 5}, std::pair{3, 0}, std::pair{1, 1},
                                         std::pair{5, 15}, std::pair{2, 16}, std::pair{7, 64},
                                         std::pair{19, 163}));

TEST_P(memory_tile, applies_a_function_once_to_each_used_element) {
  int count = 0;
  joint_matrix_apply(lone, x, [&](float& own) { own *= 2, ++count; });
  EXPECT_EQ(count, x.rows * x.cols);
  joint_matrix_apply(lone, x, [](float& own, std::size_t row, std::size_t col) {
    own += static_cast<float>(row * 1000 + col);
  });
  EXPECT_TRUE(x.is([](int row, int col, int old) { return 2 * old + row * 1000 + col; }));
  joint_matrix_fill(lone, x, 3);
  EXPECT_TRUE(x.is([](int, int, int) { return 3; }));
}

TEST_P(memory_tile, meets_another_tile_or_itself) {
  block<std::int32_t> y(GetParam());
  joint_matrix_apply(lone, x, y, [](float& a, std::int32_t& b) { a += 1, b *= 3; });
  joint_matrix_apply(lone, x, x, [](float& a, float& b) { a += 1, b *= 2; });
  EXPECT_TRUE(x.is([](int, int, int old) { return 2 * (old + 2); }));
  joint_matrix_copy(lone, y, x);
  EXPECT_TRUE(x.is([](int, int, int old) { return 3 * old; }));
}

TEST_P(memory_tile, reduces_and_broadcasts_without_the_junk) {
  joint_vector<decltype((x)), per::row> tops;
  joint_vector<decltype(x), per::row, double> sums;
  joint_vector<decltype(x), per::column> totals;
  joint_matrix_reduce(lone, x, tops, maximum{});
  joint_matrix_reduce(lone, x, sums, [](double a, double b) { return a + b; });
  joint_matrix_reduce(lone, x, totals, plus{});
  joint_vector_apply(lone, tops, [](float& top) { top *= 3; });
  joint_vector_apply(lone, tops, sums, [](float& top, double& sum) { sum += top; });
  joint_matrix_broadcast(lone, x, sums, [](float& own, double v) { own += static_cast<float>(v); });
  joint_matrix_broadcast(lone, x, totals, [](float& own, float v) { own -= v; });
  EXPECT_TRUE(x.is([&](int row, int col, int old) {
    int top = old;
    for (int j = 0; j < x.cols; ++j) {
      top = std::max(top, element_at(row, j));
      old += element_at(row, j);
    }
    for (int i = 0; i < x.rows; ++i) old -= element_at(i, col);
    return old + 3 * top;
  }));
}

TEST_P(memory_tile, loads_and_stores_in_both_layouts) {
  std::vector<float> dense(static_cast<std::size_t>(x.rows) * x.cols);
  for (const layout order : {layout::row_major, layout::col_major}) {
    const bool by_rows = order == layout::row_major;
    const int stride = by_rows ? x.cols : x.rows;
    joint_matrix_store(lone, x, dense.data(), stride, order);
    for (int i = 0; i < std::ssize(dense); ++i) {
      ASSERT_EQ(dense[i],
                by_rows ? element_at(i / stride, i % stride) : element_at(i % stride, i / stride));
    }
    joint_matrix_fill(lone, x, 0);
    joint_matrix_load(lone, x, dense.data(), stride, order);
    EXPECT_TRUE(x.is([](int, int, int old) { return old; }));
  }
}

TEST_P(memory_tile, is_clipped_by_the_checked_calls) {
  // The tile begins one row above the array, and two columns into it.
  block<float> array({4, 40});
  const auto inside = [](int row, int col) { return row >= 1 && row < 5 && col < 38; };
  joint_matrix_load_checked(lone, x, array.memory.data(), array.stride, layout::row_major, 4, 40,
                            -1, 2);
  EXPECT_TRUE(x.is(
      [&](int row, int col, int) { return inside(row, col) ? element_at(row - 1, col + 2) : 0; }));
  joint_matrix_fill_checked(lone, x, 7, 4, 40, -1, 2);
  EXPECT_TRUE(x.is([&](int row, int col, int) { return inside(row, col) ? 7 : 0; }));
  joint_matrix_store_checked(lone, x, array.memory.data(), array.stride, layout::row_major, 4, 40,
                             -1, 2);
  EXPECT_TRUE(array.is([&](int row, int col, int old) {
    return row + 1 < x.rows && col >= 2 && col - 2 < x.cols ? 7 : old;
  }));
}

TEST_P(memory_tile, is_sliced_within_its_used_extent) {
  joint_matrix<memory_group, float, use::a, 4, 20, layout::row_major> part;
  joint_matrix_fill(lone, part, 0);
  joint_matrix_extract<2, 3>(lone, x, part);
  joint_matrix_apply(lone, part, [](float& own) { own *= 2; });
  joint_matrix_insert<2, 3>(lone, part, x);
  EXPECT_TRUE(x.is([](int row, int col, int old) {
    return row >= 2 && row < 6 && col >= 3 && col < 23 ? 2 * old : old;
  }));
}

TEST(memory_tiles, are_copied_to_and_from_operands) {
  block<float> x({3, 21});
  joint_matrix<memory_group, float, use::accumulator, 4, 32> view;
  detail::access::data(view) = {x.memory.data(), x.stride, x.rows, x.cols};
  joint_matrix<memory_group, half, use::a, 4, 32, layout::row_major> a;
  joint_matrix_fill(lone, a, 0);
  joint_matrix_copy(lone, view, a);
  joint_matrix_apply(lone, a, [](half& own, std::size_t row, std::size_t col) {
    EXPECT_EQ(own, row < 3 && col < 21 ? element_at(row, col) : 0);
    own += 1;
  });
  joint_matrix_copy(lone, a, view);
  EXPECT_TRUE(x.is([](int, int, int old) { return old + 1; }));
}

TEST(fast_exp2, is_close_and_keeps_the_ends) {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  for (int i = -126 * 64; i <= 127 * 64; ++i) {
    const float x = static_cast<float>(i) / 64;
    ASSERT_NEAR(fast_exp2(x) / std::exp2(double{x}), 1, 3e-7) << x;
  }
  EXPECT_EQ(fast_exp2(-infinity), 0);
  EXPECT_EQ(fast_exp2(0), 1);
  EXPECT_EQ(fast_exp2(infinity), infinity);
  EXPECT_TRUE(std::isnan(fast_exp2(std::nanf(""))));
}

}  // namespace
}  // namespace tenon::test
