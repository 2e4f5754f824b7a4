#pragma once

#include <gtest/gtest.h>

#include "support/matrix.hpp"

namespace tenon::test {

/// Whether each element is exactly expected(row, col) rounded to T, and nothing else was written.
template <class T, class Expected>
testing::AssertionResult holds(matrix<T>& result, Expected expected) {
  result.fetch();
  for (index_t row = 0; row < result.view().rows; ++row) {
    for (index_t col = 0; col < result.view().cols; ++col) {
      const auto wanted = convert<double>(convert<T>(static_cast<double>(expected(row, col))));
      if (result(row, col) != wanted) {
        return testing::AssertionFailure()
               << "(" << row << ", " << col << ") is " << result(row, col) << ", not " << wanted;
      }
    }
  }
  if (!result.gaps_untouched())
    return testing::AssertionFailure() << "memory between the elements was written";
  return testing::AssertionSuccess();
}

/// The product of two functions of (row, col).
template <class A, class B>
auto product_of(const A& a, const B& b, index_t depth) {
  return [&a, &b, depth](index_t row, index_t col) {
    double sum = 0;
    for (index_t k = 0; k < depth; ++k)
      sum += static_cast<double>(a(row, k)) * static_cast<double>(b(k, col));
    return sum;
  };
}

}  // namespace tenon::test
