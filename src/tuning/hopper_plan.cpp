// Hopper's plan: a cost model estimates each candidate's time, and the fastest is taken.
#include <algorithm>
#include <limits>
#include <tuple>

#include "tenon/pipeline/common/plan.hpp"
#include "tenon/pipeline/hopper/job_order.hpp"
#include "tenon/pipeline/hopper/plan.hpp"
#include "tuning/cost_model.hpp"
#include "tuning/hopper_cost.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
namespace {

constexpr int smallest_side = 64;
constexpr index_t most_unaligned_tiles = 1 << 20;

class hopper_estimator {
 public:
  hopper_estimator(const hopper_model::product& p, const hopper_costs& costs)
      : costs_(costs),
        schedule_(p.schedule),
        type_(p.type),
        a_(p.a),
        b_(p.b),
        body_(p.body),
        size_(static_cast<int>(size_of(p.type))),
        steps_(ceil_div(p.schedule.k * size_, 128)),
        multiprocessors_(p.multiprocessors),
        repacking_(repacking_time()) {}

  /// Calls visit(plan, cycles) for each candidate.
  template <class Visit>
  void for_each_plan(const Visit& visit) const {
    const auto with_tile = [&](int rows, int cols) {
      for_each_loading(rows, cols, [&](const hopper_plan& plan) { for_each_split(plan, visit); });
    };
    for (int cols = smallest_side; cols <= 256; cols += smallest_side) {
      if (cols - smallest_side >= schedule_.n) break;
      // fp8's passes have 128 columns.
      if (is_fp8(type_) && cols == 192) continue;
      if (on_wgmma() || cols <= 128) {
        with_tile(smallest_side, cols);
        if (schedule_.m > smallest_side) with_tile(128, cols);
      } else if (cols == 256) {
        with_tile(hopper_thin_rows, cols);
      }
    }
    if (!is_plain()) return;
    // Only one problem's results have a map for tiles that end inside a box.
    const auto has_map = [&](int cols) { return cols % 64 == 0 || schedule_.problems == 1; };
    for (const int cols : {160, 224}) {
      if (has_map(cols) && cols - 32 < schedule_.n)
        for_each_loading(128, cols, [&](const hopper_plan& plan) { visit(plan, cycles(plan)); });
    }
    for (int cols = 64; cols <= 128 && a_.k_major; cols += 128 / width_steps) {
      if (!has_map(cols)) continue;
      for_each_loading(128, cols, [&](hopper_plan plan) {
        plan.ping_pongs = true;
        visit(plan, cycles(plan));
      });
      if (cols >= schedule_.n) break;
    }
  }

  double cycles(const hopper_plan& plan) const { return cycles(terms_of(plan), plan.splits); }

 private:
  /// The parts of a plan's time that do not depend on split-K.
  struct terms {
    double busy, from_l2, power;  ///< Of one stage.
    double streaming, start;
    double part_bytes;
    /// Beyond per_job.
    double epilogue;
    index_t groups;
    bool ping_pongs;
  };

  bool on_wgmma() const { return type_ != matrix_type::fp32 && type_ != matrix_type::fp64; }

  /// Whether the tiles may ping-pong, or be narrowed. Neither kind splits K.
  bool is_plain() const {
    return body_.is_plain && !a_.is_irregular && !b_.is_irregular && schedule_.m > 64 &&
           steps_ != 0 && schedule_.splits <= 1 &&
           tiles_in(schedule_, 128, 64) < most_ordered_jobs / 2;
  }

  /// Each work-group of a cluster loads half of the tile, which must be whole TMA boxes.
  bool can_multicast(const hopper_input& input, int count, index_t extent) const {
    return on_wgmma() && input.can_multicast && extent > count / 2 &&
           (input.k_major || count / 2 * size_ % 128 == 0);
  }

  /// By TMA, by threads if an operand is unaligned, and by TMA with multicast of A or B.
  template <class Visit>
  void for_each_loading(int rows, int cols, const Visit& visit) const {
    visit(hopper_plan{rows, cols, false, false, 1});
    if (rows == unaligned_tile_side && cols == unaligned_tile_side &&
        (a_.is_unaligned || b_.is_unaligned) && !a_.is_irregular && !b_.is_irregular &&
        tiles_in(schedule_, rows, cols) < most_unaligned_tiles)
      visit(hopper_plan{rows, cols, false, false, 1, /*loads_unaligned=*/true});
    if (schedule_.n > cols && can_multicast(a_, rows, schedule_.m))
      visit(hopper_plan{rows, cols, true, false, 1});
    if (schedule_.m > rows && can_multicast(b_, cols, schedule_.n))
      visit(hopper_plan{rows, cols, false, true, 1});
  }

