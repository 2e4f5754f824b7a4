// The choice of a reader, and NumPy's arrays as clouds.
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "io/cloud_table.hpp"
#include "io/npy.hpp"

TENON_BEGIN_NAMESPACE
namespace {

using namespace detail;

std::string contents_of(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) reject("cannot open ", path, ": ", std::strerror(errno), ".");
  std::string bytes;
  std::error_code unknown;
  if (const auto size = std::filesystem::file_size(path, unknown); !unknown) bytes.reserve(size);
  for (char piece[1 << 14]; file;) bytes.append(piece, file.read(piece, sizeof piece).gcount());
  if (file.bad()) reject("cannot read ", path, ": ", std::strerror(errno), ".");
  if (bytes.empty()) reject(path, " is empty.");
  return bytes;
}

/// An array of records, with a column for each of their fields.
std::vector<cloud_field> read_records(npy_reader& reader) {
  const npy_header& header = reader.header();
  const std::vector<std::byte> data = reader.read_data();
  const auto* const first = reinterpret_cast<const char*>(data.data());
  std::vector<cloud_field> table;
  for (const npy_field& field : header.fields) {
    table.push_back({field.name, field.type, field.width});
    if (data.empty()) continue;
    append_stored(table.back(), first + field.offset, data.size() / header.item_bytes,
                  header.item_bytes, field.width, field.swapped);
  }
  return table;
}

std::vector<cloud_field> read_npy(const std::string& path, bool has_columns) {
  npy_reader reader(path, /*takes_records=*/true);
  const npy_header& header = reader.header();
  if (!header.fields.empty() && header.shape.size() == 1) return read_records(reader);
  constexpr index_t most_columns = 1 << 16;
  if (!header.fields.empty() || header.shape.size() != 2 || header.shape[1] < 3)
    reject(path, " has the shape ", format_shape(header.shape),
           ", but points need the shape (N, 3), or more columns, or (N,) for records.");
  const index_t rows = header.shape[0], cols = header.shape[1];
  if (cols > most_columns ||
      (!has_columns && rows >= 3 && rows <= 16 && cols > max<index_t>(rows, 12)))
    reject(path, " has the shape ", format_shape(header.shape),
           ", so its points may be its columns. Save it transposed, or if they are its rows, give "
           "`columns` x, y and z.");
  const std::vector<std::byte> data = reader.read_data();
  const std::size_t size = size_of(header.type);
  std::vector<cloud_field> table(cols, {"", header.type});
  for (index_t col = 0; col < cols && rows != 0; ++col) {
    const std::byte* const first = &data[col * (header.fortran_order ? rows : 1) * size];
    append_stored(table[col], reinterpret_cast<const char*>(first), rows,
                  (header.fortran_order ? 1 : cols) * size, 1, false);
  }
  return table;
}

}  // namespace

point_cloud read_cloud(const std::string& path, const std::vector<std::string>& columns) {
  if (path.find('\0') != std::string::npos)
    reject("the path ", in_quotes(path), " has a zero byte.");
  std::error_code unknown;
  if (std::filesystem::is_directory(path, unknown))
    reject(path, " is a directory, not a point cloud.");
  const std::string suffix = lower_case(std::filesystem::path(path).extension().string());
  if (suffix == ".npy") return to_cloud(read_npy(path, !columns.empty()), columns, path);
  if (suffix == ".ply") return to_cloud(parse_ply(contents_of(path), path), columns, path);
  if (suffix == ".pcd") return to_cloud(parse_pcd(contents_of(path), path), columns, path);
  if (suffix == ".bin") return parse_bin(contents_of(path), columns, path);
  for (const char* text : {".xyz", ".xyzn", ".xyzrgb", ".pts", ".asc", ".csv", ".tsv", ".txt"}) {
    if (suffix == text) return parse_text(contents_of(path), columns, path);
  }
  if (suffix == ".las" || suffix == ".laz")
    reject(path, " has the suffix ", in_quotes(suffix),
           ", which only Python's tenon.read_cloud reads. Save its points from there as .npy.");
  reject(path, " has the suffix ", in_quotes(suffix),
         ", but a point cloud's is .ply, .pcd, .bin, .las, .laz, .npy, .xyz, .xyzn, .xyzrgb, .pts, "
         ".asc, .csv, .tsv or .txt.");
}

TENON_END_NAMESPACE
