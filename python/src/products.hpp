// The calls behind tenon/_products.py, which has checked the scalars. `describe` is that of
// tenon/_libraries.py.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "array.hpp"
#include "tenon/quantized.hpp"

namespace tenon::python {

struct packed_array {
  packed_matrix matrix;
  int device;
  nb::object library;
};

struct quantized_array : packed_array {
  /// The same as `matrix`.
  quantized_matrix quantized;
};

void bind_quantized(nb::module_& module);

nb::object matmul(nb::handle describe, nb::handle a, nb::handle b, nb::handle c, double alpha,
                  double beta, nb::handle bias, int activation_number, nb::handle out,
                  std::optional<std::string_view> out_dtype);

nb::list grouped_matmul(nb::handle describe, const nb::tuple& all_a, const nb::tuple& all_b);

/// `describe`, for methods that are not given it.
nb::object describe_arrays();

/// Raises unless it has two axes.
void make_plain_matrix(const array_reader& reader, array& x);

packed_array pack(nb::handle describe, nb::handle b);

/// A fresh array of a library's, with the values that were packed.
nb::object unpack(nb::handle describe, const packed_array& b, nb::handle library);

}  // namespace tenon::python
