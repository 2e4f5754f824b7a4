#include "io/cloud_table.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "tenon/block/either.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
namespace {

void copy_bytes(char* to, const char* from, std::size_t size, bool swapped) {
  swapped ? std::reverse_copy(from, from + size, to) : std::copy(from, from + size, to);
}

template <class F>
void with_stored_type(matrix_type type, const F& f) {
  with_type<float, double, half, std::int8_t, std::int16_t, std::int32_t, std::int64_t,
            std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t>(type, f);
}

/// As many as a short message has room for.
std::string listed(const name_list& names) {
  std::string all;
  for (const std::string& name : names) {
    if (all.size() > 120) return all + ", ...";
    all.append(all.empty() ? "" : ", ").append(in_quotes(name));
  }
  return all;
}

axis_columns named_axes(const name_list& names, const std::string& file) {
  axis_columns axes{};
  for (int axis = 0; axis < 3; ++axis) {
    if (std::ranges::count(names, axis, axis_named) > 1)
      reject(file, ": two columns are named ", "xyz"[axis],
             ". Give `columns` the positions of x, y and z, from 0.");
    axes[axis] = std::ranges::find(names, axis, axis_named) - names.begin();
  }
  return axes;
}

/// If each of `columns` is one of the file's names, or else if each is a position.
std::optional<axis_columns> picked_axes(const name_list& names, const name_list& columns) {
  std::vector<std::size_t> by_name, by_position;
  for (const std::string& column : columns) {
    auto found = std::ranges::find(names, column);
    if (found == names.end()) found = std::ranges::find(names, lower_case(column), lower_case);
    if (found != names.end() && !column.empty()) by_name.push_back(found - names.begin());
    const auto position = parse_number<std::uint64_t>(column);
    if (position && *position < names.size()) by_position.push_back(*position);
  }
  for (const std::vector<std::size_t>& found : {by_name, by_position}) {
    if (std::set(found.begin(), found.end()).size() == columns.size())
      return axis_columns{found[0], found[1], found[2]};
  }
  return std::nullopt;
}

}  // namespace

double read_number(const char* at, matrix_type type, bool swapped) {
  char bytes[8];
  copy_bytes(bytes, at, size_of(type), swapped);
  double value = 0;
  with_stored_type(type, [&]<class T>(type_tag<T>) { value = convert<double>(read_as<T>(bytes)); });
  return value;
}

void append_stored(cloud_field& field, const char* first, std::size_t rows, std::size_t stride,
                   std::size_t count, bool swapped) {
  const std::size_t held = field.bytes.size();
  field.bytes.resize(held + rows * count * size_of(field.type));
  char* to = reinterpret_cast<char*>(field.bytes.data()) + held;
  with_stored_type(field.type, [&]<class T>(type_tag<T>) {
    for (std::size_t row = 0; row < rows; ++row) {
      for (std::size_t i = 0; i < count; ++i, to += sizeof(T))
        copy_bytes(to, first + row * stride + i * sizeof(T), sizeof(T), swapped);
    }
  });
}

void append_number(cloud_field& field, double value) {
  const auto* const bytes = reinterpret_cast<const std::byte*>(&value);
  field.bytes.insert(field.bytes.end(), bytes, bytes + sizeof value);
}

void append_word(cloud_field& field, std::string_view word, const text_lines& lines) {
  const std::optional<double> value = parse_number<double>(word);
  if (!value) lines.refuse(in_quotes(field.name), " is ", in_quotes(word), ", which is no number.");
  append_number(field, *value);
}

void check_no_more_rows(text_lines& lines) {
  std::vector<std::string_view> words;
  if (lines.next_words(words) && parse_number<double>(words[0]))
    lines.refuse("there are more rows than the header counts.");
}

int axis_named(std::string_view name) {
  name = trimmed(name.substr(0, name.find_first_of("([")));
  const std::size_t place =
      name.size() == 1 ? std::string_view("xyzXYZ").find(name[0]) : std::string_view::npos;
  return place == std::string_view::npos ? -1 : static_cast<int>(place % 3);
}

bool names_all_axes(const name_list& names) {
  const auto has = [&](int axis) { return std::ranges::count(names, axis, axis_named) != 0; };
  return has(0) && has(1) && has(2);
}

axis_columns choose_axes(name_list& names, const name_list& columns, const std::string& file) {
  const bool has_header = std::ranges::any_of(names, [](auto& name) { return !name.empty(); });
  if (columns.empty()) {
    if (names_all_axes(names)) return named_axes(names, file);
    bool are_first = names.size() == 3;
    for (int axis = 0; are_first && axis < 3; ++axis)
      are_first = axis_named(names[axis]) == -1 || axis_named(names[axis]) == axis;
    if (are_first || (!has_header && names.size() > 3)) return {0, 1, 2};
    reject(file, " has the columns ", listed(names),
           ", and not x, y and z. Give `columns` the three that are the coordinates.");
  }
  const bool gives_names = names_all_axes(columns);
  if (columns.size() == 3 || (columns.size() > 3 && !gives_names)) {
    if (const auto axes = picked_axes(names, columns)) return *axes;
  }
  if (!gives_names || columns.size() > names.size() ||
      (has_header && columns.size() < names.size()))
    reject(file, " has ", names.size(), " columns", has_header ? ", " + listed(names) : "",
           ". `columns` must pick three of them, or name each with x, y and z among the names, but "
           "is ",
           listed(columns), ".");
  std::ranges::copy(columns, names.begin());
  return named_axes(names, file);
}

point_cloud to_cloud(std::vector<cloud_field> table, const axis_columns& axes,
                     const std::string& file) {
  point_cloud cloud{table[axes[0]].type, {}};
  for (const std::size_t column : axes) {
    if (table[column].width != 1)
      reject(file, ": ", in_quotes(table[column].name), " is not one number, so no coordinate.");
    if (table[column].type != cloud.type) cloud.type = matrix_type::fp64;
  }
  const std::size_t count = table[axes[0]].bytes.size() / size_of(table[axes[0]].type);
  cloud.bytes.resize(3 * count * size_of(cloud.type));
  for (int axis = 0; axis < 3; ++axis) {
    const cloud_field& column = table[axes[axis]];
    with_stored_type(column.type, [&]<class T>(type_tag<T>) {
      for (std::size_t i = 0; i < count; ++i) {
        const T value = read_as<T>(&column.bytes[i * sizeof(T)]);
        column.type == cloud.type
            ? write_as(&cloud.bytes[(3 * i + axis) * sizeof(T)], value)
            : write_as(&cloud.bytes[(3 * i + axis) * sizeof(double)], convert<double>(value));
      }
    });
  }
  std::set<std::string> taken;
  for (std::size_t i = 0; i < table.size(); ++i) {
    if (std::ranges::count(axes, i) != 0) continue;
    std::string& name = table[i].name;
    if (name.empty()) name = message("column_", i);
    while (!taken.insert(name).second) name += message("_", i);
    cloud.fields.push_back(std::move(table[i]));
  }
  return cloud;
}

point_cloud to_cloud(std::vector<cloud_field> table, const name_list& columns,
                     const std::string& file) {
  name_list names;
  for (const cloud_field& column : table) names.push_back(column.name);
  const axis_columns axes = choose_axes(names, columns, file);
  for (std::size_t i = 0; i < table.size(); ++i) table[i].name = names[i];
  return to_cloud(std::move(table), axes, file);
}

}  // namespace detail
TENON_END_NAMESPACE
