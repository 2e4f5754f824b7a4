#include "io/cloud_builder.hpp"

#include <algorithm>
#include <type_traits>
#include <utility>

#include "tenon/block/either.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
namespace {

template <class F>
void with_stored_type(matrix_type type, const F& f) {
  with_type<float, double, half, std::int8_t, std::int16_t, std::int32_t, std::int64_t,
            std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t>(type, f);
}

void copy_bytes(char* to, const char* from, std::size_t size, bool swapped) {
  swapped ? std::reverse_copy(from, from + size, to) : std::copy(from, from + size, to);
}

template <class T>
std::optional<T> parse_as(std::string_view word) {
  if constexpr (std::is_integral_v<T>) {
    const auto wide =
        parse_number<std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t>>(word);
    return wide && std::in_range<T>(*wide) ? std::optional(static_cast<T>(*wide)) : std::nullopt;
  } else {
    return parse_number<sum_type<T>>(word);
  }
}

}  // namespace

double read_number(const char* at, matrix_type type, bool swapped) {
  char bytes[8];
  copy_bytes(bytes, at, size_of(type), swapped);
  double value = 0;
  with_stored_type(type, [&]<class T>(type_tag<T>) { value = convert<double>(read_as<T>(bytes)); });
  return value;
}

cloud_builder::cloud_builder(const std::array<matrix_type, 3>& types, std::size_t count)
    : types_(types) {
  cloud_.type = types[0] == types[1] && types[0] == types[2] ? types[0] : matrix_type::fp64;
  cloud_.bytes.resize(count * 3 * size_of(cloud_.type));
}

void cloud_builder::set(std::size_t point, int axis, const char* stored, bool swapped) {
  const std::size_t size = size_of(cloud_.type);
  char* const to = reinterpret_cast<char*>(cloud_.bytes.data()) + (3 * point + axis) * size;
  if (types_[axis] == cloud_.type) return copy_bytes(to, stored, size, swapped);
  write_as(to, read_number(stored, types_[axis], swapped));
}

void cloud_builder::parse(std::size_t point, int axis, std::string_view word,
                          const text_lines& lines) {
  with_stored_type(types_[axis], [&]<class T>(type_tag<T>) {
    const std::optional<T> value = parse_as<T>(word);
    if (!value)
      lines.refuse("xyz"[axis], " is ", in_quotes(word), ", which is no number of the type ",
                   name_of(types_[axis]), ".");
    set(point, axis, reinterpret_cast<const char*>(&*value), false);
  });
}

int axis_named(std::string_view name) {
  const std::size_t place =
      name.size() == 1 ? std::string_view("xyzXYZ").find(name[0]) : std::string_view::npos;
  return place == std::string_view::npos ? -1 : static_cast<int>(place % 3);
}

void check_no_more_rows(text_lines& lines) {
  std::vector<std::string_view> words;
  if (lines.next_words(words) && parse_number<double>(words[0]))
    lines.refuse("there are more rows than the header counts.");
}

}  // namespace detail
TENON_END_NAMESPACE
