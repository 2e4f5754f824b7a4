// The choice of a reader, and the formats that are plain arrays.
#include <bit>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "io/cloud_builder.hpp"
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

/// The first three columns of an array, whose strides count elements.
point_cloud from_array(const char* data, matrix_type type, std::size_t rows, std::size_t row_stride,
                       std::size_t col_stride, bool swapped) {
  cloud_builder cloud({type, type, type}, rows);
  for (std::size_t row = 0; row < rows; ++row) {
    for (int axis = 0; axis < 3; ++axis)
      cloud.set(row, axis, data + (row * row_stride + axis * col_stride) * size_of(type), swapped);
  }
  return cloud.finish();
}

point_cloud parse_kitti(std::string_view bytes, const std::string& file) {
  for (const std::string_view start : {"ply\n", "ply\r", "# .PCD", "\x93NUMPY"}) {
    if (bytes.starts_with(start))
      reject(file, " has the header of another format, but KITTI's has none. Correct its suffix.");
  }
  if (lower_case(file).ends_with(".pcd.bin"))
    reject(file,
           " is named as nuScenes' files are, which have 5 values a point where KITTI's have 4. "
           "Convert it to .npy.");
  if (bytes.size() % 16 != 0)
    reject(file, " is truncated, or not in KITTI's format: it has ", bytes.size(),
           " bytes, but a point takes 16.");
  return from_array(bytes.data(), matrix_type::fp32, bytes.size() / 16, 4, 1,
                    std::endian::native == std::endian::big);
}

point_cloud read_npy(const std::string& path) {
  npy_reader reader(path);
  const npy_header& header = reader.header();
  if (header.shape.size() != 2 || header.shape[1] < 3)
    reject(path, " has the shape ", format_shape(header.shape),
           ", but points need the shape (N, 3), or more columns.");
  const std::vector<std::byte> data = reader.read_data();
  const auto rows = static_cast<std::size_t>(header.shape[0]),
             cols = static_cast<std::size_t>(header.shape[1]);
  return from_array(reinterpret_cast<const char*>(data.data()), header.type, rows,
                    header.fortran_order ? 1 : cols, header.fortran_order ? rows : 1, false);
}

}  // namespace

point_cloud read_cloud(const std::string& path) {
  if (path.find('\0') != std::string::npos)
    reject("the path ", in_quotes(path), " has a zero byte.");
  std::error_code unknown;
  if (std::filesystem::is_directory(path, unknown))
    reject(path, " is a directory, not a point cloud.");
  const std::string suffix = lower_case(std::filesystem::path(path).extension().string());
  if (suffix == ".npy") return read_npy(path);
  if (suffix == ".ply") return parse_ply(contents_of(path), path);
  if (suffix == ".pcd") return parse_pcd(contents_of(path), path);
  if (suffix == ".bin") return parse_kitti(contents_of(path), path);
  if (suffix == ".xyz" || suffix == ".csv" || suffix == ".tsv" || suffix == ".txt")
    return parse_text(contents_of(path), path);
  reject(path, " has the suffix ", in_quotes(suffix),
         ", but a point cloud's is .ply, .pcd, .bin, .npy, .xyz, .csv, .tsv or .txt.");
}

TENON_END_NAMESPACE
