// Point clouds from files.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "tenon/core/matrix_view.hpp"

TENON_BEGIN_NAMESPACE

/// x, y and z of each point, in host memory.
struct point_cloud {
  matrix_type type = matrix_type::fp32;
  std::vector<std::byte> bytes;

  index_t size() const { return static_cast<index_t>(bytes.size() / (3 * size_of(type))); }
  any_const_view points() const { return {bytes.data(), type, size(), 3, 3, 1}; }
};

/// Reads .ply, .pcd, KITTI's .bin, .npy, or text (.xyz, .csv, .tsv, .txt). Points keep their order
/// and type, and those that are not finite stay. Text, and columns of unlike types, give f64.
TENON_API point_cloud read_cloud(const std::string& path);

TENON_END_NAMESPACE
