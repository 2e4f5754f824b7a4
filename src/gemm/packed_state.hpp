#pragma once

#include <optional>
#include <string>

#include "tenon/block/general_matrix.hpp"
#include "tenon/gemm.hpp"

namespace tenon::detail {

struct packed_state {
  std::string device;
  /// Of the original, without its data.
  any_const_view shape;
  float_precision precision;
  general_matrix matrix;
  std::optional<buffer<std::byte>> memory;
};

}  // namespace tenon::detail
