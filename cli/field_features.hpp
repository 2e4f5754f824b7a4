// The features of `tenon conv --fields`.
#pragma once

#include <string>
#include <vector>

#include "measure/host_matrix.hpp"
#include "tenon/conv/cloud.hpp"
#include "tenon/conv/points.hpp"

namespace tenon::cli {

/// The named fields side by side, in f64. x, y and z count as fields.
measure::host_matrix select_fields(const point_cloud& cloud, const std::vector<std::string>& names,
                                   const std::string& file);

/// A row for each voxel.
measure::host_matrix mean_by_voxel(const queue& q, const voxel_grid& grid,
                                   measure::host_matrix& values);

}  // namespace tenon::cli
