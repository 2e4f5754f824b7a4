// The Point Cloud Library's format, versions .5 to 0.7.
#include <algorithm>
#include <bit>
#include <map>

#include "io/cloud_table.hpp"
#include "io/lzf.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
namespace {

using enum matrix_type;
using word_list = std::vector<std::string_view>;

constexpr bool swapped = std::endian::native == std::endian::big;

struct pcd_field {
  std::string_view name;
  matrix_type type;
  std::uint64_t count;

  bool is_padding() const { return name == "_"; }
  std::uint64_t bytes() const { return count * size_of(type); }
};

struct pcd_header {
  std::string encoding;
  std::uint64_t points = 0;
  std::vector<pcd_field> fields;
  /// A point's length.
  std::uint64_t words = 0, bytes = 0, unpadded_bytes = 0;
};

class header_reader {
 public:
  header_reader(text_lines& lines, const std::string& file) : file_(file) {
    constexpr std::string_view keys[] = {"version", "fields", "size",      "type",   "count",
                                         "width",   "height", "viewpoint", "points", "data"};
    word_list words;
    while (!entries_.contains("data")) {
      if (!lines.next_words(words) || (!lines.was_ended() && lower_case(words[0]) != "data"))
        reject(file, " is truncated, or no PCD file: its header has no DATA line.");
      if (words[0].starts_with('#')) continue;
      const std::string key = words[0] == "COLUMNS" ? "fields" : lower_case(words[0]);
      if (std::ranges::find(keys, key) == std::end(keys))
        lines.refuse("this line, which begins with ", in_quotes(words[0]),
                     ", has no place in a PCD header.");
      if (!entries_.emplace(key, word_list(words.begin() + 1, words.end())).second)
        lines.refuse(words[0], " is given twice.");
    }
  }

  pcd_header header() const {
    pcd_header result;
    result.encoding = lower_case(entry("data", 0, 1, ""));
    result.points = point_count();
    const word_list names = entries_.contains("fields") ? entries_.at("fields") : word_list{};
    for (std::size_t i = 0; i < names.size(); ++i) {
      const std::uint64_t size = number("size", i, names.size(), "4"),
                          count = number("count", i, names.size(), "1");
      if (size < 1 || size > 8 || count > 1 << 24)
        reject(file_, ": the field ", in_quotes(names[i]), " cannot have SIZE ", size,
               " and COUNT ", count, ".");
      if (count == 0) continue;
      pcd_field field{names[i], uint8, result.encoding == "ascii" ? count : count * size};
      if (!field.is_padding())
        field = {names[i], type_of(entry("type", i, names.size(), "F"), size), count};
      result.fields.push_back(field);
      result.words += count;
      result.bytes += size * count;
      result.unpadded_bytes += field.is_padding() ? 0 : size * count;
    }
    if (result.unpadded_bytes == 0) reject(file_, " has no FIELDS.");
    return result;
  }

 private:
  /// Word `i` of an entry that has `count`.
  std::string_view entry(const std::string& key, std::size_t i, std::size_t count,
                         std::string_view otherwise) const {
    const auto found = entries_.find(key);
    if (found == entries_.end()) return otherwise;
    if (found->second.size() != count)
      reject(file_, ": its ", key, " line has ", found->second.size(), " values, but needs ", count,
             ".");
    return found->second[i];
  }

  std::uint64_t number(const std::string& key, std::size_t i, std::size_t count,
                       std::string_view otherwise) const {
    const std::string_view word = entry(key, i, count, otherwise);
    const auto value = parse_number<std::uint64_t>(word);
    if (!value)
      reject(file_, ": its ", key, " line has ", in_quotes(word),
             ", which is an impossible count.");
    return *value;
  }

  std::uint64_t point_count() const {
    if (!entries_.contains("width") && !entries_.contains("points"))
      reject(file_, " has neither POINTS nor WIDTH.");
    const std::uint64_t width = number("width", 0, 1, "0"), height = number("height", 0, 1, "1");
    std::uint64_t area = 0;
    if (__builtin_mul_overflow(width, height, &area))
      reject(file_, " claims ", width, " x ", height, " points, which is an impossible count.");
    const std::uint64_t points = entries_.contains("points") ? number("points", 0, 1, "") : area;
    if (entries_.contains("width") && points != area)
      reject(file_, " claims ", points, " points, but its WIDTH and HEIGHT make ", area, ".");
    return points;
  }

