// numpy.matmul's rules for shapes.
#pragma once

#include "array.hpp"
#include "stacked_product.hpp"

namespace tenon::python {

class product_shape {
 public:
  /// `out` may be null. Like any output of NumPy's, it may have batch axes that a and b lack.
  product_shape(const char* call, const array& a, const array& b, const array* out);

  const shape& result() const { return result_; }

  index_t depth() const { return k_; }
  /// The same product over the first `k` of K.
  product_shape with_depth(index_t k) const {
    product_shape part = *this;
    part.k_ = k;
    return part;
  }

  /// Raises a ValueError unless the array broadcasts to the result.
  void check_addend(const array& x) const;

  /// Broadcasts an array that has passed these checks, and enters it in the product.
  void place(stacked_product& product, stacked_product::operand which, const array& x) const;

 private:
  const char* call_;
  /// A vector gives the result no axis.
  bool has_rows_, has_cols_;
  index_t m_, n_, k_;
  std::size_t batch_rank_;
  shape result_;
};

}  // namespace tenon::python
