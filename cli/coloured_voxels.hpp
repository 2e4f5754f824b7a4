// A convolution's result as a point cloud to look at.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "measure/host_matrix.hpp"

namespace tenon::cli {

/// A binary PLY file with the centre of each cell, coloured by its row of `result`: by the value if
/// there is one, and else by the row's length.
std::string coloured_voxels(std::span<const std::int32_t> cells, double voxel_size,
                            const measure::host_matrix& result);

}  // namespace tenon::cli
