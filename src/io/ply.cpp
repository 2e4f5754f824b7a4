// The Stanford polygon format. What follows the vertices is not read.
#include <algorithm>
#include <bit>
#include <utility>

#include "io/cloud_table.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
namespace {

using enum matrix_type;
using word_list = std::vector<std::string_view>;

struct property {
  matrix_type type;
  std::optional<matrix_type> length_type;  ///< Of a list.
  std::string_view name;
};

struct element {
  std::string_view name;
  std::uint64_t count;
  std::vector<property> properties;
};

struct ply_header {
  std::string_view format;
  std::vector<element> elements;
};

matrix_type type_named(std::string_view name, const text_lines& lines) {
  constexpr struct {
    std::string_view old_name, name;
    matrix_type type;
  } known[] = {{"char", "int8", sint8},    {"uchar", "uint8", uint8},
               {"short", "int16", sint16}, {"ushort", "uint16", uint16},
               {"int", "int32", sint32},   {"uint", "uint32", uint32},
               {"long", "int64", sint64},  {"ulong", "uint64", uint64},
               {"float", "float32", fp32}, {"double", "float64", fp64}};
  for (const auto& entry : known) {
    if (name == entry.old_name || name == entry.name) return entry.type;
  }
  lines.refuse(in_quotes(name), " is no PLY type.");
}

property read_property(const word_list& words, const text_lines& lines) {
  const bool is_list = words.size() > 1 && words[1] == "list";
  if (words.size() < (is_list ? 5 : 3)) lines.refuse("a property needs a type and a name.");
  // Some programs write names with blanks.
  const std::string_view name(words[is_list ? 4 : 2].begin(), words.back().end());
  if (is_list) {
    const matrix_type length_type = type_named(words[2], lines);
    if (length_type == fp32 || length_type == fp64)
      lines.refuse("a list's length cannot be a ", words[2], ".");
    return {type_named(words[3], lines), length_type, name};
  }
  return {type_named(words[1], lines), std::nullopt, name};
}

ply_header read_header(text_lines& lines, const std::string& file) {
  word_list words;
  if (!lines.next_words(words) || lower_case(words[0]) != "ply")
    reject(file, " is not a PLY file: it does not begin with \"ply\".");
  ply_header header;
  while (lines.next_words(words) && words[0] != "end_header") {
    if (words[0] == "format" && words.size() > 1) {
      header.format = words[1];
    } else if (words[0] == "element" && words.size() == 3) {
      header.elements.push_back({words[1], lines.count(words[2], "the number of elements"), {}});
    } else if (words[0] == "property" && !header.elements.empty()) {
      header.elements.back().properties.push_back(read_property(words, lines));
    } else if (words[0] != "comment" && words[0] != "obj_info" && lines.was_ended()) {
      lines.refuse("this line, which begins with ", in_quotes(words[0]),
                   ", has no place in a PLY header.");
    }
  }
  if (words.empty()) reject(file, " is truncated: its header has no end_header.");
  if (header.format != "ascii" && header.format != "binary_little_endian" &&
      header.format != "binary_big_endian")
    reject(file, " has the format ", in_quotes(header.format),
           ", but PLY's are ascii, binary_little_endian and binary_big_endian.");
  return header;
}

std::vector<cloud_field> empty_table(const element& rows, bool is_ascii) {
  std::vector<cloud_field> table;
  for (const property& one : rows.properties) {
    table.push_back({std::string(one.name), is_ascii ? fp64 : one.type});
    if (one.length_type) table.back().row_splits = {0};
  }
  return table;
}

void end_list(cloud_field& field) {
  field.row_splits.push_back(static_cast<index_t>(field.bytes.size() / size_of(field.type)));
}

/// Lists of one length become a plain width.
void settle_width(cloud_field& field) {
  const std::vector<index_t>& splits = field.row_splits;
  if (splits.empty()) return;
  field.width = splits.size() > 1 ? splits[1] : 0;
  for (index_t i = 0; i < std::ssize(splits); ++i) {
    if (splits[i] != i * field.width) field.width = 0;
  }
  if (field.width != 0) field.row_splits.clear();
}

/// Of one row in a binary file, whose lists are all empty.
std::size_t least_bytes(const element& rows) {
  std::size_t bytes = 0;
  for (const property& one : rows.properties) bytes += size_of(one.length_type.value_or(one.type));
  return bytes;
}

[[noreturn]] void truncated(const std::string& file, const element& rows, std::uint64_t found) {
  reject(file, " is truncated: it has ", found, " of the ", rows.count, " ", in_quotes(rows.name),
         " elements that it claims.");
}

void read_ascii(const element& rows, text_lines& lines, std::vector<cloud_field>& table,
                const std::string& file) {
  word_list words;
  for (std::uint64_t row = 0; row < rows.count; ++row) {
    if (!lines.next_words(words)) truncated(file, rows, row);
    std::size_t at = 0;
    auto column = table.begin();
    for (const property& one : rows.properties) {
      const std::uint64_t length =
          at < words.size() && one.length_type ? lines.count(words[at], "a list's length") : 0;
      if (length >= words.size() - at) {
        if (lines.rest().empty()) truncated(file, rows, row);
        lines.refuse("it has ", words.size(), " values, which are too few for a ",
                     in_quotes(rows.name), " element.");
      }
      for (std::size_t i = one.length_type ? 1 : 0; i <= length; ++i)
        append_word(*column, words[at + i], lines);
      if (one.length_type) end_list(*column);
      at += 1 + length;
      ++column;
    }
    if (at != words.size())
      lines.refuse("it has ", words.size(), " values, but this ", in_quotes(rows.name),
                   " element has ", at, ".");
  }
}

void read_binary(const element& rows, std::string_view& data, bool swapped,
                 std::vector<cloud_field>& table, const std::string& file) {
  const auto is_list = [](const property& one) { return one.length_type.has_value(); };
  if (rows.count != 0 && std::ranges::none_of(rows.properties, is_list)) {
    const std::size_t stride = least_bytes(rows);
    const char* first = data.data();
    for (cloud_field& column : table)
      append_stored(column, std::exchange(first, first + size_of(column.type)), rows.count, stride,
                    1, swapped);
    return data.remove_prefix(rows.count * stride);
  }
  for (std::uint64_t row = 0; row < rows.count; ++row) {
    auto column = table.begin();
    const auto take = [&](double count, matrix_type type) {
      const double bytes = count * static_cast<double>(size_of(type));
      if (bytes < 0)
        reject(file, ": ", in_quotes(rows.name), " element ", row,
               " has a list of the impossible length ", count, ".");
      if (bytes > static_cast<double>(data.size())) truncated(file, rows, row);
      return std::exchange(data, data.substr(static_cast<std::size_t>(bytes))).data();
    };
    for (const property& one : rows.properties) {
      const double length =
          one.length_type ? read_number(take(1, *one.length_type), *one.length_type, swapped) : 1;
      const char* const stored = take(length, one.type);
      append_stored(*column, stored, 1, 0, static_cast<std::size_t>(length), swapped);
      if (one.length_type) end_list(*column);
      ++column;
    }
  }
}

/// A count that is too low leaves whole vertices over. Other bytes after the data do no harm.
void check_no_more_vertices(const element& last, std::string_view rest, const std::string& file) {
  constexpr std::string_view padding(" \t\r\n\0", 5);
  if (rest.find_first_not_of(padding) == std::string_view::npos) return;
  if (const std::size_t each = least_bytes(last); each != 0 && rest.size() % each == 0)
    reject(file, " claims ", last.count, " vertices, but has the data of ",
           last.count + rest.size() / each, ".");
}

}  // namespace

