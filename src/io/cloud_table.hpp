// A file's values as columns, before three of them become the coordinates.
#pragma once

#include <array>
#include <string_view>

#include "io/text_lines.hpp"
#include "tenon/conv/cloud.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

using name_list = std::vector<std::string>;

/// Any of the integer types, f16, f32 or f64. `swapped` if its byte order is not this machine's.
double read_number(const char* at, matrix_type type, bool swapped);

/// Appends `rows` runs of `count` of the field's numbers, which start `stride` bytes apart.
void append_stored(cloud_field& field, const char* first, std::size_t rows, std::size_t stride,
                   std::size_t count, bool swapped);
void append_number(cloud_field& field, double value);
/// From a word of the current line.
void append_word(cloud_field& field, std::string_view word, const text_lines& lines);

/// Whether `count` things of `each` bytes fit in `room`.
inline bool fits(std::uint64_t count, std::uint64_t each, std::size_t room) {
  return each == 0 || count <= room / each;
}

/// Refuses a further line of numbers, which the header's count would lose.
void check_no_more_rows(text_lines& lines);

/// 0, 1 or 2 for "x", "y" or "z", in either case and with any unit as in "X (m)". Otherwise -1.
int axis_named(std::string_view name);
bool names_all_axes(const name_list& names);

using axis_columns = std::array<std::size_t, 3>;

/// Which of a file's columns are x, y and z. `names` has an entry for each, which is empty if the
/// file gives none, and takes those that `columns` gives.
axis_columns choose_axes(name_list& names, const name_list& columns, const std::string& file);

/// The other columns become fields, with distinct names.
point_cloud to_cloud(std::vector<cloud_field> table, const axis_columns& axes,
                     const std::string& file);

/// Both, for a file that names its columns or has room for no doubt.
point_cloud to_cloud(std::vector<cloud_field> table, const name_list& columns,
                     const std::string& file);

// One for each format. `file` is named in errors.
std::vector<cloud_field> parse_ply(std::string_view bytes, const std::string& file);
std::vector<cloud_field> parse_pcd(std::string_view bytes, const std::string& file);
point_cloud parse_bin(std::string_view bytes, const name_list& columns, const std::string& file);
point_cloud parse_text(std::string_view bytes, const name_list& columns, const std::string& file);

}  // namespace detail
TENON_END_NAMESPACE