  /// The time to multiply one stage. A stage has 128 bytes of K, so wgmma's rate is the same for
  /// all types but fp8, which adds each stage to a second set of accumulators.
  double products_time(const hopper_plan& plan, index_t used_rows) const {
    if (is_fp8(type_)) return plan.cols * 4 + costs_.per_promoted_stage;
    if (on_wgmma()) return plan.cols * (used_rows > 64 ? 4 : 2);
    // A warp has 64 columns, and 32 or 16 rows. A multiprocessor has four warp schedulers.
    const bool is_tall = plan.cols == 128;
    const double per_column =
        type_ == matrix_type::fp32 ? costs_.per_fp32_column : costs_.per_fp64_column;
    const double per_warp = per_column * (is_tall ? 64 : costs_.short_warp_columns);
    const index_t warps = ceil_div(used_rows, is_tall ? 32 : 16) * (plan.cols / 64);
    return per_warp * (warps > 4 ? 2 : costs_.lone_warp_factor);
  }

  double repacking_time() const {
    const index_t lines = (a_.is_unaligned ? schedule_.m : 0) + (b_.is_unaligned ? schedule_.n : 0);
    const double bytes = real(schedule_.problems) * real(lines) * real(schedule_.k) * size_;
    return lines == 0 ? 0 : costs_.per_repacking + 2 * bytes / costs_.memory_bandwidth;
  }

  double streaming_time(int tile_rows, int tile_cols) const {
    const auto bytes_of = [&](const problem_shape& shape) {
      const auto reads = [&](index_t readers) {
        return 1 + costs_.read_again * (1 - 1 / real(max<index_t>(1, readers)));
      };
      return size_ * (real(shape.k) * (real(shape.m) * reads(ceil_div(shape.n, tile_cols)) +
                                       real(shape.n) * reads(ceil_div(shape.m, tile_rows))) +
                      real(shape.m) * real(shape.n));
    };
    if (schedule_.shapes_on_host == nullptr)
      return real(schedule_.problems) * bytes_of(schedule_.shape(0)) / costs_.memory_bandwidth;
    double bytes = 0;
    for (index_t i = 0; i < schedule_.problems; ++i) bytes += bytes_of(schedule_.shapes_on_host[i]);
    return bytes / costs_.memory_bandwidth;
  }

  terms terms_of(const hopper_plan& plan) const {
    const index_t used_rows = min<index_t>(plan.rows, schedule_.m);
    const double rows = real(used_rows);
    // TMA loads an MN-major B in whole boxes.
    const double cols =
        real(min<index_t>(b_.k_major ? plan.cols : round_up(plan.cols, 64), schedule_.n));
    const double loaded_rows = plan.multicasts_a ? rows / 2 : rows;
    const double loaded_cols = plan.multicasts_b ? cols / 2 : cols;
    const double unaligned_operands = int{a_.is_unaligned} + int{b_.is_unaligned};
    // One warp then issues the loads of every stage, which limits their rate.
    const bool is_irregular = a_.is_irregular || b_.is_irregular;
    const double busy =
        std::max({products_time(plan, used_rows), costs_.per_line_received * (rows + cols),
                  plan.loads_unaligned ? costs_.per_unaligned_operand * unaligned_operands : 0,
                  is_irregular ? costs_.per_irregular_stage : 0});
    const double straddling = costs_.per_straddling_line *
                              ((a_.straddles ? loaded_rows : 0) + (b_.straddles ? loaded_cols : 0));
    const double unshared =
        costs_.per_unshared_line * loaded_rows * min(1.0, real(schedule_.m) / plan.rows / 8) +
        costs_.per_shared_line * loaded_cols;
    // Integer products run no faster when multicast saves power.
    const double power =
        is_byte_integer(type_) ? 0 : costs_.per_line_in_power * (loaded_rows + loaded_cols);
    const double part_bytes = rows * plan.cols * max(size_, 4);
    const double streaming = streaming_time(plan.cluster_rows(), plan.cluster_cols());
    const double start = costs_.per_line_at_start * (rows + cols) +
                         (plan.cluster_size() == 2 ? costs_.per_cluster_launch : 0) +
                         (plan.loads_unaligned ? 0 : repacking_);
    const index_t groups =
        max<index_t>(1, tiles_in(schedule_, plan.cluster_rows(), plan.cluster_cols())) *
        plan.cluster_size();
    // In a ping-pong, half as many threads share the tile.
    const double share = round_up(plan.cols, 64) / (plan.ping_pongs ? 128.0 : 256.0);
    const double epilogue =
        (plan.ping_pongs ? 0 : costs_.per_shared_job) +
        share * (costs_.per_store + body_.epilogue_passes * costs_.per_epilogue_pass);
    return {busy,           max(straddling, unshared),
            power,          streaming,
            start,          part_bytes,
            epilogue,       groups,
            plan.ping_pongs};
  }