  matrix_type type_of(std::string_view letter, std::uint64_t size) const {
    for (const matrix_type type :
         {fp32, fp64, fp16, sint8, sint16, sint32, sint64, uint8, uint16, uint32, uint64}) {
      if (size_of(type) == size && lower_case(letter) == std::string_view(name_of(type), 1))
        return type;
    }
    reject(file_, " has a field of TYPE ", in_quotes(letter), " and SIZE ", size,
           ", which is no type of PCD's.");
  }

  const std::string& file_;
  std::map<std::string, word_list> entries_;
};

void check_room(const pcd_header& header, std::uint64_t each, std::size_t room,
                const std::string& file) {
  if (fits(header.points, each, room)) return;
  reject(file, " is truncated, or its count is wrong: it claims ", header.points,
         " points, but has only ", room, " bytes of data.");
}

std::vector<cloud_field> read_ascii(const pcd_header& header, text_lines& lines,
                                    const std::string& file) {
  check_room(header, header.words, lines.rest().size(), file);
  std::vector<cloud_field> table;
  for (const pcd_field& field : header.fields) {
    if (!field.is_padding())
      table.push_back({std::string(field.name), fp64, static_cast<index_t>(field.count)});
  }
  word_list words;
  for (std::uint64_t point = 0; point < header.points; ++point) {
    lines.next_words(words);
    if (words.size() < header.words && lines.rest().empty())
      reject(file, " is truncated: it has ", point, " of the ", header.points,
             " points that it claims.");
    if (words.size() != header.words)
      lines.refuse("it has ", words.size(), " values, but a point has ", header.words, ".");
    auto column = table.begin();
    auto word = words.begin();
    for (const pcd_field& field : header.fields) {
      for (std::uint64_t i = 0; i < field.count; ++i, ++word) {
        if (!field.is_padding()) append_word(*column, *word, lines);
      }
      column += !field.is_padding();
    }
  }
  check_no_more_rows(lines);
  return table;
}

enum class data_order { by_point, by_field, by_field_without_padding };

std::vector<cloud_field> read_binary(const pcd_header& header, std::string_view data,
                                     data_order order) {
  const bool by_point = order == data_order::by_point;
  std::vector<cloud_field> table;
  std::size_t offset = 0;
  for (const pcd_field& field : header.fields) {
    if (!field.is_padding()) {
      table.push_back({std::string(field.name), field.type, static_cast<index_t>(field.count)});
      append_stored(table.back(), data.data() + offset, header.points,
                    by_point ? header.bytes : field.bytes(), field.count, swapped);
    } else if (order == data_order::by_field_without_padding) {
      continue;
    }
    offset += field.bytes() * (by_point && header.points != 0 ? 1 : header.points);
  }
  return table;
}

std::vector<cloud_field> read_compressed(const pcd_header& header, std::string_view data,
                                         const std::string& file) {
  if (header.points == 0) return read_binary(header, data, data_order::by_field);
  const auto size_at = [&](int at) {
    return static_cast<std::size_t>(read_number(&data[at], uint32, swapped));
  };
  if (data.size() < 8 || data.size() - 8 < size_at(0))
    reject(file, " is truncated: its compressed data is cut short.");
  const std::size_t size = size_at(4);
  // PCL itself leaves the padding out.
  for (const std::uint64_t length : {header.bytes, header.unpadded_bytes}) {
    if (size % length != 0 || size / length != header.points) continue;
    const auto unpacked = unpack_lzf(data.substr(8, size_at(0)), size);
    if (!unpacked)
      reject(file, " is damaged: its compressed data does not unpack to the ", size,
             " bytes that it claims.");
    return read_binary(
        header, *unpacked,
        length == header.bytes ? data_order::by_field : data_order::by_field_without_padding);
  }
  reject(file, " claims ", header.points, " points of ", header.bytes,
         " bytes, but its data unpacks to ", size, " bytes.");
}

}  // namespace

std::vector<cloud_field> parse_pcd(std::string_view bytes, const std::string& file) {
  text_lines lines(bytes, file);
  const pcd_header header = header_reader(lines, file).header();
  if (header.encoding == "ascii") return read_ascii(header, lines, file);
  if (header.encoding == "binary_compressed") return read_compressed(header, lines.rest(), file);
  if (header.encoding != "binary")
    reject(file, " has DATA ", in_quotes(header.encoding),
           ", but PCD's are ascii, binary and binary_compressed.");
  check_room(header, header.bytes, lines.rest().size(), file);
  return read_binary(header, lines.rest(), data_order::by_point);
}

}  // namespace detail
TENON_END_NAMESPACE
