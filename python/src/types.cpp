#include "types.hpp"

#include <algorithm>

#include "errors.hpp"

namespace tenon::python {
namespace {

using enum matrix_type;
using code = nb::dlpack::dtype_code;

struct known_type {
  matrix_type type;
  std::string_view name;
  code kind;
};

constexpr known_type known_types[] = {
    {fp32, "float32", code::Float},
    {fp64, "float64", code::Float},
    {fp16, "float16", code::Float},
    {bf16, "bfloat16", code::Bfloat},
    {fp8_e4m3, "float8_e4m3fn", code::Float8_E4M3FN},
    {fp8_e5m2, "float8_e5m2", code::Float8_E5M2},
    {sint8, "int8", code::Int},
    {uint8, "uint8", code::UInt},
    {sint32, "int32", code::Int},
    {sint64, "int64", code::Int},
};

const known_type& facts_of(matrix_type type) {
  return *std::ranges::find(known_types, type, &known_type::type);
}

[[noreturn]] void refuse_type(std::string_view name, const char* call, const char* role) {
  raise_type_error(
      call, role, " is ", name,
      ", but Tenon multiplies only float64, float32, float16, bfloat16, float8_e4m3fn, "
      "float8_e5m2, int8 and uint8.");
}

}  // namespace

const char* python_name(matrix_type type) { return facts_of(type).name.data(); }

nb::dlpack::dtype dlpack_type(matrix_type type) {
  return {static_cast<std::uint8_t>(facts_of(type).kind),
          static_cast<std::uint8_t>(8 * size_of(type)), 1};
}

std::string python_name(nb::dlpack::dtype type) {
  for (const known_type& known : known_types) {
    if (dlpack_type(known.type) == type) return std::string(known.name);
  }
  const int bits = type.bits;
  if (type.lanes != 1) return detail::message("a vector of ", int{type.lanes}, " numbers");
  switch (static_cast<code>(type.code)) {
    case code::Bool: return "bool";
    case code::Int: return detail::message("int", bits);
    case code::UInt: return detail::message("uint", bits);
    case code::Complex: return detail::message("complex", bits);
    default: return detail::message("DLPack's type ", int{type.code}, " of ", bits, " bits");
  }
}

matrix_type type_named(std::string_view name, const char* call, const char* role,
                       bool takes_int64) {
  const auto* const found = std::ranges::find(known_types, name, &known_type::name);
  if (found == std::end(known_types) || (found->type == sint64 && !takes_int64))
    refuse_type(name, call, role);
  return found->type;
}

void check_multiplies(matrix_type type, const char* call, const char* role) {
  if (type == sint32) refuse_type("int32", call, role);
}

bool is_integer(matrix_type type) {
  return detail::is_byte_integer(type) || type == sint32 || type == sint64;
}

input_types promote(matrix_type a, matrix_type b, const char* call) {
  check_multiplies(a, call, "a");
  check_multiplies(b, call, "b");
  if (a == b || (is_integer(a) && is_integer(b)) || (detail::is_fp8(a) && detail::is_fp8(b)))
    return {a, b};
  // Of two types of one size, neither holds the other.
  const matrix_type common = size_of(a) == size_of(b) ? fp32 : size_of(a) > size_of(b) ? a : b;
  return {common, common};
}

matrix_type usual_result(input_types inputs) {
  return is_integer(inputs.a) ? sint32 : detail::is_fp8(inputs.a) ? fp32 : inputs.a;
}

bool writes_directly(input_types inputs, matrix_type result) {
  if (inputs.a == fp64) return result == fp64 || result == fp32;
  // The library saturates fp8, where a cast gives NaN.
  return result != fp64 && !detail::is_fp8(result);
}

}  // namespace tenon::python
