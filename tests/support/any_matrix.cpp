#include "support/any_matrix.hpp"

#include "measure/host_matrix.hpp"

namespace tenon::test {
namespace {

/// Every type holds it.
constexpr double filler = 80;

}  // namespace

any_matrix::any_matrix(matrix_type type, index_t count, index_t rows, index_t cols, placement place,
                       const std::function<double()>& value)
    : first_(place.first(rows, cols)),
      span_(detail::round_up(place.span(rows, cols), place.lead == 0 ? 16 : 1)),
      batch_stride_(count == 1 ? 0 : span_),
      values_(static_cast<std::size_t>(count * span_), filler),
      is_element_(values_.size()),
      device_(test_queue(), values_.size() * size_of(type)),
      view_(device_.data() + first_ * size_of(type), type, rows, cols, place.row_stride,
            place.col_stride) {
  for (index_t line = 0; line < count * rows; ++line) {
    const index_t problem = line / rows, row = line % rows;
    for (index_t col = 0; col < cols; ++col) {
      const std::size_t at = place_of(problem, row, col);
      values_[at] = value();
      is_element_[at] = true;
    }
  }
  std::vector<std::byte> bytes(device_.size());
  measure::visit_type(type, [&]<class T>(T) {
    for (std::size_t i = 0; i < values_.size(); ++i)
      detail::write_as(&bytes[i * sizeof(T)], convert<T>(values_[i]));
  });
  decode(bytes);
  test_queue().copy(device_.data(), bytes.data(), bytes.size());
  test_queue().wait();
}

void any_matrix::decode(const std::vector<std::byte>& bytes) {
  measure::visit_type(view_.type, [&]<class T>(T) {
    for (std::size_t i = 0; i < values_.size(); ++i)
      values_[i] = convert<double>(detail::read_as<T>(&bytes[i * sizeof(T)]));
  });
}

bool any_matrix::fetch() {
  decode(device_.to_host());
  for (std::size_t i = 0; i < values_.size(); ++i) {
    if (!is_element_[i] && values_[i] != filler) return false;
  }
  return true;
}

}  // namespace tenon::test
