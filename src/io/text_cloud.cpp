// Points as columns of text, in the forms in which people and spreadsheets save them.
#include <algorithm>

#include "io/cloud_builder.hpp"

namespace tenon::detail {
namespace {

using field_list = std::vector<std::string_view>;
constexpr auto none = std::string_view::npos;

std::string_view trimmed(std::string_view text, std::string_view unwanted = " \t") {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(unwanted)));
  return text.substr(0, text.find_last_not_of(unwanted) + 1);
}

/// Splits at `marks`, of which two in a row leave an empty field, and at runs of `blanks`. Quotes
/// hold a field together.
void split(std::string_view line, std::string_view marks, std::string_view blanks,
           field_list& fields) {
  fields.clear();
  const auto is_in = [&](std::string_view set, std::size_t at) {
    return at < line.size() && std::ranges::count(set, line[at]) != 0;
  };
  for (std::size_t at = 0; at < line.size();) {
    while (is_in(blanks, at)) ++at;
    const std::size_t start = at;
    for (bool is_quoted = false;
         at < line.size() && (is_quoted || !(is_in(marks, at) || is_in(blanks, at))); ++at)
      is_quoted ^= line[at] == '"';
    if (start < line.size()) fields.push_back(trimmed(line.substr(start, at - start), " \t\"'"));
    while (is_in(blanks, at)) ++at;
    if (is_in(marks, at)) ++at;
  }
}

/// A comma in a field is a decimal one.
std::optional<double> number_in(std::string_view field) {
  if (field.find(',') == none) return parse_number<double>(field);
  std::string copy(field);
  std::ranges::replace(copy, ',', '.');
  return parse_number<double>(copy);
}

bool has_inner_comma(std::string_view field) { return trimmed(field, ",").find(',') != none; }

bool is_digits_and_commas(std::string_view field) {
  return !field.empty() && field.find_first_not_of("0123456789+-.,eE") == none &&
         trimmed(field, ",") == field;
}

class text_reader {
 public:
  text_reader(std::string_view text, const std::string& file) : lines_(text, file), file_(file) {}

  point_cloud read() {
    while (const auto line = lines_.next()) {
      const std::string_view text = trimmed(*line);
      if (trimmed(text, " \t,;\"").empty()) continue;
      if (text.starts_with('#') || text.starts_with("//")) {
        // Programs that write names behind such a mark name nothing else there.
        if (values_.empty() && trimmed(text, "#/ ").size() < 200)
          read_names(trimmed(text, "#/ "), true);
        continue;
      }
      split_row(*line);
      values_.empty() && !is_row() ? read_heading(*line) : read_row(*line);
    }
    const std::size_t count = values_.size() / 3;
    if (count == 0 && !has_names_) reject(file_, " has no line of three numbers.");
    if (claimed_ && *claimed_ != count)
      reject(file_, " begins with the count ", *claimed_, ", but has ", count,
             " points. If that line is a title, put # before it.");
    const auto* const first = reinterpret_cast<const std::byte*>(values_.data());
    return {matrix_type::fp64, {first, first + values_.size() * sizeof(double)}};
  }

 private:
  void split_row(std::string_view line) {
    if (line.find(',') != none) {
      // Are there three numbers even without the commas?
      split(line, ";", " \t", fields_);
      if (fields_.size() >= 3 &&
          std::all_of(fields_.begin(), fields_.begin() + 3, is_digits_and_commas) &&
          std::any_of(fields_.begin(), fields_.begin() + 3, has_inner_comma) &&
          line.find('"') == none) {
        if (line.find(';') != none) return;
        lines_.refuse("the commas in ", in_quotes(line),
                      " may be decimal marks, or may part thousands or columns. Write decimal "
                      "points, or part the columns with semicolons.");
      }
      if (line.find(';') != none && fields_.size() > columns_needed() &&
          std::ranges::any_of(fields_, has_inner_comma) &&
          std::ranges::none_of(fields_,
                               [](std::string_view field) { return field.ends_with(','); }))
        return split(line, ";", "", fields_);
    }
    // With named columns, text may come first, and hold blanks.
    const bool by_marks = columns_needed() > 2 && line.find_first_of(",;\t") != none;
    split(line, by_marks ? ",;\t" : ",;", by_marks ? "" : " \t", fields_);
  }

  std::size_t columns_needed() const { return std::ranges::max(columns_); }