  double cycles(const terms& t, index_t splits) const {
    const double waves = real(ceil_div(t.groups * splits, multiprocessors_));
    const double active = min(1.0, real(t.groups * splits) / multiprocessors_);
    const double stage = max(t.busy, t.from_l2 * active) + t.power;
    const double loop = real(ceil_div(steps_, splits)) * stage, rest = costs_.per_job + t.epilogue;
    const double computing = t.ping_pongs ? loop + rest + (waves - 1) * max(loop, (loop + rest) / 2)
                                          : waves * (loop + rest);
    const double reduction = costs_.per_reduction +
                             costs_.per_late_part * real(max<index_t>(0, splits - 8)) +
                             t.part_bytes * (costs_.per_byte_of_parts * max(1.0, real(splits) / 8) +
                                             active * multiprocessors_ / costs_.parts_bandwidth);
    return t.start + max(computing, t.streaming) + costs_.not_hidden * min(computing, t.streaming) +
           (splits > 1 ? waves * reduction : 0);
  }

  template <class Visit>
  void for_each_split(hopper_plan plan, const Visit& visit) const {
    const terms t = terms_of(plan);
    const auto try_splits = [&](index_t splits) {
      plan.splits = static_cast<int>(splits);
      visit(plan, cycles(t, splits));
    };

    // fp8's widest tile cannot split K.
    if (is_fp8(type_) && plan.cols == 256) return schedule_.splits <= 1 ? try_splits(1) : void();

    // Split-K's workspace is sized for the kernel's largest tile, which may exceed the plan's.
    const index_t room = (plan.rows == hopper_thin_rows ? plan.rows : 128) *
                         index_t{plan.cols == 192 ? 256 : plan.cols} * max(size_, 4);
    const index_t most = most_splits(steps_, t.groups * room);
    if (schedule_.splits != 0) return try_splits(min<index_t>(schedule_.splits, most));
    try_splits(1);
    if (real(steps_) * t.busy < 2 * costs_.per_reduction) return;
    const index_t in_one_wave = min(most, multiprocessors_ / t.groups);
    for (index_t splits = in_one_wave; splits > 1; splits /= 2) try_splits(splits);
    // Only f32 and f64 are slow enough to repay split-K's reduction in more than one wave.
    for (index_t splits = in_one_wave + 1; !on_wgmma() && splits <= min<index_t>(most, 8); ++splits)
      try_splits(splits);
  }

  const hopper_costs& costs_;
  const tile_schedule& schedule_;
  matrix_type type_;
  hopper_input a_, b_;
  hopper_body body_;
  int size_;
  index_t steps_;
  int multiprocessors_;
  double repacking_;
};

}  // namespace

// Flattened, since planning is a sixth slower when g++ 12 leaves the calls in its loops.
[[gnu::flatten]] hopper_plan hopper_model::choose(const product& p, const costs& table) {
  hopper_plan best{};
  double least = std::numeric_limits<double>::infinity();
  hopper_estimator(p, table).for_each_plan([&](const hopper_plan& candidate, double time) {
    if (time >= least) return;
    least = time;
    best = candidate;
  });
  return best;
}

std::vector<hopper_plan> hopper_model::candidates(const product& p) {
  // With a free reduction, no K is too short to split.
  const hopper_costs table{.per_reduction = 0};
  std::vector<hopper_plan> all;
  hopper_estimator(p, table).for_each_plan([&](const hopper_plan& candidate, double /*time*/) {
    if (std::ranges::find(all, candidate) == all.end()) all.push_back(candidate);
  });
  return all;
}

double hopper_model::cycles(const product& p, const plan& candidate, const costs& table) {
  return table.per_launch + hopper_estimator(p, table).cycles(candidate);
}

void hopper_model::attach(plan_probe<hopper_model>* probe) { attach_probe<hopper_plan>(probe); }

bool suits_hopper(const device_info& device, const tile_schedule& schedule) {
  constexpr index_t limit = (index_t{1} << 31) - 512;
  return device.instruction_set == "sm_90" &&
         std::max({schedule.m, schedule.n, schedule.k, schedule.problems}) <= limit;
}

hopper_plan plan_for_hopper(const tile_schedule& schedule, matrix_type type, hopper_input a,
                            hopper_input b, const device_info& device, hopper_body body) {
  const auto flags = [](const hopper_input& input) {
    return std::tuple(input.can_multicast, input.k_major, input.straddles, input.is_unaligned,
                      input.is_irregular);
  };
  return remembered(schedule,
                    std::tuple(type, flags(a), flags(b), device.compute_units, body.is_plain,
                               body.epilogue_passes),
                    [&] {
                      return forced_or_chosen<hopper_model>(
                          {schedule, type, a, b, device.compute_units, body}, hopper_table);
                    });
}

}  // namespace detail
TENON_END_NAMESPACE
