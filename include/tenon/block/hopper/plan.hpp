// How the Hopper pipeline cuts up a problem.
#pragma once

#include "tenon/block/schedule.hpp"

namespace tenon::detail {

struct hopper_plan {
  int cols, cluster_size, splits;
};

/// The tile width, cluster size and split that a cost model expects to finish first.
TENON_API hopper_plan plan_for_hopper(const tile_schedule& schedule, int depth, int widest,
                                      bool can_share_b, int multiprocessors);

}  // namespace tenon::detail
