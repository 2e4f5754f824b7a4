#pragma once

#include <optional>
#include <string>

#include "tenon/block/general_matrix.hpp"
#include "tenon/gemm.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

struct packed_state {
  std::string device;
  /// Of the original, without its data.
  any_const_view shape;
  float_precision precision;
  general_matrix matrix;
  std::optional<buffer<std::byte>> memory;
};

}  // namespace detail
TENON_END_NAMESPACE
