// Collecting a file's coordinates, whatever their types.
#pragma once

#include <array>
#include <string_view>

#include "io/text_lines.hpp"
#include "tenon/conv/cloud.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// Any of the integer types, f16, f32 or f64. `swapped` if its byte order is not this machine's.
double read_number(const char* at, matrix_type type, bool swapped);

class cloud_builder {
 public:
  /// The caller has made sure that the file can hold `count` points.
  cloud_builder(const std::array<matrix_type, 3>& types, std::size_t count);

  void set(std::size_t point, int axis, const char* stored, bool swapped);
  /// From a word of the current line.
  void parse(std::size_t point, int axis, std::string_view word, const text_lines& lines);

  point_cloud finish() { return std::move(cloud_); }

 private:
  std::array<matrix_type, 3> types_;
  point_cloud cloud_;
};

/// Whether `count` things of `each` bytes fit in `room`.
inline bool fits(std::uint64_t count, std::uint64_t each, std::size_t room) {
  return each == 0 || count <= room / each;
}

/// 0, 1 or 2 for "x", "y" or "z" in either case, and else -1.
int axis_named(std::string_view name);

/// Refuses a further line of numbers, which the header's count would lose.
void check_no_more_rows(text_lines& lines);

// One for each format. `file` is named in errors.
point_cloud parse_ply(std::string_view bytes, const std::string& file);
point_cloud parse_pcd(std::string_view bytes, const std::string& file);
point_cloud parse_text(std::string_view bytes, const std::string& file);

}  // namespace detail
TENON_END_NAMESPACE
