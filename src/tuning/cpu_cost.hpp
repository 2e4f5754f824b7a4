// The cost model that chooses a CPU's tile, threads and split-K.
#pragma once

#include <cstddef>
#include <vector>

#include "tenon/pipeline/cpu/plan.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// Times are cycles of one core. The defaults were fitted to about twenty plans each of 2,100
/// random products, on 4 and 12 cores with AVX-512 and AMX, and on 2 with AVX2.
struct cpu_costs {
  /// A byte of an operand that fits in L2: packing it, and reading what another core packed.
  double near_packed = 0.09;
  double near_from_other_core = 0.33;
  /// A byte of a larger operand: reading it at all, and then the same two costs.
  double far_read = 0.055;
  double far_packed = 0.13;
  double far_from_other_core = 0.11;
  /// Added to packing, where that transposes.
  double per_byte_transposed = 0.06;

  double per_result_byte = 0.18;
  /// A byte of accumulators in each stage after the first, if they take over a quarter of L2.
  double per_spilled_byte = 0.09;
  /// A row of D whose ends may share cache lines with another thread's tile.
  double per_shared_row = 48;
  /// A row of B from beyond L2 that ends before the hardware prefetcher has caught up.
  double per_short_row = 12;
  double per_tile = 1200;
  /// Starting and joining a team of threads, and each thread in it.
  double per_team = 4500;
  double per_thread = 1600;
  /// The fraction of a job by which the slowest thread is late, for each doubling of the threads.
  double lateness = 0.08;
};

/// The table in use. tenon_tune prints a replacement for this line: see docs/tuning.md.
inline constexpr cpu_costs cpu_table{};

/// The fields of a cpu_plan that the model chooses.
struct cpu_cut {
  int rows, cols, threads;
  bool keeps_a, keeps_b;

  bool operator==(const cpu_cut&) const = default;
};

template <class Model>
struct plan_probe;

/// The model as tenon_tune sees it. It is exported for that program, and is not public.
struct TENON_API cpu_model {
  using costs = cpu_costs;
  using plan = cpu_cut;
  struct product {
    tile_schedule schedule{0, 0, 0};
    cpu_work work{};
    /// The depth, split-K and packing, and the largest tile that the caches allow.
    cpu_plan largest{};
    int threads = 0;
    std::size_t l2_bytes = 0;
  };

  static plan choose(const product& p, const costs& table);
  /// The plans that `choose` compares with the table in use, and those for larger teams.
  static std::vector<plan> candidates(const product& p);
  static double cycles(const product& p, const plan& candidate, const costs& table);
  /// Routes this thread's next planning through `probe`. Null restores ordinary planning.
  static void attach(plan_probe<cpu_model>* probe);
};

/// The number of parts for split-K. It changes the rounding, so it must not depend on the threads.
int affordable_splits(const tile_schedule& schedule, const cpu_work& work);

/// Narrows the plan's tile to the one that is expected to finish first, and sets its number of
/// threads and which packed operands to keep for other tiles.
void choose_cut(cpu_plan& plan, const device_info& device, const tile_schedule& schedule,
                const cpu_work& work);

}  // namespace detail
TENON_END_NAMESPACE
