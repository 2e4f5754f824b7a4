// NumPy's .npy files, versions 1 to 3.
#pragma once

#include <cstddef>
#include <filesystem>
#include <fstream>
#include <span>
#include <string>
#include <vector>

#include "io/npy_header.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// Reads a file in two steps, so that its shape can be checked before memory is spent on its data.
/// Errors are invalid_argument, and name the file.
class npy_reader {
 public:
  /// Reads the header, and checks that the file is long enough for it.
  explicit npy_reader(const std::filesystem::path& path, bool takes_records = false);

  const npy_header& header() const { return header_; }
  const std::string& name() const { return name_; }

  /// The elements in file order, and unless they are records, in this machine's byte order.
  std::vector<std::byte> read_data();

 private:
  std::vector<std::byte> read_bytes(std::size_t count, const char* part);
  [[noreturn]] void truncated(const char* part, std::size_t needed, std::size_t found) const;

  std::string name_;
  std::ifstream file_;
  npy_header header_;
  std::size_t data_bytes_ = 0;
  bool size_checked_ = false;
};

/// All that comes before the elements of a C-order array.
std::string npy_head(matrix_type type, const std::vector<index_t>& shape);

/// Writes a C-order array. The file appears whole, or an earlier one stays as it was.
void write_npy(const std::filesystem::path& path, matrix_type type,
               const std::vector<index_t>& shape, std::span<const std::byte> data);

}  // namespace detail
TENON_END_NAMESPACE
