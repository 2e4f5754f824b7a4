#include "io/text_row.hpp"

#include <iconv.h>

#include <algorithm>

TENON_BEGIN_NAMESPACE
namespace detail {
namespace {

std::optional<double> number_in(std::string_view cell) {
  if (const auto plain = parse_number<double>(cell)) return plain;
  if (std::ranges::count(cell, ',') != 1 || cell.ends_with(',')) return std::nullopt;
  std::string copy(cell);
  std::ranges::replace(copy, ',', '.');
  return parse_number<double>(copy);
}

}  // namespace

bool text_cell::means_missing() const {
  const std::string word = lower_case(text);
  return word == "na" || word == "n/a" || word == "null" || word == "none" || word == "#n/a";
}

std::string text_cell::unquoted() const {
  std::string plain;
  for (std::size_t i = 0; i < text.size(); i += text.substr(i, 2) == "\"\"" ? 2 : 1)
    plain += text[i];
  return plain;
}

void text_row::split(std::string_view text, separator at) {
  line = text;
  between = at;
  cells.clear();
  numbers = 0;
  width = 0;
  const char mark = ";,\t ,"[static_cast<int>(at)];
  const auto is_gap = [&](std::size_t i) {
    return !has_marks() && i < line.size() && (line[i] == ' ' || line[i] == '\t');
  };
  for (std::size_t i = 0; i < line.size();) {
    while (is_gap(i)) ++i;
    const std::size_t start = i;
    // Only a quote at its start opens a cell, so 6" can be a note.
    const bool has_quotes = trimmed(line.substr(i, 2), " ").starts_with('"');
    for (bool is_quoted = false; i < line.size() && (is_quoted || (line[i] != mark && !is_gap(i)));
         ++i)
      is_quoted ^= has_quotes && line[i] == '"';
    std::string_view cell = trimmed(line.substr(start, i - start));
    if (cell.size() >= 2 && cell.front() == cell.back() && (cell[0] == '"' || cell[0] == '\''))
      cell = trimmed(cell.substr(1, cell.size() - 2));
    if (cells.emplace_back(text_cell{cell, number_in(cell)}).number) {
      ++numbers;
      width = cells.size();
    }
    while (is_gap(i)) ++i;
    if (i < line.size() && line[i] == mark) ++i;
  }
  while (!cells.empty() && cells.back().text.empty()) cells.pop_back();
}

bool text_row::split_into_numbers(std::string_view text) {
  const auto gives_three = [&](separator at) {
    split(text, at);
    return numbers >= 3;
  };
  // Blanks would also split a line that has marks, but hide its empty cells.
  const bool may_repeat = has_marks() || text.find_first_of(";,\t") == std::string_view::npos;
  return (may_repeat && gives_three(between)) || std::ranges::any_of(separators, gives_three);
}

std::size_t text_row::margin() const {
  const auto is_empty = [](const text_cell& cell) { return cell.text.empty(); };
  return std::ranges::find_if_not(cells, is_empty) - cells.begin();
}

bool text_row::is_numbering() const {
  for (std::size_t first = margin(), i = first; i < cells.size(); ++i) {
    if (cells[i].text != std::to_string(i - first)) return false;
  }
  return true;
}

std::string from_utf16(std::string_view bytes, const std::string& file) {
  std::string text(bytes.size() / 2 * 3, '\0');
  char *from = const_cast<char*>(bytes.data()), *to = text.data();
  std::size_t unread = bytes.size(), room = text.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<std::intptr_t>(converter) == -1)
    reject(file, " is UTF-16, which this system's iconv lacks. Save it as UTF-8.");
  iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  if (unread != 0)
    reject(file, " is damaged or truncated: it is not UTF-16 at byte ", bytes.size() - unread, ".");
  text.resize(text.size() - room);
  return text;
}

}  // namespace detail
TENON_END_NAMESPACE
