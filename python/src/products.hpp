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
  /// Whether it has an axis of experts, be it of one.
  bool is_stack;
};

/// (K, N), after the experts of a stack.
shape shape_of(const quantized_array& b);

void bind_quantized(nb::module_& module);

nb::object matmul(nb::handle describe, nb::handle a, nb::handle b, nb::handle c, double alpha,
                  double beta, nb::handle bias, int activation_number, nb::handle out,
                  std::optional<std::string_view> out_dtype, nb::handle scale_a, nb::handle scale_b,
                  int precision_number, bool transposes_b);

// These two return None unless the device has a fused kernel for these matrices.

/// x @ weight.T + bias, and its activation, which is not ReLU.
nb::object activate_and_keep(nb::handle describe, nb::handle x, nb::handle weight, nb::handle bias,
                             int activation_number);
/// change @ weight, times the activation's slope at `before`.
nb::object multiply_by_slope(nb::handle describe, nb::handle change, nb::handle weight,
                             nb::handle before, int activation_number);

/// The type that the library takes for a C or a bias.
matrix_type addend_type(const char* call, const array& x, matrix_type sums, matrix_type result);

/// A scale of a product of matrices, as f32. A number becomes an array without axes.
array read_scale(const array_reader& reader, const array& a, nb::handle given, const char* role);

/// With `along_k`, a is (M, K) and b is (K, N), and the result has a matrix for each offset.
nb::object multiply_experts(nb::handle describe, nb::handle a, nb::handle b, nb::handle offsets,
                            nb::handle bias, int activation_number, nb::handle scale_a,
                            nb::handle scale_b, std::optional<std::string_view> out_dtype,
                            bool along_k);

nb::list grouped_matmul(nb::handle describe, const nb::tuple& all_a, const nb::tuple& all_b);

/// `describe`, for methods that are not given it.
nb::object describe_arrays();

packed_array pack(nb::handle describe, nb::handle b);

/// A fresh array of a library's, with the values that were packed.
nb::object unpack(nb::handle describe, const packed_array& b, nb::handle library);

}  // namespace tenon::python
