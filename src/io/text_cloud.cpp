// Points as columns of text. docs/clouds.md states the grammar.
#include <algorithm>
#include <cmath>

#include "io/text_header.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
namespace {

constexpr auto none = std::string_view::npos;

bool is_comment(std::string_view line) {
  // A spreadsheet's error in the first column is a damaged point.
  constexpr std::string_view errors[] = {"#N/A",   "#DIV/0!", "#VALUE!", "#REF!",
                                         "#NAME?", "#NUM!",   "#NULL!"};
  const auto begins_line = [&](std::string_view start) { return line.starts_with(start); };
  return begins_line("//") || (begins_line("#") && std::ranges::none_of(errors, begins_line));
}

/// Whether a line without three numbers is a damaged point, and not a title.
bool is_damaged_row(std::string_view line) {
  std::string words(line);
  std::ranges::replace(words, ';', ' ');
  text_row row;
  row.split(words, separator::mixed);
  const auto is_value = [](const text_cell& cell) { return cell.number || cell.means_missing(); };
  const auto is_letter = [](char c) { return (c | ' ') >= 'a' && (c | ' ') <= 'z'; };
  const auto first_three = row.cells.begin() + min<index_t>(3, std::ssize(row.cells));
  return std::count_if(row.cells.begin(), first_three, is_value) >= 2 ||
         (std::ranges::none_of(line, is_letter) && line.find_first_of("0123456789") != none &&
          (row.cells.size() >= 3 || row.numbers != 0));
}

bool is_summary(const text_cell& cell) {
  constexpr std::string_view words[] = {"total", "totals", "grand total", "subtotal",
                                        "sum",   "mean",   "average"};
  return !cell.number && std::ranges::count(words, lower_case(trimmed(cell.text, ":"))) != 0;
}

/// Such as 1,234, which may be either.
bool may_part_thousands(std::string_view number) {
  const std::size_t comma = (number = trimmed(number, "+-")).find(',');
  return comma >= 1 && comma <= 3 && number[0] != '0' && number.size() == comma + 4;
}

class text_reader {
 public:
  text_reader(std::string_view text, const name_list& columns, const std::string& file)
      : lines_(text, file), columns_(columns), file_(file), most_cells_(4 * text.size() + 1024) {}

  point_cloud read() {
    while (const auto line = lines_.next()) {
      const std::string_view text = trimmed(*line);
      if (trimmed(text, " \t,;\"").empty()) continue;
      if (is_comment(text)) {
        // NumPy and CloudCompare write the names behind such a mark.
        if (rows_ == 0) headings_.push_back({trimmed(text, "#/ "), true});
      } else if (row_.split_into_numbers(*line)) {
        rows_ == 0 && is_header_of_numbers() ? headings_.push_back({*line, false}) : read_row();
      } else if (const auto count = parse_number<std::uint64_t>(text)) {
        claimed_ = claimed_.value_or(0) + *count;
      } else if (rows_ != 0 || is_damaged_row(text)) {
        refuse_row(*line);
      } else {
        read_heading(*line);
      }
    }
    return finish();
  }

 private:
  /// Names such as wavelengths, beside x, y and z; or pandas' 0,1,2, if `columns` picks from those.
  bool is_header_of_numbers() const {
    const bool picks = !columns_.empty() && !names_all_axes(columns_);
    return names_all_axes(names_in(row_.line, row_.between)) ||
           (picks && headings_.empty() && row_.is_numbering());
  }

  void read_heading(std::string_view line) {
    constexpr int most_titles = 10;
    if (lower_case(line).starts_with("ncols"))
      lines_.refuse("this is a raster of heights, in Esri's format, and no list of points.");
    if (++titles_ > most_titles)
      lines_.refuse("there is still no line of three numbers. This one is ", in_quotes(line), ".");
    headings_.push_back({line, false});
  }

  [[noreturn]] void refuse_row(std::string_view line) {
    row_.split(line, rows_ != 0 ? first_.between : separator::mixed);
    for (int axis = 0; axis < 3 && axes_[axis] < row_.cells.size(); ++axis) coordinate(axis);
    lines_.refuse(in_quotes(line), " lacks a value, of which a point needs three.", hint());
  }