  /// Two numbers are enough, so that a damaged first row is not taken for a title.
  bool is_row() const {
    const auto is_number = [&](std::size_t column) {
      return column < fields_.size() && number_in(fields_[column]);
    };
    const auto numbers = std::ranges::count_if(columns_, is_number);
    return numbers >= 2 || (numbers == 1 && is_number(columns_[0]) && headings_ != 0 && has_names_);
  }

  void read_heading(std::string_view line) {
    constexpr int most_headings = 10;
    if (++headings_ > most_headings)
      lines_.refuse("there is still no line of three numbers. This one is ", in_quotes(line), ".");
    if (const auto count = parse_number<std::uint64_t>(trimmed(line))) claimed_ = count;
    read_names(line, false);
  }

  /// Columns that are named x, y and z are taken by name.
  void read_names(std::string_view line, bool is_comment) {
    const bool by_marks = line.find_first_of(",;\t") != none;
    split(line, ",;\t", by_marks ? "" : " ", fields_);
    std::array<std::size_t, 3> found{none, none, none};
    for (std::size_t i = fields_.size(); i-- > 0;) {
      const int axis = axis_named(fields_[i].substr(0, fields_[i].find_first_of(" ([")));
      if (axis >= 0) found[axis] = i;
    }
    if (std::ranges::count(found, none) != 0) {
      has_names_ |= !is_comment && by_marks && fields_.size() >= 3 && !fields_[2].empty();
      return;
    }
    has_names_ = true;
    if (found == columns_) return;
    named_columns_ = found;
    name_count_ = fields_.size();
    if (!is_comment) columns_ = found;
  }

  /// Names in a title, such as "columns: x y z", are not one for each column.
  void settle_columns(std::string_view line) {
    if (name_count_ == 0) return;
    columns_ = named_columns_;
    split_row(line);
    if (fields_.size() == name_count_) return;
    if (name_count_ < fields_.size() || named_columns_[1] != named_columns_[0] + 1 ||
        named_columns_[2] != named_columns_[0] + 2)
      lines_.refuse("it has ", fields_.size(), " columns, but the header has ", name_count_,
                    " names, and x, y and z are not the first.");
    columns_ = {0, 1, 2};
    split_row(line);
  }

  void read_row(std::string_view line) {
    if (values_.empty()) {
      settle_columns(line);
      first_width_ = fields_.size();
    }
    if (fields_.size() < first_width_ && !lines_.was_ended())
      lines_.refuse("the file is truncated: this line has ", fields_.size(),
                    " values, and the first has ", first_width_, ".");
    const bool has_empty_cell = line.starts_with('\t') || trimmed(line).find("\t\t") != none;
    if (fields_.size() <= columns_needed() ||
        (fields_.size() < first_width_ && has_empty_cell && columns_needed() == 2))
      lines_.refuse(in_quotes(line), " lacks a value, of which a point needs three.");
    for (int axis = 0; axis < 3; ++axis) {
      const std::string_view field = fields_[columns_[axis]];
      const auto value = number_in(field);
      if (!value) lines_.refuse("xyz"[axis], " is ", in_quotes(field), ", which is no number.");
      if (field.find(',') != none && line.find(';') == none)
        lines_.refuse("the comma in ", in_quotes(field),
                      " may be a decimal mark, or may part thousands. Write decimal points.");
      values_.push_back(*value);
    }
  }

  text_lines lines_;
  const std::string& file_;
  field_list fields_;
  std::array<std::size_t, 3> columns_{0, 1, 2}, named_columns_{};
  std::size_t name_count_ = 0, first_width_ = 0;
  int headings_ = 0;
  bool has_names_ = false;
  std::optional<std::uint64_t> claimed_;
  std::vector<double> values_;
};

/// Numbers need only ASCII, so anything else becomes a question mark.
std::string from_utf16(std::string_view bytes) {
  const std::size_t low = bytes[0] == '\xFE' ? 1 : 0;
  std::string text;
  for (std::size_t i = 2; i + 1 < bytes.size(); i += 2)
    text += bytes[i + 1 - low] == 0 && (bytes[i + low] & 0x80) == 0 ? bytes[i + low] : '?';
  return text;
}

}  // namespace

point_cloud parse_text(std::string_view bytes, const std::string& file) {
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF"))
    return text_reader(from_utf16(bytes), file).read();
  if (bytes.find('\0') != none)
    reject(file, " is not text: it has zero bytes. If it is UTF-16, save it as UTF-8.");
  return text_reader(bytes, file).read();
}

}  // namespace tenon::detail
