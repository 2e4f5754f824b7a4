#include <limits>

#include "tenon/block/hopper/plan.hpp"
#include "tenon/block/plan.hpp"

namespace tenon::detail {
namespace {

// In cycles of one multiprocessor of an H100.
constexpr int tile_rows = 128;
constexpr double cycles_per_line = 2.6;  // 128 bytes from L2.
constexpr double cycles_per_column_of_sums = 10;
constexpr double handover_cycles = 6000;

/// To multiply one stage. wgmma takes as long whatever its type.
double cycles_per_column(matrix_type type) {
  return type == matrix_type::fp32 ? 36 : type == matrix_type::fp64 ? 17 : 4;
}

}  // namespace

bool suits_hopper(const device_info& device, const tile_schedule& schedule) {
  constexpr index_t limit = (index_t{1} << 31) - 512;
  return device.instruction_set == "sm_90" &&
         max(max(schedule.m, schedule.n), max(schedule.k, schedule.problems)) <= limit;
}

hopper_plan plan_for_hopper(const tile_schedule& schedule, matrix_type type, int widest,
                            bool can_share_b, int multiprocessors) {
  const auto size = static_cast<int>(size_of(type));
  const int sum_bytes = max(size, 4);
  hopper_plan best{};
  double best_time = std::numeric_limits<double>::infinity();
  for (int cols = widest; cols >= 64; cols /= 2) {
    // A pair shares B in blocks of 64 columns.
    for (int cluster_size = can_share_b && cols > 64 ? 2 : 1; cluster_size >= 1; --cluster_size) {
      const int lines = tile_rows + cols / cluster_size;
      const tile_costs costs{
          tile_rows * cluster_size,
          cols,
          128 / size,
          sum_bytes,
          max(cols * cycles_per_column(type), lines * cycles_per_line) + 0.2 * lines,
          cols * cycles_per_column_of_sums * sum_bytes / 4,
          handover_cycles};
      const split_choice split = best_split(schedule, costs, multiprocessors / cluster_size);
      if (split.time < best_time) {
        best_time = split.time;
        best = {cols, cluster_size, split.splits};
      }
    }
  }
  return best;
}

}  // namespace tenon::detail
