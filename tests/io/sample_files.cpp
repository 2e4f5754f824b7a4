#include "sample_files.hpp"

#include <algorithm>
#include <bit>
#include <charconv>

namespace tenon::test {
namespace {

using enum matrix_type;
using std::to_string;

struct number_type {
  matrix_type type;
  char letter;
  std::size_t size;
  const char* ply_names[2];
};

constexpr number_type number_types[] = {
    {fp32, 'F', 4, {"float", "float32"}},   {fp64, 'F', 8, {"double", "float64"}},
    {sint8, 'I', 1, {"char", "int8"}},      {sint16, 'I', 2, {"short", "int16"}},
    {sint32, 'I', 4, {"int", "int32"}},     {uint8, 'U', 1, {"uchar", "uint8"}},
    {uint16, 'U', 2, {"ushort", "uint16"}}, {uint32, 'U', 4, {"uint", "uint32"}}};

enum class encoding { ascii, little_endian, big_endian };

/// Values repeat often, which gives a compressor something to find.
double random_value(dice& random, const number_type& of) {
  if (!random.one_in(3)) return 10;
  if (of.letter == 'F' && random.one_in(8)) return NAN;
  const double value = random.real() * std::ldexp(1, static_cast<int>(8 * of.size) - 1);
  if (of.letter == 'F') return of.type == fp32 ? static_cast<float>(value) : value;
  return std::trunc(of.letter == 'U' ? 2 * std::abs(value) : value);
}

std::string encode(double value, const number_type& of, encoding how) {
  if (how == encoding::ascii) {
    char text[40];
    char* const end = of.letter != 'F' ? std::to_chars(text, text + 40, std::llround(value)).ptr
                                       : std::to_chars(text, text + 40, value).ptr;
    return std::string(text, end) + ' ';
  }
  const std::uint64_t bits = of.type == fp32
                                 ? std::bit_cast<std::uint32_t>(static_cast<float>(value))
                             : of.type == fp64 ? std::bit_cast<std::uint64_t>(value)
                                               : std::llround(value);
  std::string bytes;
  for (std::size_t i = 0; i < of.size; ++i) bytes += static_cast<char>(bits >> (8 * i));
  if (how == encoding::big_endian) std::ranges::reverse(bytes);
  return bytes;
}

struct field {
  std::string name;
  number_type of;
  int axis = -1;
  index_t count = 1;
};

/// x, y, z and a few others, in any order. Sets the file's type, and makes room for its points.
std::vector<field> random_fields(dice& random, index_t points, sample_file& file) {
  std::vector<field> fields;
  const bool alike = !random.one_in(4);
  number_type of = number_types[random.below(8)];
  file.type = of.type;
  for (int i = 0, count = 3 + random.below(4); i < count; ++i) {
    if (i >= 3 || (i > 0 && !alike)) of = number_types[random.below(8)];
    if (i < 3 && of.type != file.type) file.type = fp64;
    const char* const names[] = {"x", "y", "z", "normal_x", "_", "xy"};
    fields.insert(fields.begin() + random.below(i + 1), {names[i], of, i < 3 ? i : -1});
  }
  file.coordinates.resize(3 * points);
  return fields;
}

std::string random_cell(dice& random, const field& one, index_t point, encoding how,
                        sample_file& file) {
  std::string bytes;
  for (index_t i = 0; i < one.count; ++i) {
    const double value = random_value(random, one.of);
    if (one.axis >= 0) file.coordinates[3 * point + one.axis] = value;
    if (one.name == "normal_x") file.normals.push_back(value);
    bytes += encode(value, one.of, how);
  }
  return bytes;
}

/// A cut inside the last number of a text leaves another number.
std::size_t shortest_of(const std::string& bytes, encoding how) {
  if (how != encoding::ascii) return bytes.size();
  return bytes.find_last_of(" \r\n", bytes.find_last_not_of(" \r\n")) + 2;
}

std::string pack_lzf(const std::string& data) {
  std::string packed;
  for (std::size_t at = 0; at < data.size();) {
    std::size_t length = 0, distance = 0;
    for (std::size_t from = 0; from < at; ++from) {
      std::size_t same = 0;
      while (same < 264 && at + same < data.size() && data[from + same] == data[at + same]) ++same;
      if (same > length) length = same, distance = at - from - 1;
    }
    if (length < 3) {
      length = std::min(1 + at % 32, data.size() - at);
      packed += static_cast<char>(length - 1) + data.substr(at, length);
    } else {
      packed += static_cast<char>(std::min<std::size_t>(length - 2, 7) << 5 | distance >> 8);
      if (length >= 9) packed += static_cast<char>(length - 9);
      packed += static_cast<char>(distance);
    }
    at += length;
  }
  const auto size = [](const std::string& of) {
    return encode(of.size(), number_types[7], encoding::little_endian);
  };
  return size(packed) + size(data) + packed;
}

}  // namespace

sample_file random_ply(dice& random) {
  sample_file file;
  const index_t points = 1 + random.below(12);
  const std::vector<field> fields = random_fields(random, points, file);
  const auto how = static_cast<encoding>(random.below(3));
  const char* const formats[] = {"ascii", "binary_little_endian", "binary_big_endian"};
  const std::string end = random.pick({"\n", "\r\n", "\r"});
  const std::string row_end = how == encoding::ascii ? end : "";
  std::string head = "ply" + end + "format " + formats[static_cast<int>(how)] + " 1.0" + end, data;
  if (random.one_in(2)) head += "comment end_header" + end + "obj_info element vertex 9" + end;

  const number_type& length_type = number_types[2 + random.below(6)];
  const std::string list =
      "property list " + std::string(length_type.ply_names[0]) + " int l" + end;
  const auto add_list = [&] {
    const field items{"", number_types[4], -1, random.below(4)};
    data += encode(items.count, length_type, how) + random_cell(random, items, 0, how, file);
  };
  const auto add_faces = [&] {
    head += "element face 2" + end + "property float x" + end + list;
    for (int face = 0; face < 2; ++face) {
      data += encode(face, number_types[0], how);
      add_list();
      data += row_end;
    }
  };

  const index_t faces_at = random.below(3), list_at = random.below(2 * std::ssize(fields));
  if (faces_at == 0) add_faces();
  head += "element vertex " + to_string(points) + end;
  for (index_t i = 0; i < std::ssize(fields); ++i) {
    if (i == list_at) head += list;
    head += detail::message("property ", fields[i].of.ply_names[random.below(2)], ' ',
                            fields[i].name, end);
  }
  for (index_t point = 0; point < points; ++point) {
    for (index_t i = 0; i < std::ssize(fields); ++i) {
      if (i == list_at) add_list();
      data += random_cell(random, fields[i], point, how, file);
    }
    data += row_end;
  }
  const std::size_t vertices_end = data.size();
  if (faces_at == 1) add_faces();
  file.bytes = head + "end_header" + end + data;
  file.shortest = shortest_of(head + "end_header" + end + data.substr(0, vertices_end), how);
  if (how == encoding::ascii) file.type = fp64;
  return file;
}

sample_file random_pcd(dice& random) {
  sample_file file;
  const index_t width = 1 + random.below(8), height = 1 + random.below(3), points = width * height;
  std::vector<field> fields = random_fields(random, points, file);
  const std::string format = random.pick({"ascii", "binary", "binary_compressed"});
  const encoding how = format == "ascii" ? encoding::ascii : encoding::little_endian;
  const std::string end = random.pick({"\n", "\r\n"});

  const bool has_counts = random.one_in(2);
  std::string names = "FIELDS", sizes = "SIZE", types = "TYPE", counts = "COUNT";
  for (field& one : fields) {
    if (has_counts && one.axis < 0) one.count = 1 + random.below(4);
    names += ' ' + one.name;
    sizes += ' ' + to_string(one.of.size);
    types += {' ', one.of.letter};
    counts += ' ' + to_string(one.count);
  }
  file.bytes = detail::message("# .PCD", end, "VERSION ", random.pick({".5", "0.7"}), end, names,
                               end, sizes, end, types, end, has_counts ? counts + end : "",
                               "WIDTH ", width, end, "HEIGHT ", height, end);
  if (random.one_in(2)) file.bytes += "VIEWPOINT 0 0 0 1 0 0 0" + end;
  file.bytes += detail::message("POINTS ", points, end, "DATA ", format, end);

  if (format == "binary_compressed") {
    const bool keeps_padding = random.one_in(2);
    std::string data;
    for (const field& one : fields) {
      for (index_t point = 0; point < points && (keeps_padding || one.name != "_"); ++point)
        data += random_cell(random, one, point, how, file);
    }
    file.bytes += pack_lzf(data);
  } else {
    for (index_t point = 0; point < points; ++point) {
      for (const field& one : fields) file.bytes += random_cell(random, one, point, how, file);
      if (how == encoding::ascii) file.bytes += end;
    }
  }
  file.shortest = shortest_of(file.bytes, how);
  if (how == encoding::ascii) file.type = fp64;
  if (how != encoding::ascii) file.bytes.append(random.below(20), '\x7f');
  return file;
}

sample_file random_npy(dice& random) {
  const index_t rows = 1 + random.below(6), cols = 3 + random.below(3);
  const number_type& of = number_types[random.below(8)];
  const encoding how = random.pick({encoding::little_endian, encoding::big_endian});
  const bool by_columns = random.one_in(2);
  const std::string header = detail::message("{'descr': '", how == encoding::big_endian ? '>' : '<',
                                             static_cast<char>(of.letter - 'A' + 'a'), of.size,
                                             "', 'fortran_order': ", by_columns ? "True" : "False",
                                             ", 'shape': (", rows, ", ", cols, "), }\n");
  sample_file file{
      detail::message("\x93NUMPY\1", '\0', static_cast<char>(header.size()), '\0', header), of.type,
      std::vector<double>(3 * rows)};
  for (index_t i = 0; i < rows * cols; ++i) {
    const index_t row = by_columns ? i % rows : i / cols, col = by_columns ? i / rows : i % cols;
    file.bytes +=
        random_cell(random, {"", of, col < 3 ? static_cast<int>(col) : -1}, row, how, file);
  }
  file.shortest = file.bytes.size();
  return file;
}

}  // namespace tenon::test