  const char* hint() const {
    return rows_ != 0 ? ""
                      : " If this line is no point, put # before it. If x, y and z are elsewhere, "
                        "give `columns` their positions.";
  }

  void start_table() {
    first_ = row_;
    may_be_header_ = columns_.empty() && row_.is_numbering() && headings_.empty();
    name_list names = find_header(headings_, row_, columns_, lines_);
    axes_ = choose_text_axes(names, row_, columns_, file_);
    if (columns_.empty() && !names_all_axes(names)) margin_ = axes_[0];
    for (const std::string& name : names) table_.push_back({name});
    // One more takes any words after the last column.
    table_.emplace_back();
    cells_.resize(table_.size());
  }

  void read_row() {
    if (rows_ == 0) start_table();
    check_width();
    const text_cell* const label = &row_.cells[row_.margin()];
    if (is_summary(*label))
      lines_.refuse(in_quotes(label->text),
                    " seems to sum up the rows above, and to be no point. "
                    "Put # before it, or give the point another name.");
    for (int axis = 0; axis < 3; ++axis) append_number(table_[axes_[axis]], coordinate(axis));
    const std::size_t last = table_.size() - 1;
    for (std::size_t i = 0; i <= last; ++i) {
      if (std::ranges::count(axes_, i) != 0) continue;
      text_cell cell = i < row_.cells.size() ? row_.cells[i] : text_cell{};
      const bool takes_rest = i == last || (i + 1 == last && !cell.number);
      if (takes_rest && i + 1 < row_.cells.size()) {
        cell = {{cell.text.begin(), row_.cells.back().text.end()}, std::nullopt};
        row_.cells.resize(i + 1);
      }
      cells_[i].push_back(cell);
    }
    if (++rows_ * table_.size() > most_cells_)
      lines_.refuse("the rows have far fewer cells than the ", last, " columns.");
  }

  /// Refuses a row whose values may not be in the columns that they seem to be in.
  void check_width() const {
    const std::size_t count = row_.cells.size(), columns = table_.size() - 1;
    const bool is_cut =
        !lines_.was_ended() && row_.line.find_last_of(",;\t") != row_.line.size() - 1;
    if (is_cut && count < first_.width)
      lines_.refuse("the file is truncated: this line has ", count, " values, and the first has ",
                    first_.width, ".");
    const bool is_short =
        count <= std::ranges::max(axes_) || (count < first_.width && !row_.has_marks());
    if (is_short || (row_.width > columns && columns_.empty()))
      lines_.refuse("it has ", count, " columns, but the first row has ", first_.cells.size(), ".",
                    is_short ? "" : " If rows differ after x, y and z, give `columns` those.");
    for (std::size_t i = 0; i < margin_; ++i) {
      if (row_.cells[i].number)
        lines_.refuse("column ", i, " has a number here, but is empty in the first row. Write nan ",
                      "for a missing coordinate, or give `columns` the positions of x, y and z.");
    }
  }

  double coordinate(int axis) {
    const text_cell& cell = row_.cells[axes_[axis]];
    if (!cell.number) {
      const bool is_ascii = std::ranges::none_of(cell.text, [](char c) { return (c & 0x80) != 0; });
      lines_.refuse(
          "xyz"[axis], " is ", in_quotes(cell.text),
          is_ascii ? ", which is no number." : ", with a digit, sign or space that is not ASCII.",
          hint());
    }
    if (const std::size_t at = cell.text.find_first_of(".,"); at != none)
      check_decimal_mark(cell.text, cell.text[at]);
    return *cell.number;
  }

