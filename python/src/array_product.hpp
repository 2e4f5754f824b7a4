// A product of arrays that have the types which the library takes.
#pragma once

#include <optional>

#include "product_shape.hpp"

namespace tenon::python {

struct array_product {
  array a, b;
  const packed_matrix* packed_b = nullptr;
  std::optional<array> c = std::nullopt, bias = std::nullopt;
  /// Only the scalars count.
  gemm_options options = {};

  void run(const product_shape& sizes, const array& d) const;

  /// For narrower inputs than f64, and f64 addends. The sums, which are exact for integers, pass
  /// through an array of their own, and all that follows them is done in f64. The result is an f64
  /// array of the same library as `model`.
  array run_in_f64(const array_reader& reader, const product_shape& sizes,
                   const array& model) const;
};

}  // namespace tenon::python
