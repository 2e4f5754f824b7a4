// How far an int32 can sum products of 8-bit integers.
#pragma once

#include <cstdint>

#include "tenon/core/matrix_type.hpp"
#include "tenon/core/utility.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// The longest K over which no sum wraps. Other types have no limit.
constexpr index_t longest_exact_sum(matrix_type a, matrix_type b) {
  if (!is_byte_integer(a)) return highest_value<index_t>;
  const auto largest = [](matrix_type type) { return type == matrix_type::uint8 ? 255 : 128; };
  return highest_value<std::int32_t> / (largest(a) * largest(b));
}

/// A longer K is cut into parts of this length, which keep its alignment.
inline constexpr index_t exact_part_length = 32768;

}  // namespace detail
TENON_END_NAMESPACE
