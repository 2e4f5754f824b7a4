// Host-side choices that all pipelines make in the same way.
#pragma once

#include <cstddef>
#include <cstdio>
#include <string>

#include "tenon/backend/queue.hpp"
#include "tenon/backend/target.hpp"
#include "tenon/core/matrix_type.hpp"
#include "tenon/pipeline/common/tiling.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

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

/// Into how many parts K can be cut, if one part of all tiles takes `part_bytes`.
inline index_t most_splits(index_t steps, index_t part_bytes) {
  // With their counters, the parts stay under 64 MiB.
  constexpr index_t most_bytes = index_t{60} << 20;
  return max<index_t>(1, min(steps, most_bytes / part_bytes));
}

/// The number of parts of K that finishes soonest when `units` jobs run at once, or the schedule's
/// own as far as memory allows.
inline split_choice best_split(const tile_schedule& schedule, const tile_costs& costs, int units) {
  const index_t tiles = tiles_in(schedule, costs.rows, costs.cols);
  const index_t steps = ceil_div(schedule.k, costs.depth);
  const auto cost_of = [&](int splits) {
    // Every part is written, and the last to finish reads them all.
    const double adding = splits == 1 ? 0 : costs.handover + (splits + 1) * costs.part;
    const double job =
        static_cast<double>(ceil_div(steps, splits)) * costs.stage + costs.part + adding;
    return split_choice{splits, static_cast<double>(ceil_div(tiles * splits, units)) * job};
  };
  if (schedule.splits != 0) {
    const index_t part_bytes = max<index_t>(1, tiles) * costs.rows * costs.cols * costs.sum_bytes;
    return cost_of(static_cast<int>(min<index_t>(schedule.splits, most_splits(steps, part_bytes))));
  }

  // At most two jobs a unit, which bounds the memory for the parts.
  split_choice best = cost_of(1);
  for (int splits = 2; splits <= steps && tiles * splits <= index_t{2} * units; ++splits) {
    const split_choice candidate = cost_of(splits);
    if (candidate.time < best.time) best = candidate;
  }
  return best;
}

struct pipeline_report {
  const char* pipeline;
  architecture cpu_build;
  matrix_type type;
  int rows, cols, depth, splits;
};

inline void report(const device_info& device, const tile_schedule& schedule,
                   const pipeline_report& choice) {
  const bool on_cpu = device.kind == device_kind::cpu;
  const std::string line = message(
      "tenon: ", device.id, " ", name_of(choice.type), " ", schedule.m, "x", schedule.n, "x",
      schedule.k, schedule.problems == 1 ? "" : message(" (", schedule.problems, " problems)"),
      ": ", on_cpu ? name_of(choice.cpu_build) : device.instruction_set, " ", choice.pipeline,
      ", tile ", choice.rows, "x", choice.cols, "x", choice.depth,
      choice.splits == 1 ? "" : message(", K in ", choice.splits, " parts"), "\n");
  std::fputs(line.c_str(), stderr);
}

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
}  // namespace detail
TENON_END_NAMESPACE
