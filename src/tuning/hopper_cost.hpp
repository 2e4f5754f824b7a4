// The cost model that chooses Hopper's tile, multicast and split-K.
#pragma once

#include <vector>

#include "tenon/pipeline/hopper/plan.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// Times are cycles of one multiprocessor. A line is the 128 bytes that a row of A or a column of B
/// has in one stage. The defaults were fitted on an H100, to the times of all plans on 200 shapes.
struct hopper_costs {
  /// A line's arrival in shared memory.
  double per_line_received = 2.01;
  /// A line that is not aligned to L2's 32-byte sectors, when all multiprocessors are loading.
  double per_straddling_line = 3.04;
  /// A line of A, when all are loading. Neighbours work down a column of tiles, and so ask for the
  /// same lines of B at once, which costs L2 little.
  double per_unshared_line = 5.24;
  double per_shared_line = 0.451;
  /// A load from L2 draws power, which lowers the clock.
  double per_line_in_power = 0.0194;
  /// A line of the first stage, whose latency nothing hides.
  double per_line_at_start = 22.5;
  /// A tile's set-up, and more if both warpgroups share it, when no products hide the hand-over.
  double per_job = 51.8;
  double per_shared_job = 3220;
  /// The store of 128 sums a thread, and each further pass of the epilogue over them.
  double per_store = 2450;
  double per_epilogue_pass = 1500;
  /// The least that a stage takes with a gathered or grouped operand.
  double per_irregular_stage = 900;
  /// No choice depends on it, but it keeps a fit from charging a launch to other terms.
  double per_launch = 10400;
  /// Launching clusters of two, for multicast.
  double per_cluster_launch = 67.9;
  /// Split-K's counters and fences.
  double per_reduction = 4250;
  /// Each part of split-K beyond the eighth.
  double per_late_part = 350;
  /// A byte of a tile's partial sums.
  double per_byte_of_parts = 0.124;
  /// The kernel that realigns operands for TMA. This is mostly the host's time to launch it.
  double per_repacking = 18500;
  /// A stage of an unaligned operand that threads load in place of TMA.
  double per_unaligned_operand = 1700;
  /// What fp8's promotion leaves unhidden.
  double per_promoted_stage = 214;

  /// Without wgmma, a warp's time for one column of 32 rows in one stage.
  double per_fp32_column = 50.9;
  double per_fp64_column = 22.6;
  /// A warp of 16 rows reuses B less, so its 64 columns cost as much as this many of 32 rows.
  double short_warp_columns = 35.5;
  /// The slowdown of a warp that has no second one on its scheduler to hide its latency.
  double lone_warp_factor = 1.35;

  /// Bytes a cycle for the whole GPU, of operands and of split-K's partial sums.
  double memory_bandwidth = 2230;
  double parts_bandwidth = 3330;
  /// The fraction of an operand that is read from memory again, when many tiles use it.
  double read_again = 1.1;
  /// The fraction of the shorter of compute time and memory time that the longer does not hide.
  double not_hidden = 0.185;
};

/// The table in use. tenon_tune prints a replacement for this line: see docs/tuning.md.
inline constexpr hopper_costs hopper_table{};

inline bool operator==(const hopper_plan& x, const hopper_plan& y) {
  return x.rows == y.rows && x.cols == y.cols && x.multicasts_a == y.multicasts_a &&
         x.multicasts_b == y.multicasts_b && x.splits == y.splits &&
         x.loads_unaligned == y.loads_unaligned && x.ping_pongs == y.ping_pongs;
}

template <class Model>
struct plan_probe;

/// The model as tenon_tune sees it. It is exported for that program, and is not public.
struct TENON_API hopper_model {
  using costs = hopper_costs;
  using plan = hopper_plan;
  struct product {
    tile_schedule schedule{0, 0, 0};
    matrix_type type{};
    hopper_input a{}, b{};
    int multiprocessors = 0;
    hopper_body body = {};
  };

  static plan choose(const product& p, const costs& table);
  /// Every plan that `choose` could return, with any table.
  static std::vector<plan> candidates(const product& p);
  static double cycles(const product& p, const plan& candidate, const costs& table);
  /// Routes this thread's next planning through `probe`. Null restores ordinary planning.
  static void attach(plan_probe<hopper_model>* probe);
};

}  // namespace detail
TENON_END_NAMESPACE
