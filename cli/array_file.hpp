// A command's .npy inputs.
#pragma once

#include <string>
#include <vector>

#include "io/npy.hpp"
#include "measure/host_matrix.hpp"

namespace tenon::cli {

/// A file whose header has been read, and whose data can be read once.
class array_file {
 public:
  /// Refuses an array with fewer dimensions than `least` or more than `most`, and gives `rule` as
  /// the reason.
  array_file(const std::string& path, std::size_t least, std::size_t most, const char* rule);

  const std::string& name() const { return reader_.name(); }
  matrix_type type() const { return reader_.header().type; }
  const std::vector<index_t>& shape() const { return reader_.header().shape; }
  index_t rows() const { return shape().front(); }
  /// A 1-D array is one column.
  index_t cols() const { return shape().size() == 1 ? 1 : shape().back(); }
  double elements() const;
  /// Such as "a.npy is 4 x 3".
  std::string describe() const;

  /// A matrix, in the file's own order.
  measure::host_matrix read_as(matrix_type rounded);
  /// In C order, with every axis but the last joined into the rows. No size may be 0 but the first.
  measure::host_matrix read_rows_as(matrix_type rounded);

 private:
  detail::npy_reader reader_;
};

}  // namespace tenon::cli
