// Matrices in host memory whose type is known only at run time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "tenon/backend/queue.hpp"
#include "tenon/core/matrix_view.hpp"

namespace tenon::measure {

/// Calls f with a value of the type that holds `type`.
template <class F>
decltype(auto) visit_type(matrix_type type, F&& f) {
  switch (type) {
    case matrix_type::bf16: return f(bfloat16{});
    case matrix_type::fp16: return f(half{});
    case matrix_type::fp64: return f(double{});
    case matrix_type::sint8: return f(std::int8_t{});
    case matrix_type::sint16: return f(std::int16_t{});
    case matrix_type::sint32: return f(std::int32_t{});
    case matrix_type::sint64: return f(std::int64_t{});
    case matrix_type::uint8: return f(std::uint8_t{});
    case matrix_type::uint16: return f(std::uint16_t{});
    case matrix_type::uint32: return f(std::uint32_t{});
    case matrix_type::uint64: return f(std::uint64_t{});
    case matrix_type::fp8_e4m3: return f(fp8_e4m3{});
    case matrix_type::fp8_e5m2: return f(fp8_e5m2{});
    default: return f(float{});
  }
}

constexpr bool is_integer(matrix_type type) {
  return type >= matrix_type::sint8 && type <= matrix_type::uint64;
}

constexpr matrix_type stored_as(matrix_type type) {
  return type == matrix_type::tf32 ? matrix_type::fp32 : type;
}

/// The type in which products of `type` are summed.
constexpr matrix_type summed_in(matrix_type type) {
  return is_integer(type)            ? matrix_type::sint32
         : type == matrix_type::fp64 ? type
                                     : matrix_type::fp32;
}

/// A matrix without gaps.
struct host_matrix {
  matrix_type type = matrix_type::fp32;
  index_t rows = 0;
  index_t cols = 0;
  bool col_major = false;
  std::vector<std::byte> bytes;

  static host_matrix zeros(matrix_type type, index_t rows, index_t cols, bool col_major = false);
  /// Uniform from -1 to 1, rounded to a floating type, or over all of an integer type.
  static host_matrix random(matrix_type type, index_t rows, index_t cols, bool col_major,
                            std::uint64_t seed);

  /// This shape and order, over a copy of the bytes.
  any_view view_of(void* data) const {
    return {data, type, rows, cols, col_major ? 1 : cols, col_major ? rows : 1};
  }
  double at(index_t row, index_t col) const;

  /// A matrix of To whose elements are f of these.
  template <class To, class F>
  host_matrix map(F f) const {
    host_matrix result = zeros(matrix_type_of<To>, rows, cols, col_major);
    visit_type(type, [&](auto element) {
      using From = decltype(element);
      for (std::size_t i = 0; i < bytes.size() / sizeof(From); ++i) {
        detail::write_as<To>(&result.bytes[i * sizeof(To)],
                             f(detail::read_as<From>(&bytes[i * sizeof(From)])));
      }
    });
    return result;
  }
};

}  // namespace tenon::measure
