#include "product_shape.hpp"

#include <algorithm>

namespace tenon::python {
namespace {

/// Broadcasting lines axes up from the last, which is 1 here. A missing axis has one element.
index_t size_from_end(const array& x, std::size_t place) {
  return place <= x.rank() ? x.sizes[x.rank() - place] : 1;
}

index_t stride_from_end(const array& x, std::size_t place) {
  return size_from_end(x, place) == 1 ? 0 : x.strides[x.rank() - place];
}

}  // namespace

product_shape::product_shape(const char* call, const array& a, const array& b, const array* out)
    : call_(call),
      has_rows_(a.rank() > 1),
      has_cols_(b.rank() > 1),
      m_(size_from_end(a, 2)),
      n_(has_cols_ ? b.sizes.back() : 1),
      k_(size_from_end(a, 1)),
      batch_rank_(std::max({a.rank(), b.rank(), std::size_t{2}}) - 2) {
  const auto refuse = [&](const auto&... cause) {
    raise_value_error(call, "a has shape ", to_string(a.sizes), " and b has shape ",
                      to_string(b.sizes), ", but ", cause...);
  };
  if (a.rank() == 0 || b.rank() == 0) refuse("each needs at least one axis.");
  if (size_from_end(b, has_cols_ ? 2 : 1) != k_) refuse("a needs as many columns as b has rows.");

  result_.reserve(batch_rank_ + 2);
  for (std::size_t place = batch_rank_ + 2; place > 2; --place) {
    const index_t in_a = size_from_end(a, place), in_b = size_from_end(b, place);
    if (in_a != in_b && in_a != 1 && in_b != 1) refuse("their batch axes do not broadcast.");
    result_.push_back(in_a == 1 ? in_b : in_a);
  }
  if (has_rows_) result_.push_back(m_);
  if (has_cols_) result_.push_back(n_);
  if (out == nullptr) return;

  const std::size_t matrix_rank = result_.size() - batch_rank_;
  bool fits = out->rank() >= matrix_rank;
  for (std::size_t place = 1; place <= result_.size(); ++place) {
    const index_t size = result_[result_.size() - place];
    fits &= size == size_from_end(*out, place) || (size == 1 && place > matrix_rank);
  }
  if (!fits) refuse("out has shape ", to_string(out->sizes), " and not ", to_string(result_), ".");
  result_ = out->sizes;
  batch_rank_ = result_.size() - matrix_rank;
}

void product_shape::check_addend(const array& x) const {
  bool fits = x.rank() <= result_.size();
  for (std::size_t place = 1; fits && place <= x.rank(); ++place) {
    const index_t size = size_from_end(x, place);
    fits = size == 1 || size == result_[result_.size() - place];
  }
  if (fits) return;
  raise_value_error(call_, x.role, " has shape ", to_string(x.sizes),
                    ", which does not broadcast to the result's ", to_string(result_), ".");
}

void product_shape::place(stacked_product& product, stacked_product::operand which,
                          const array& x) const {
  const bool is_a = which == stacked_product::a, is_b = which == stacked_product::b;
  std::size_t place = 1;
  const index_t col_stride = is_a || has_cols_ ? stride_from_end(x, place++) : 0;
  const index_t row_stride = is_b || has_rows_ ? stride_from_end(x, place++) : 0;
  product.first[which] = {x.data, x.type, is_b ? k_ : m_, is_a ? k_ : n_, row_stride, col_stride};
  product.batch.resize(batch_rank_);
  for (std::size_t i = batch_rank_; i-- > 0;) {
    product.batch[i].extent = result_[i];
    product.batch[i].strides[which] = stride_from_end(x, place++);
  }
}

}  // namespace tenon::python
