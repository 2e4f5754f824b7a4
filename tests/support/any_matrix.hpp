// A batch of strided matrices on the test's device, whose type is chosen at run time.
#pragma once

#include <functional>
#include <vector>

#include "support/matrix.hpp"

namespace tenon::test {

class any_matrix {
 public:
  /// Each element is value(), rounded to the type. With one matrix, the batch stride is 0.
  any_matrix(matrix_type type, index_t count, index_t rows, index_t cols, placement place,
             const std::function<double()>& value);

  const any_view& view() const { return view_; }
  index_t batch_stride() const { return batch_stride_; }

  /// As of the last fetch. An axis of one element is broadcast.
  double at(index_t problem, index_t row, index_t col) const {
    return values_[place_of(problem, view_.rows == 1 ? 0 : row, view_.cols == 1 ? 0 : col)];
  }

  /// Returns whether the memory between the elements is as it was.
  bool fetch();

 private:
  std::size_t place_of(index_t problem, index_t row, index_t col) const {
    return static_cast<std::size_t>(first_ + problem * batch_stride_ + row * view_.row_stride +
                                    col * view_.col_stride);
  }
  void decode(const std::vector<std::byte>& bytes);

  index_t first_, span_, batch_stride_;
  std::vector<double> values_;
  std::vector<bool> is_element_;
  buffer<std::byte> device_;
  any_view view_;
};

}  // namespace tenon::test
