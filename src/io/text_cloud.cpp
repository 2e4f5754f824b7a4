// Points as columns of text, in the forms in which people and spreadsheets save them.
#include <algorithm>

#include "io/cloud_builder.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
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

bool has_any(std::string_view text, std::string_view characters) {
  return std::ranges::any_of(characters, [&](char c) { return text.find(c) != none; });
}

/// Tabs in a row may align columns, or may leave a cell empty.
bool has_tab_gap(std::string_view line) {
  return line.starts_with('\t') || trimmed(line).find("\t\t") != none;
}

bool means_missing(std::string_view field) {
  const std::string word = lower_case(field);
  return word == "na" || word == "n/a" || word == "null" || word == "none" || word == "#n/a";
}

bool is_comment(std::string_view line) {
  // A spreadsheet's error in the first column is a damaged point.
  constexpr std::string_view errors[] = {"#N/A",   "#DIV/0!", "#VALUE!", "#REF!",
                                         "#NAME?", "#NUM!",   "#NULL!"};
  const auto begins_line = [&](std::string_view start) { return line.starts_with(start); };
  return begins_line("//") || (begins_line("#") && std::ranges::none_of(errors, begins_line));
}

using column_list = std::array<std::size_t, 3>;
constexpr column_list first_three{0, 1, 2};

/// A line that names x, y and z.
struct column_names {
  column_list columns{none, none, none};
  std::size_t count = 0;
  char mark = 0;  ///< What parts the names, unless blanks do.
  bool is_comment = false;
  char repeated = 0;
};

std::optional<column_names> names_in(std::string_view line, bool is_comment) {
  // Such as "columns: x y z".
  if (const std::size_t label = line.find(": "); label < line.find_first_of(",;\t"))
    line.remove_prefix(label + 2);
  const std::size_t first_mark = line.find_first_of(",;\t");
  column_names names{.mark = first_mark == none ? '\0' : line[first_mark],
                     .is_comment = is_comment};
  field_list fields;
  split(line, ",;\t", names.mark != 0 ? "" : " ", fields);
  const auto is_unit = [](std::string_view field) { return field.find_first_of("([") == 0; };
  if (names.mark == 0) std::erase_if(fields, is_unit);
  names.count = fields.size();
  for (std::size_t i = 0; i < fields.size(); ++i) {
    const int axis = axis_named(trimmed(fields[i].substr(0, fields[i].find_first_of("(["))));
    if (axis < 0) continue;
    if (names.columns[axis] != none) names.repeated = "xyz"[axis];
    names.columns[axis] = std::min(names.columns[axis], i);
  }
  if (std::ranges::count(names.columns, none) != 0) return std::nullopt;
  return names;
}

class text_reader {
 public:
  text_reader(std::string_view text, const std::string& file) : lines_(text, file), file_(file) {}

  point_cloud read() {
    while (const auto line = lines_.next()) {
      const std::string_view text = trimmed(*line);
      if (trimmed(text, " \t,;\"").empty()) continue;
      if (is_comment(text)) {
        // NumPy and CloudCompare write the names behind such a mark.
        if (values_.empty() && !has_header()) take_names(names_in(trimmed(text, "#/ "), true));
        continue;
      }
      split_row(*line);
      values_.empty() && !is_row(*line) ? read_heading(*line) : read_row(*line);
    }
    const std::size_t count = values_.size() / 3;
    if (count == 0 && names_.count == 0) reject(file_, " has no line of three numbers.");
    if (claimed_ && *claimed_ != count)
      reject(file_, " begins with the count ", *claimed_, ", but has ", count,
             " points. If that line is a title, put # before it.");
    const auto* const first = reinterpret_cast<const std::byte*>(values_.data());
    return {matrix_type::fp64, {first, first + values_.size() * sizeof(double)}};
  }

 private:
  bool has_header() const { return names_.count != 0 && !names_.is_comment; }

  /// Whether the header's mark alone parts this line, so that a field may hold anything else.
  bool follows_header(std::string_view line) const {
    if (names_.mark == 0 || (!has_header() && columns_ == first_three)) return false;
    const std::size_t marks = std::ranges::count(line, names_.mark);
    return names_.mark == '\t' && columns_ == first_three ? marks + 1 == names_.count : marks != 0;
  }

  void split_row(std::string_view line) {
    commas_are_decimal_ = follows_header(line) ? names_.mark == ';' : has_any(line, ";");
    if (follows_header(line)) return split(line, {&names_.mark, 1}, "", fields_);
    if (has_any(line, ",")) {
      // Are there three numbers even without the commas?
      split(line, ";", " \t", fields_);
      if (has_any(line, ";") && fields_.size() >= 3 &&
          std::ranges::none_of(fields_,
                               [](std::string_view field) { return field.ends_with(','); }))
        return split(line, ";", "", fields_);
      if (fields_.size() >= 3 && !has_any(line, "\"") &&
          std::all_of(fields_.begin(), fields_.begin() + 3, is_digits_and_commas) &&
          std::any_of(fields_.begin(), fields_.begin() + 3, has_inner_comma)) {
        lines_.refuse("the commas in ", in_quotes(line),
                      " may be decimal marks, or may part thousands or columns. Write decimal "
                      "points, or part the columns with semicolons.");
      }
    }
    split(line, ",;", " \t", fields_);
  }

