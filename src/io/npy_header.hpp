// The text at the head of a .npy file: a Python dictionary.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tenon/core/matrix_type.hpp"
#include "tenon/core/utility.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

struct npy_field {
  std::string name;
  matrix_type type;
  bool swapped;
  index_t width;
  std::size_t offset;
};

struct npy_header {
  matrix_type type = matrix_type::fp32;
  bool swapped = false;  ///< The byte order is not this machine's.
  bool fortran_order = false;
  std::vector<index_t> shape;
  /// For an array of records, in the place of the type.
  std::vector<npy_field> fields;
  std::size_t item_bytes = 0;
};

/// `file` is named in errors.
npy_header parse_npy_header(std::string_view text, const std::string& file, bool takes_records);

std::string format_npy_header(matrix_type type, const std::vector<index_t>& shape);

/// As Python prints a tuple.
std::string format_shape(const std::vector<index_t>& shape);

}  // namespace detail
TENON_END_NAMESPACE
