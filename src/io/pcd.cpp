// The Point Cloud Library's format, versions .5 to 0.7.
#include <algorithm>
#include <bit>
#include <map>

#include "io/cloud_builder.hpp"
#include "io/lzf.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
namespace {

using enum matrix_type;
using word_list = std::vector<std::string_view>;

constexpr bool swapped = std::endian::native == std::endian::big;

/// Where x, y and z are among a point's words or bytes.
struct record_layout {
  std::array<std::uint64_t, 3> offsets{};
  std::uint64_t length = 0;

  void add(int axis, std::uint64_t size) {
    if (axis >= 0) offsets[axis] = length;
    length += size;
  }
};

struct pcd_header {
  std::string encoding;
  std::uint64_t points = 0;
  std::array<matrix_type, 3> types{};
  record_layout words, bytes, unpadded;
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
    std::array<int, 3> found{};
    for (std::size_t i = 0; i < names.size(); ++i) {
      const int axis = axis_named(names[i]);
      const std::uint64_t size = number("size", i, names.size(), "4"),
                          count = number("count", i, names.size(), "1");
      if (size < 1 || size > 8 || count > 1 << 24 || (axis >= 0 && count != 1))
        reject(file_, ": the field ", in_quotes(names[i]), " cannot have SIZE ", size,
               " and COUNT ", count, ".");
      if (axis >= 0) {
        ++found[axis];
        result.types[axis] = type_of(entry("type", i, names.size(), "F"), size);
      }
      result.words.add(axis, count);
      result.bytes.add(axis, size * count);
      if (names[i] != "_") result.unpadded.add(axis, size * count);
    }
    for (int axis = 0; axis < 3; ++axis) {
      if (found[axis] != 1)
        reject(file_, " has ", found[axis], " fields named ", "xyz"[axis], ", but needs one.");
    }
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
         {fp32, fp64, sint8, sint16, sint32, sint64, uint8, uint16, uint32, uint64}) {
      if (size_of(type) == size && lower_case(letter) == std::string_view(name_of(type), 1))
        return type;
    }
    reject(file_, " has a coordinate of TYPE ", in_quotes(letter), " and SIZE ", size,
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

point_cloud read_ascii(const pcd_header& header, text_lines& lines, const std::string& file) {
  check_room(header, header.words.length, lines.rest().size(), file);
  cloud_builder cloud(header.types, header.points);
  word_list words;
  for (std::uint64_t point = 0; point < header.points; ++point) {
    lines.next_words(words);
    if (words.size() < header.words.length && lines.rest().empty())
      reject(file, " is truncated: it has ", point, " of the ", header.points,
             " points that it claims.");
    if (words.size() != header.words.length)
      lines.refuse("it has ", words.size(), " values, but a point has ", header.words.length, ".");
    for (int axis = 0; axis < 3; ++axis)
      cloud.parse(point, axis, words[header.words.offsets[axis]], lines);
  }
  check_no_more_rows(lines);
  return cloud.finish();
}

/// `by_field` if all the values of one field come before those of the next.
point_cloud read_binary(const pcd_header& header, const record_layout& layout,
                        std::string_view data, bool by_field) {
  cloud_builder cloud(header.types, header.points);
  for (int axis = 0; axis < 3; ++axis) {
    const std::uint64_t first = layout.offsets[axis] * (by_field ? header.points : 1);
    const std::uint64_t step = by_field ? size_of(header.types[axis]) : layout.length;
    for (std::uint64_t point = 0; point < header.points; ++point)
      cloud.set(point, axis, &data[first + point * step], swapped);
  }
  return cloud.finish();
}

point_cloud read_compressed(const pcd_header& header, std::string_view data,
                            const std::string& file) {
  if (header.points == 0) return read_binary(header, header.bytes, data, true);
  const auto size_at = [&](int at) {
    return static_cast<std::size_t>(read_number(&data[at], uint32, swapped));
  };
  if (data.size() < 8 || data.size() - 8 < size_at(0))
    reject(file, " is truncated: its compressed data is cut short.");
  const std::size_t size = size_at(4);
  // PCL itself leaves the padding out.
  for (const record_layout& layout : {header.bytes, header.unpadded}) {
    if (size % layout.length != 0 || size / layout.length != header.points) continue;
    const auto unpacked = unpack_lzf(data.substr(8, size_at(0)), size);
    if (!unpacked)
      reject(file, " is damaged: its compressed data does not unpack to the ", size,
             " bytes that it claims.");
    return read_binary(header, layout, *unpacked, true);
  }
  reject(file, " claims ", header.points, " points of ", header.bytes.length,
         " bytes, but its data unpacks to ", size, " bytes.");
}

}  // namespace

point_cloud parse_pcd(std::string_view bytes, const std::string& file) {
  text_lines lines(bytes, file);
  const pcd_header header = header_reader(lines, file).header();
  if (header.encoding == "ascii") return read_ascii(header, lines, file);
  if (header.encoding == "binary_compressed") return read_compressed(header, lines.rest(), file);
  if (header.encoding != "binary")
    reject(file, " has DATA ", in_quotes(header.encoding),
           ", but PCD's are ascii, binary and binary_compressed.");
  check_room(header, header.bytes.length, lines.rest().size(), file);
  return read_binary(header, header.bytes, lines.rest(), false);
}

}  // namespace detail
TENON_END_NAMESPACE
