#include "rounding.hpp"

#include <cmath>
#include <limits>

#include "tenon/core/message.hpp"

namespace tenon::cli {
namespace {

using measure::host_matrix;
using measure::is_integer;

template <class Integer>
host_matrix to_whole_numbers(const host_matrix& matrix, const std::string& file) {
  return matrix.map<Integer>([&](auto value) {
    constexpr double least = std::numeric_limits<Integer>::min();
    constexpr double most = std::numeric_limits<Integer>::max();
    const double whole = std::nearbyint(convert<double>(value));
    if (std::isnan(whole) || whole < least || whole > most) {
      detail::reject(file, " holds ", convert<double>(value), ", but ",
                     name_of(matrix_type_of<Integer>), " goes from ",
                     std::to_string(static_cast<int>(least)), " to ",
                     std::to_string(static_cast<int>(most)), ".");
    }
    return static_cast<Integer>(whole);
  });
}

}  // namespace

matrix_type common_type(matrix_type a, matrix_type b) {
  const auto widened = [](matrix_type type) {
    return is_integer(type) && size_of(type) > 1 ? matrix_type::fp64 : type;
  };
  a = widened(a);
  b = widened(b);
  if (is_integer(a) != is_integer(b)) return is_integer(a) ? b : a;
  return size_of(b) > size_of(a) ? b : a;
}

host_matrix round_to(host_matrix matrix, matrix_type type, const std::string& file) {
  const auto rounded = [&]<class T>(T) {
    return matrix.map<T>([](auto value) { return convert<T>(value); });
  };
  if (matrix.type == type) return matrix;
  switch (type) {
    case matrix_type::fp64: return rounded(double{});
    case matrix_type::tf32:
      return matrix.map<float>([](auto value) { return round_to_tf32(convert<float>(value)); });
    case matrix_type::bf16: return rounded(bfloat16{});
    case matrix_type::fp16: return rounded(half{});
    case matrix_type::fp8_e4m3: return rounded(fp8_e4m3{});
    case matrix_type::fp8_e5m2: return rounded(fp8_e5m2{});
    case matrix_type::sint8: return to_whole_numbers<std::int8_t>(matrix, file);
    case matrix_type::uint8: return to_whole_numbers<std::uint8_t>(matrix, file);
    case matrix_type::sint32: return to_whole_numbers<std::int32_t>(matrix, file);
    default: return rounded(float{});
  }
}

}  // namespace tenon::cli
