// The names of a text file's columns, from the lines above its first row.
#pragma once

#include "io/cloud_table.hpp"
#include "io/text_row.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

struct text_heading {
  std::string_view text;  ///< Without a comment's mark.
  bool is_comment;
};

name_list names_in(std::string_view line, separator between);

/// Empty if no line is a header. `columns` may name what to look for, in the place of x, y and z.
name_list find_header(const std::vector<text_heading>& headings, const text_row& first,
                      const name_list& columns, const text_lines& lines);

/// choose_axes, after it has given `names` an entry for each column.
axis_columns choose_text_axes(name_list& names, const text_row& first, const name_list& columns,
                              const std::string& file);

}  // namespace detail
TENON_END_NAMESPACE
