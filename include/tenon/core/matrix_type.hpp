// Element types as run-time values.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "tenon/core/numbers.hpp"

TENON_BEGIN_NAMESPACE

/// SYCL's list, followed by the fp8 types.
enum class matrix_type : int {
  bf16,
  fp16,
  tf32,
  fp32,
  fp64,
  sint8,
  sint16,
  sint32,
  sint64,
  uint8,
  uint16,
  uint32,
  uint64,
  fp8_e4m3,
  fp8_e5m2,
};

namespace detail {

struct type_facts {
  const char* name;
  std::size_t bytes;
};

/// In the order of matrix_type.
inline constexpr type_facts type_table[] = {
    {"bf16", 2}, {"f16", 2}, {"tf32", 4}, {"f32", 4},  {"f64", 8},
    {"i8", 1},   {"i16", 2}, {"i32", 4},  {"i64", 8},  {"u8", 1},
    {"u16", 2},  {"u32", 4}, {"u64", 8},  {"e4m3", 1}, {"e5m2", 1},
};

constexpr bool is_byte_integer(matrix_type type) {
  return type == matrix_type::sint8 || type == matrix_type::uint8;
}

constexpr bool is_fp8(matrix_type type) {
  return type == matrix_type::fp8_e4m3 || type == matrix_type::fp8_e5m2;
}

template <class T, class... InEnumOrder>
constexpr matrix_type find_matrix_type() {
  static_assert(is_one_of<T, InEnumOrder...>,
                "tenon: a matrix element is double, float, half, bfloat16, an fp8 type or a "
                "fixed-width integer.");
  int position = 0;
  static_cast<void>(((std::is_same_v<T, InEnumOrder> || (++position, false)) || ...));
  return static_cast<matrix_type>(position);
}

}  // namespace detail

template <class T>
inline constexpr matrix_type matrix_type_of =
    detail::find_matrix_type<detail::own_type<T>, bfloat16, half, precision::tf32, float, double,
                             std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t,
                             std::uint16_t, std::uint32_t, std::uint64_t, fp8_e4m3, fp8_e5m2>();

/// The short name that the `tenon` command uses, such as "f32" or "i8".
constexpr const char* name_of(matrix_type type) {
  return detail::type_table[static_cast<int>(type)].name;
}

constexpr std::size_t size_of(matrix_type type) {
  return detail::type_table[static_cast<int>(type)].bytes;
}

TENON_END_NAMESPACE
