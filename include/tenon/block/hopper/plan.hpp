// How the Hopper pipeline cuts up a problem.
#pragma once

#include "tenon/backend/device.hpp"
#include "tenon/block/schedule.hpp"
#include "tenon/core/matrix_type.hpp"

namespace tenon::detail {

struct hopper_plan {
  int cols, cluster_size, splits;
};

/// Whether the device is a Hopper, and the sizes fit its copy engine's coordinates.
TENON_API bool suits_hopper(const device_info& device, const tile_schedule& schedule);

/// The tile width, cluster size and split that a cost model expects to finish first.
TENON_API hopper_plan plan_for_hopper(const tile_schedule& schedule, matrix_type type, int widest,
                                      bool can_share_b, int multiprocessors);

}  // namespace tenon::detail