std::vector<cloud_field> parse_ply(std::string_view bytes, const std::string& file) {
  text_lines lines(bytes, file);
  ply_header header = read_header(lines, file);
  const bool is_ascii = header.format == "ascii";
  const bool swapped =
      (header.format == "binary_big_endian") != (std::endian::native == std::endian::big);
  std::string_view data = lines.rest();
  const auto is_vertex = [](const element& one) { return one.name == "vertex"; };
  if (const auto found = std::ranges::count_if(header.elements, is_vertex); found != 1)
    reject(file, " has ", found, " elements named vertex, but needs one.");
  std::vector<cloud_field> table;
  for (element& rows : header.elements) {
    const std::size_t least = is_ascii ? rows.properties.size() : least_bytes(rows);
    if (least == 0) rows.count = 0;
    if (!fits(rows.count, least, data.size())) {
      reject(file, " is truncated, or its count is wrong: it claims ", rows.count, " ",
             in_quotes(rows.name), " elements, but has only ", data.size(), " bytes of data.");
    }
    table = empty_table(rows, is_ascii);
    is_ascii ? read_ascii(rows, lines, table, file) : read_binary(rows, data, swapped, table, file);
    if (is_vertex(rows)) break;
  }
  // Mesh programs end a cloud's header with "element face 0".
  const auto vertices = std::ranges::find_if(header.elements, is_vertex);
  if (std::all_of(vertices + 1, header.elements.end(), [](auto& rows) { return rows.count == 0; }))
    is_ascii ? check_no_more_rows(lines) : check_no_more_vertices(*vertices, data, file);
  std::ranges::for_each(table, settle_width);
  return table;
}

}  // namespace detail
TENON_END_NAMESPACE
