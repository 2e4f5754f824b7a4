// Element types as Python's array libraries name and promote them.
#pragma once

#include <nanobind/ndarray.h>

#include <string>
#include <string_view>

#include "tenon/core/matrix_type.hpp"

namespace tenon::python {

/// NumPy's name, which PyTorch shares.
const char* python_name(matrix_type type);
nanobind::dlpack::dtype dlpack_type(matrix_type type);
/// Of any type, for messages too.
std::string python_name(nanobind::dlpack::dtype type);

/// Raises a TypeError about `call`'s argument `role` if no product has such a type, unless it
/// is int64 and the caller takes that.
matrix_type type_named(std::string_view name, const char* call, const char* role,
                       bool takes_int64 = false);

/// The same for int32, which is only for results.
void check_multiplies(matrix_type type, const char* call, const char* role);

bool is_integer(matrix_type type);

struct input_types {
  matrix_type a, b;

  auto operator<=>(const input_types&) const = default;
};

/// What A and B are multiplied as. A pair that the library lacks gets NumPy's common type.
input_types promote(matrix_type a, matrix_type b, const char* call);

/// The result's type, unless the caller names one.
matrix_type usual_result(input_types inputs);

/// Whether the library writes this type as a cast would.
bool writes_directly(input_types inputs, matrix_type result);

}  // namespace tenon::python
