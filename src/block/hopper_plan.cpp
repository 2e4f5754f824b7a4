#include <limits>

#include "tenon/block/hopper/plan.hpp"
#include "tenon/block/plan.hpp"

namespace tenon::detail {
namespace {

// In cycles of one multiprocessor of an H100.
constexpr int tile_rows = 128;
constexpr double cycles_per_column = 4;  // One stage's wgmma, whatever the type.
constexpr double cycles_per_line = 2.6;  // 128 bytes from L2.
constexpr double cycles_per_column_of_sums = 10;
constexpr double handover_cycles = 6000;

}  // namespace

hopper_plan plan_for_hopper(const tile_schedule& schedule, int depth, int widest, bool can_share_b,
                            int multiprocessors) {
  hopper_plan best{};
  double best_time = std::numeric_limits<double>::infinity();
  for (int cols = widest; cols >= 64; cols /= 2) {
    // A pair shares B in blocks of 64 columns.
    for (int cluster_size = can_share_b && cols > 64 ? 2 : 1; cluster_size >= 1; --cluster_size) {
      const int lines = tile_rows + cols / cluster_size;
      const tile_costs costs{tile_rows * cluster_size,
                             cols,
                             depth,
                             max(cols * cycles_per_column, lines * cycles_per_line) + 0.2 * lines,
                             cols * cycles_per_column_of_sums,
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
