// The calls behind tenon/_products.py, which has checked the scalars. `describe` is that of
// tenon/_libraries.py.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "array.hpp"
#include "tenon/gemm.hpp"

namespace tenon::python {

struct packed_array {
  packed_matrix matrix;
  int device;
};

nb::object matmul(nb::handle describe, nb::handle a, nb::handle b, nb::handle c, double alpha,
                  double beta, nb::handle bias, int activation_number, nb::handle out,
                  std::optional<std::string_view> out_dtype);

nb::list grouped_matmul(nb::handle describe, const nb::tuple& all_a, const nb::tuple& all_b);

packed_array pack(nb::handle describe, nb::handle b);

}  // namespace tenon::python