  void check_decimal_mark(std::string_view number, char mark) {
    if (may_be_header_)
      lines_.refuse(
          "the 0, 1, 2 above may be a point, or the column numbers that pandas writes. Give "
          "`columns` x, y and z for a point, or 0, 1 and 2 for a header.");
    if (mark == ',' && !row_.has_marks())
      lines_.refuse("the commas in ", in_quotes(row_.line),
                    " may be decimal marks, or may part columns. Write decimal points, or part the "
                    "columns with semicolons.");
    // With both in one file, one of them parts thousands.
    if (decimal_mark_ != 0 && decimal_mark_ != mark)
      lines_.refuse(in_quotes(number),
                    " has another decimal mark than the numbers before it. "
                    "Use one mark, and none between thousands.");
    decimal_mark_ = mark;
    commas_are_decimal_ |=
        mark == ',' && (row_.between == separator::semicolon || !may_part_thousands(number));
  }

  /// A column is numbers, with NaN for those that are missing, or else all text.
  void fill(cloud_field& field, const std::vector<text_cell>& cells) const {
    const auto is_number = [&](const text_cell& cell) {
      if (!cell.number) return cell.text.empty() || cell.means_missing();
      // A column with the other mark may part thousands with it, so it stays as it is written.
      const bool takes_commas =
          commas_are_decimal_ || (decimal_mark_ == 0 && first_.between == separator::semicolon);
      return cell.text.find(takes_commas ? '.' : ',') == none ||
             (takes_commas && decimal_mark_ == 0);
    };
    const bool is_text = !std::ranges::all_of(cells, is_number);
    if (is_text) field.width = 0;
    for (const text_cell& cell : cells)
      is_text ? field.text.push_back(cell.unquoted())
              : append_number(field, cell.number.value_or(NAN));
  }

  point_cloud finish() {
    if (claimed_ && *claimed_ != rows_)
      reject(file_, " gives the count ", *claimed_, ", but has ", rows_,
             " points. If that line is a title, put # before it.");
    if (decimal_mark_ == ',' && !commas_are_decimal_)
      reject(file_,
             ": each comma in its numbers may be a decimal mark, or may part thousands. Write "
             "decimal points.");
    if (rows_ == 0) return without_points();
    std::vector<cloud_field> kept;
    axis_columns axes{};
    for (std::size_t i = 0; i < table_.size(); ++i) {
      cloud_field& field = table_[i];
      const auto axis = std::ranges::find(axes_, i) - axes_.begin();
      const auto is_empty = [](const text_cell& cell) { return cell.text.empty(); };
      if (axis == 3 && field.name.empty() && std::ranges::all_of(cells_[i], is_empty)) continue;
      axis == 3 ? fill(field, cells_[i]) : void(axes[axis] = kept.size());
      if (field.name.empty()) field.name = message("column_", i);
      kept.push_back(std::move(field));
    }
    return to_cloud(std::move(kept), axes, file_);
  }

  point_cloud without_points() {
    for (const separator between : separators) {
      const name_list names = names_in(headings_.empty() ? "" : headings_.back().text, between);
      if (!names_all_axes(names)) continue;
      for (const std::string& name : names) table_.push_back({name});
      return to_cloud(std::move(table_), columns_, file_);
    }
    if (!claimed_) reject(file_, " has no line of three numbers.");
    return {matrix_type::fp64, {}};
  }

  text_lines lines_;
  const name_list& columns_;
  const std::string& file_;
  std::size_t most_cells_;
  std::vector<text_heading> headings_;
  int titles_ = 0;
  std::optional<std::uint64_t> claimed_;
  text_row row_, first_;
  std::size_t rows_ = 0;
  axis_columns axes_{0, 1, 2};
  std::size_t margin_ = 0;  ///< The columns that were passed over as empty.
  std::vector<cloud_field> table_;
  std::vector<std::vector<text_cell>> cells_;  ///< Of the columns other than x, y and z.
  bool may_be_header_ = false, commas_are_decimal_ = false;
  char decimal_mark_ = 0;
};

}  // namespace

point_cloud parse_text(std::string_view bytes, const name_list& columns, const std::string& file) {
  std::string converted;
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF"))
    bytes = converted = from_utf16(bytes, file);
  if (bytes.find('\0') != none)
    reject(file, " is not text: it has zero bytes. If it is UTF-16 or UTF-32, save it as UTF-8.");
  return text_reader(bytes, columns, file).read();
}

}  // namespace detail
TENON_END_NAMESPACE
