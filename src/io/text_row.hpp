// A line of text as cells.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/text_lines.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// In the order in which a line tries them. The last is blanks, a comma, or both.
enum class separator { semicolon, comma, tab, blanks, mixed };
inline constexpr separator separators[] = {separator::semicolon, separator::comma, separator::tab,
                                           separator::blanks, separator::mixed};

struct text_cell {
  std::string_view text;  ///< Without the blanks and quotes around it.
  std::optional<double> number;

  /// Whether it is a word such as NA.
  bool means_missing() const;
  /// With each doubled quote made one.
  std::string unquoted() const;
};

struct text_row {
  std::string_view line;
  separator between = separator::semicolon;
  std::vector<text_cell> cells;
  int numbers = 0;
  /// The cells up to the last number.
  std::size_t width = 0;

  /// Quotes hold a cell together, and empty cells at the end are dropped. A comma inside a cell
  /// counts as a decimal mark.
  void split(std::string_view text, separator at);
  /// Takes the first separator that gives three numbers, and returns whether there is one. The
  /// previous line's comes first.
  bool split_into_numbers(std::string_view text);

  /// How many empty cells come first.
  std::size_t margin() const;
  /// Whether it is 0, 1, 2 and so on, as pandas names columns.
  bool is_numbering() const;
  /// Whether an empty cell would show.
  bool has_marks() const { return between < separator::blanks; }
};

/// UTF-16, which begins with a byte order mark, as UTF-8.
std::string from_utf16(std::string_view bytes, const std::string& file);

}  // namespace detail
TENON_END_NAMESPACE
