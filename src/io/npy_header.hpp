// The text at the head of a .npy file: a Python dictionary.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tenon/core/matrix_type.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

struct npy_header {
  matrix_type type = matrix_type::fp32;
  bool swapped = false;  ///< The byte order is not this machine's.
  bool fortran_order = false;
  std::vector<index_t> shape;
};

/// `file` is named in errors.
npy_header parse_npy_header(std::string_view text, const std::string& file);

std::string format_npy_header(matrix_type type, const std::vector<index_t>& shape);

/// As Python prints a tuple.
std::string format_shape(const std::vector<index_t>& shape);

}  // namespace detail
TENON_END_NAMESPACE
