#include "io/text_header.hpp"

#include <algorithm>
#include <ranges>

TENON_BEGIN_NAMESPACE
namespace detail {
namespace {

bool starts_with_axes(const name_list& names) {
  return axis_named(names[0]) == 0 && axis_named(names[1]) == 1 && axis_named(names[2]) == 2;
}

/// Such as "Points as x y z", over three columns.
bool is_prose(const name_list& names, const text_row& first) {
  const auto place = [&](int axis) { return std::ranges::find(names, axis, axis_named); };
  return first.cells.size() == 3 && names.size() > 3 && place(0) < place(1) && place(1) < place(2);
}

/// Row numbers without a name, and commas inside numbers, both make a row wider than its header.
void check_alignment(const name_list& names, const text_heading& heading, const text_row& first,
                     const text_lines& lines) {
  const bool is_short = names.size() < first.width;
  const bool is_long = names.size() > first.cells.size() && !first.has_marks();
  const bool may_be_row_number = first.cells[0].text.find_first_of(".,") == std::string_view::npos;
  if (starts_with_axes(names) ? is_short && may_be_row_number && !heading.is_comment
                              : is_short || is_long)
    lines.refuse("it has ", first.cells.size(), " columns, but the header has ", names.size(),
                 " names. Write no commas in numbers, or give `columns` a name for each.");
}

name_list names_by_suffix(const std::string& file, std::size_t width) {
  const auto is = [&](const char* suffix) { return lower_case(file).ends_with(suffix); };
  if (is(".xyzn") && width == 6) return {"x", "y", "z", "nx", "ny", "nz"};
  if ((is(".xyzrgb") || is(".pts")) && width == 6) return {"x", "y", "z", "red", "green", "blue"};
  if (is(".pts") && width == 4) return {"x", "y", "z", "intensity"};
  if (is(".pts") && width == 7) return {"x", "y", "z", "intensity", "red", "green", "blue"};
  return {};
}

}  // namespace

name_list names_in(std::string_view line, separator between) {
  // Such as "columns: x y z".
  if (const std::size_t label = line.find(": "); label < line.find_first_of(",;\t"))
    line.remove_prefix(label + 2);
  text_row row;
  row.split(line, between);
  name_list names;
  for (const text_cell& cell : row.cells) {
    if (!row.has_marks() && !names.empty() && cell.text.find_first_of("([") == 0) {
      names.back().append(" ").append(cell.text);
    } else {
      names.push_back(cell.unquoted());
    }
  }
  return names;
}

name_list find_header(const std::vector<text_heading>& headings, const text_row& first,
                      const name_list& columns, const text_lines& lines) {
  const auto has_all_columns = [&](const name_list& names) {
    return !columns.empty() && std::ranges::all_of(columns, [&](const std::string& column) {
      return std::ranges::count(names, lower_case(column), lower_case) != 0;
    });
  };
  for (const text_heading& heading : std::views::reverse(headings)) {
    for (const separator between : separators) {
      name_list names = names_in(heading.text, between);
      const bool is_picked = has_all_columns(names);
      if (!is_picked && !names_all_axes(names)) continue;
      if (!is_picked && is_prose(names, first) && (heading.is_comment || between > separator::tab))
        break;
      // The caller's own names or positions settle a header that does not fit.
      if (!is_picked && !columns.empty() && names.size() != first.cells.size()) return {};
      if (names.size() >= 3) check_alignment(names, heading, first, lines);
      return names;
    }
  }
  // Any other header has a name for each column, or shares the rows' marks. A title does neither.
  for (const text_heading& heading : std::views::reverse(headings)) {
    name_list names = names_in(heading.text, first.between);
    const bool shares_marks = first.has_marks() && !heading.is_comment && names.size() > 3;
    if (names.size() == first.cells.size() || (shares_marks && columns.empty())) return names;
  }
  return {};
}

axis_columns choose_text_axes(name_list& names, const text_row& first, const name_list& columns,
                              const std::string& file) {
  // A spreadsheet's table need not start in its first column.
  const std::size_t margin = first.margin();
  if (columns.empty() && margin != 0 && !first.is_numbering() && !names_all_axes(names) &&
      (names.empty() || names.size() == margin + 3)) {
    names.resize(first.cells.size());
    return {margin, margin + 1, margin + 2};
  }
  if (names.empty() && columns.empty()) names = names_by_suffix(file, first.width);
  // Words after the last number need no column of their own, unless they have a name.
  const std::size_t width = first.has_marks() ? first.cells.size() : first.width;
  const std::size_t named = names.empty() ? min(columns.size(), first.cells.size()) : 0;
  names.resize(max(names.size(), max(width, named)));
  return choose_axes(names, columns, file);
}

}  // namespace detail
TENON_END_NAMESPACE
