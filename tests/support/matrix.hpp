// A strided matrix that lives both on the host and on the test's device.
#pragma once

#include <cstdlib>
#include <vector>

#include "support/device.hpp"
#include "tenon/core/matrix_view.hpp"

namespace tenon::test {

/// How a matrix lies in its allocation.
struct placement {
  index_t row_stride, col_stride;
  index_t lead = 0;  ///< Unused elements before it, which spoil its alignment.

  /// The place of element (0, 0), and the size of the allocation.
  index_t first(index_t rows, index_t cols) const {
    return lead + reach(rows, -row_stride) + reach(cols, -col_stride);
  }
  index_t span(index_t rows, index_t cols) const {
    return first(rows, cols) + reach(rows, row_stride) + reach(cols, col_stride) + 1;
  }
  static index_t reach(index_t extent, index_t stride) {
    return extent > 0 && stride > 0 ? (extent - 1) * stride : 0;
  }
};

template <class T>
class matrix {
 public:
  /// What the gaps between elements hold, and must keep.
  static constexpr double filler = 77;

  /// Element (r, c) is value(r, c).
  template <class Value>
  matrix(index_t rows, index_t cols, placement place, Value value)
      : first_(place.first(rows, cols)),
        host_(static_cast<std::size_t>(place.span(rows, cols)), convert<T>(filler)),
        device_(test_queue(), host_.size()),
        shape_(nullptr, rows, cols, place.row_stride, place.col_stride) {
    for (index_t i = 0; i < rows * cols; ++i)
      over(host_.data())(i / cols, i % cols) = convert<T>(value(i / cols, i % cols));
    test_queue().copy(device_.data(), host_.data(), host_.size());
    test_queue().wait();
  }

  template <class Value>
  matrix(index_t rows, index_t cols, Value value) : matrix(rows, cols, {cols, 1}, value) {}

  matrix_view<T> view() const { return over(device_.data()); }

  /// As of the last fetch.
  long double operator()(index_t row, index_t col) const {
    return convert<double>(over(host_.data())(row, col));
  }

  const matrix& fetch() {
    host_ = device_.to_host();
    return *this;
  }

  const std::vector<T>& allocation() const { return host_; }

  bool gaps_untouched() const {
    std::vector<T> blanked = host_;
    for (index_t i = 0; i < shape_.rows * shape_.cols; ++i)
      over(blanked.data())(i / shape_.cols, i % shape_.cols) = convert<T>(filler);
    for (const T& value : blanked) {
      if (convert<double>(value) != filler) return false;
    }
    return true;
  }

 private:
  template <class U>
  matrix_view<U> over(U* allocation) const {
    return {allocation + first_, shape_.rows, shape_.cols, shape_.row_stride, shape_.col_stride};
  }

  index_t first_;
  std::vector<T> host_;
  buffer<T> device_;
  matrix_view<T> shape_;
};

inline auto all(double value) {
  return [value](index_t /*row*/, index_t /*col*/) { return value; };
}

/// Whole numbers from -4 to 4 without a pattern. Their products sum exactly in f32, so one lost or
/// misplaced term shows.
inline auto whole_numbers(std::uint64_t seed) {
  return [seed](index_t row, index_t col) {
    std::uint64_t x = (static_cast<std::uint64_t>(row) * 1000003 + static_cast<std::uint64_t>(col) +
                       (seed << 40)) *
                      0x9E3779B97F4A7C15;
    x = (x ^ x >> 29) * 0xBF58476D1CE4E5B9;
    return static_cast<double>((x >> 32) % 9) - 4;
  };
}

}  // namespace tenon::test
