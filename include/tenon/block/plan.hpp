// Host-side choices that all pipelines make in the same way.
#pragma once

#include <cstddef>

#include "tenon/backend/queue.hpp"
#include "tenon/backend/target.hpp"
#include "tenon/block/schedule.hpp"
#include "tenon/core/matrix_type.hpp"

namespace tenon::detail {

/// A tile size and its times, in any one unit.
struct tile_costs {
  int rows, cols, depth, sum_bytes;
  double stage;     ///< Multiplying one stage.
  double part;      ///< Writing or reading a tile of sums once.
  double handover;  ///< What splitting costs at all: clearing counters, and fences.
};

struct split_choice {
  int splits;
  double time;
};

/// The number of parts of K that finishes soonest when `units` jobs run at once, or the schedule's
/// own as far as memory allows.
TENON_API split_choice best_split(const tile_schedule& schedule, const tile_costs& costs,
                                  int units);

TENON_API void check_schedule(const tile_schedule& schedule);

/// Throws unless a dense operand has at least the schedule's rows and columns.
TENON_API void check_operand(const char* name, index_t rows, index_t cols, index_t needed_rows,
                             index_t needed_cols);

struct pipeline_report {
  const char* pipeline;
  architecture cpu_build;
  matrix_type type;
  int rows, cols, depth, splits;
};

TENON_API void report(const device_info& device, const tile_schedule& schedule,
                      const pipeline_report& choice);

inline namespace TENON_TARGET {

template <class Tiling>
void report_pipeline(const char* name, const queue& q, matrix_type type, const Tiling& tiles) {
  if (verbose() && device_of(q).runs_kernels()) {
    report(q.info(), tiles.schedule,
           {name, architecture::TENON_CPU_ARCHITECTURE, type, tiles.tile_rows, tiles.tile_cols,
            tiles.depth, tiles.splits});
  }
}

}  // namespace TENON_TARGET
}  // namespace tenon::detail
