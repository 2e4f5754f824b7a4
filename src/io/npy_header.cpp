#include "io/npy_header.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <set>
#include <tuple>
#include <utility>

#include "tenon/core/message.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
namespace {

constexpr auto type_codes = std::to_array<std::pair<std::string_view, matrix_type>>({
    {"f2", matrix_type::fp16},
    {"f4", matrix_type::fp32},
    {"f8", matrix_type::fp64},
    {"i1", matrix_type::sint8},
    {"i2", matrix_type::sint16},
    {"i4", matrix_type::sint32},
    {"i8", matrix_type::sint64},
    {"u1", matrix_type::uint8},
    {"u2", matrix_type::uint16},
    {"u4", matrix_type::uint32},
    {"u8", matrix_type::uint64},
});

constexpr char native_order = std::endian::native == std::endian::little ? '<' : '>';
constexpr char foreign_order = native_order == '<' ? '>' : '<';

/// Text from a file, made safe for a terminal.
std::string printable(std::string_view text) {
  std::string shown(text.substr(0, 40));
  std::ranges::replace_if(shown, [](char c) { return c < ' ' || c > '~'; }, '?');
  return shown;
}

const char* describe_kind(std::string_view code) {
  switch (code.empty() ? '\0' : code.front()) {
    case 'O': return "pickled Python objects";
    case 'b': return "booleans";
    case 'c': return "complex numbers";
    case 'U':
    case 'S': return "text";
    case 'M':
    case 'm': return "times";
    case 'V': return "raw bytes, as NumPy saves bfloat16 and fp8";
    default: return "elements of an unsupported type";
  }
}

class header_parser {
 public:
  header_parser(std::string_view text, const std::string& file, bool takes_records)
      : rest_(text), file_(file), takes_records_(takes_records) {}

  npy_header parse() {
    std::set<std::string_view> seen;
    expect("{");
    while (!accept("}")) {
      const std::string_view key = in_quotes();
      if (!seen.insert(key).second) malformed(message("'", printable(key), "' appears twice"));
      expect(":");
      value_of(key);
      if (!accept(",") && !rest_.starts_with('}')) malformed("a comma or '}' is missing");
    }
    skip_blanks();
    if (!rest_.empty()) malformed("text follows the dictionary");
    if (seen.size() != 3) malformed("it needs 'descr', 'fortran_order' and 'shape'");
    return header_;
  }

 private:
  void value_of(std::string_view key) {
    if (key == "descr") {
      if (accept("[")) return records();
      std::tie(header_.type, header_.swapped) = type_named(in_quotes());
      header_.item_bytes = size_of(header_.type);
    } else if (key == "fortran_order") {
      header_.fortran_order = accept("True");
      if (!header_.fortran_order && !accept("False"))
        malformed("'fortran_order' must be True or False");
    } else if (key == "shape") {
      header_.shape = shape();
    } else {
      malformed(message("the key '", printable(key), "' is unknown"));
    }
  }

  /// Such as [('x', '<f4'), ('', '|V4'), ('colour', '|u1', (3,))], where the second is padding.
  void records() {
    if (!takes_records_)
      reject(file_, " holds records with named fields, but a plain array of numbers is needed.");
    constexpr index_t widest = 1 << 24;
    while (!accept("]")) {
      expect("(");
      const std::string_view name = in_quotes();
      expect(",");
      const std::string_view code = in_quotes();
      index_t width = 1;
      for (const index_t size : accept(",") ? shape() : std::vector<index_t>{})
        width = min(widest, width * min(widest, size));
      expect(")");
      accept(",");
      const bool is_padding = name.empty() && code.starts_with("|V");
      if (is_padding) std::from_chars(code.data() + 2, code.data() + code.size(), width);
      if (width < 1 || width >= widest) malformed("a field has an impossible size");
      const auto [type, swapped] = type_named(is_padding || code == "|b1" ? "u1" : code);
      if (!is_padding)
        header_.fields.push_back({std::string(name), type, swapped, width, header_.item_bytes});
      header_.item_bytes += width * size_of(type);
    }
    if (header_.fields.empty()) malformed("its records have no fields");
  }

  /// And whether its byte order is not this machine's.
  std::pair<matrix_type, bool> type_named(std::string_view whole) const {
    std::string_view code = whole;
    if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
    const auto* found =
        std::ranges::find_if(type_codes, [&](const auto& entry) { return entry.first == code; });
    if (found == type_codes.end()) {
      reject(file_, " holds ", describe_kind(code), " (dtype '", printable(whole),
             "'). Save it as float64, float32, float16 or integers.");
    }
    return {found->second, whole.starts_with(foreign_order)};
  }

  std::vector<index_t> shape() {
    std::vector<index_t> sizes;
    expect("(");
    while (!accept(")")) {
      index_t size = 0;
      const auto [stop, problem] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), size);
      if (problem != std::errc{} || size < 0)
        malformed("a size in 'shape' is not a number from 0 to 2^63 - 1");
      rest_.remove_prefix(static_cast<std::size_t>(stop - rest_.data()));
      sizes.push_back(size);
      accept("L");  // Python 2 marked its long integers.
      if (!accept(",") && !rest_.starts_with(')'))
        malformed("a comma or ')' is missing in 'shape'");
    }
    return sizes;
  }

  std::string_view in_quotes() {
    skip_blanks();
    const bool opens = rest_.starts_with('\'') || rest_.starts_with('"');
    const std::size_t end = opens ? rest_.find(rest_.front(), 1) : std::string_view::npos;
    if (end == std::string_view::npos) malformed("a quoted string is missing");
    const std::string_view inside = rest_.substr(1, end - 1);
    rest_.remove_prefix(end + 1);
    return inside;
  }

  void skip_blanks() {
    rest_.remove_prefix(std::min(rest_.size(), rest_.find_first_not_of(" \t\r\n")));
  }

  bool accept(std::string_view token) {
    skip_blanks();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) malformed(message("'", token, "' is missing"));
  }

  [[noreturn]] void malformed(const std::string& why) const {
    reject(file_, " has a malformed .npy header: ", why, ".");
  }

  std::string_view rest_;
  const std::string& file_;
  bool takes_records_;
  npy_header header_;
};

}  // namespace

npy_header parse_npy_header(std::string_view text, const std::string& file, bool takes_records) {
  return header_parser(text, file, takes_records).parse();
}

std::string format_shape(const std::vector<index_t>& shape) {
  std::string text = "(";
  for (const index_t size : shape) text += message(text.size() > 1 ? ", " : "", size);
  return text + (shape.size() == 1 ? ",)" : ")");
}

std::string format_npy_header(matrix_type type, const std::vector<index_t>& shape) {
  const auto* found =
      std::ranges::find_if(type_codes, [&](const auto& entry) { return entry.second == type; });
  if (found == type_codes.end()) reject("a .npy file cannot hold ", name_of(type), ".");
  return message("{'descr': '", size_of(type) == 1 ? '|' : native_order, found->first,
                 "', 'fortran_order': False, 'shape': ", format_shape(shape), ", }");
}

}  // namespace detail
TENON_END_NAMESPACE
