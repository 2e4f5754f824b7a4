// Point clouds from files.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "tenon/core/matrix_view.hpp"

TENON_BEGIN_NAMESPACE

/// One of a point's other values, such as its intensity, for every point.
struct cloud_field {
  std::string name;
  matrix_type type = matrix_type::fp64;
  /// How many numbers each point has. It is 0 for text, and for lists of unlike lengths.
  index_t width = 1;
  std::vector<std::byte> bytes = {};
  /// For such lists, where each point's starts, and the last ends.
  std::vector<index_t> row_splits = {};
  /// For a column of a text file that is not all numbers, its cells.
  std::vector<std::string> text = {};
};

/// In host memory.
struct point_cloud {
  matrix_type type = matrix_type::fp32;
  std::vector<std::byte> bytes;  ///< x, y and z of each point.
  std::vector<cloud_field> fields = {};

  index_t size() const { return static_cast<index_t>(bytes.size() / (3 * size_of(type))); }
  any_const_view points() const { return {bytes.data(), type, size(), 3, 3, 1}; }
};

/// Reads .ply, .pcd, .bin, .npy or text. Points keep their order, and those that are not finite
/// stay. Binary data keeps its type. Text, and coordinates of unlike types, give f64.
///
/// `columns` either picks x, y and z, by the file's names or by positions from 0, or else names a
/// point's values in order, with x, y and z among them.
TENON_API point_cloud read_cloud(const std::string& path,
                                 const std::vector<std::string>& columns = {});

TENON_END_NAMESPACE