  /// Leans to yes, so that a damaged first row is not taken for a title.
  bool is_row(std::string_view line) const {
    int numbers = 0, missing = 0;
    for (const std::size_t column : columns_) {
      if (column >= fields_.size()) continue;
      numbers += number_in(fields_[column]).has_value();
      missing += means_missing(fields_[column]);
    }
    if (numbers + missing >= 2) return true;
    if (names_in(line, false)) return false;
    const auto is_letter = [](char c) { return (c | ' ') >= 'a' && (c | ' ') <= 'z'; };
    const bool has_digit = has_any(line, "0123456789");
    if (std::ranges::any_of(line, is_letter)) return has_header();
    return has_digit &&
           (has_header() || fields_.size() >= 3 || (numbers == 1 && has_any(line, ".")));
  }

  void read_heading(std::string_view line) {
    constexpr int most_headings = 10;
    if (++headings_ > most_headings)
      lines_.refuse("there is still no line of three numbers. This one is ", in_quotes(line), ".");
    if (const auto count = parse_number<std::uint64_t>(trimmed(line))) claimed_ = count;
    take_names(names_in(line, false));
  }

  void take_names(const std::optional<column_names>& names) {
    if (!names || (names->is_comment && names->repeated != 0)) return;
    if (names->repeated != 0) lines_.refuse("two columns are named ", names->repeated, ".");
    names_ = *names;
    columns_ = names_.is_comment ? first_three : names_.columns;
  }

  /// The first row shows whether the line with x, y and z named its columns, or was prose.
  void settle_columns(std::string_view line) {
    if (names_.count == 0 || names_.columns == first_three) return;
    columns_ = names_.columns;
    split_row(line);
    if (fields_.size() == names_.count) return;
    const bool may_be_prose =
        names_.mark == 0 && fields_.size() == 3 && std::ranges::is_sorted(columns_);
    if (!names_.is_comment && !may_be_prose) return;
    names_ = {};
    columns_ = first_three;
    split_row(line);
  }

  /// Refuses a row whose values may not be in the columns that they seem to be in.
  void check_width(std::string_view line) const {
    const std::size_t width = fields_.size();
    if (width < first_width_ && !lines_.was_ended() && !follows_header(line))
      lines_.refuse("the file is truncated: this line has ", width, " values, and the first has ",
                    first_width_, ".");
    if (width <= std::ranges::max(columns_))
      lines_.refuse(in_quotes(line), " lacks a value, of which a point needs three.", title_hint());
    if (!follows_header(line) && has_tab_gap(line) && width < first_width_)
      lines_.refuse(in_quotes(line), " has an empty cell, and fewer values than the first row.");
    if (first_has_tab_gap_ && width > first_width_)
      lines_.refuse("the first row has an empty cell, and fewer values than this one.");

    // Row numbers without a name, and commas inside numbers, both make a row wider.
    const bool may_be_shifted =
        columns_ != first_three
            ? width > names_.count || (width < names_.count && !follows_header(line))
            : has_header() && width > names_.count &&
                  (width != first_width_ || (values_.empty() && !has_any(fields_[0], ".,")));
    if (may_be_shifted)
      lines_.refuse("it has ", width, " columns, but the header has ", names_.count,
                    " names. Name every column, and write no commas in numbers.");
  }

  const char* title_hint() const {
    return values_.size() < 3 && !has_header() ? " If this line is no point, put # before it." : "";
  }

  void read_row(std::string_view line) {
    if (values_.empty()) settle_columns(line);
    while (fields_.size() > std::ranges::max(columns_) + 1 && fields_.back().empty())
      fields_.pop_back();
    if (values_.empty()) {
      first_width_ = fields_.size();
      first_has_tab_gap_ = !follows_header(line) && has_tab_gap(line);
      starts_with_numbering_ = headings_ == 0 && (line == "0,1,2" || line.starts_with("0,1,2,3"));
    }
    check_width(line);
    if (starts_with_numbering_ && values_.size() == 3 && has_any(fields_[0], "."))
      lines_.refuse(
          "the 0,1,2 above may be a point, or the column numbers that pandas writes. "
          "Name the columns x,y,z.");
    for (int axis = 0; axis < 3; ++axis) {
      const std::string_view field = fields_[columns_[axis]];
      const auto value = number_in(field);
      if (!value && std::ranges::any_of(field, [](char c) { return (c & 0x80) != 0; }))
        lines_.refuse("xyz"[axis], " is ", in_quotes(field),
                      ", with a digit, sign or space that is not ASCII.", title_hint());
      if (!value)
        lines_.refuse("xyz"[axis], " is ", in_quotes(field), ", which is no number.", title_hint());
      if (has_any(field, ",") && !commas_are_decimal_)
        lines_.refuse("the comma in ", in_quotes(field),
                      " may be a decimal mark, or may part thousands. Write decimal points.");
      check_decimal_mark(field);
      values_.push_back(*value);
    }
  }

  /// With both in one file, one of them parts thousands.
  void check_decimal_mark(std::string_view field) {
    const std::size_t at = field.find_first_of(".,");
    if (at == none) return;
    if (decimal_mark_ != 0 && decimal_mark_ != field[at])
      lines_.refuse(in_quotes(field),
                    " has another decimal mark than the numbers before it. "
                    "Use one mark, and none between thousands.");
    decimal_mark_ = field[at];
  }

  text_lines lines_;
  const std::string& file_;
  field_list fields_;
  column_names names_;
  column_list columns_ = first_three;
  int headings_ = 0;
  std::optional<std::uint64_t> claimed_;
  std::size_t first_width_ = 0;
  bool first_has_tab_gap_ = false, starts_with_numbering_ = false;
  bool commas_are_decimal_ = false;
  char decimal_mark_ = 0;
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

}  // namespace detail
TENON_END_NAMESPACE
