// The constants are cycles of one multiprocessor of an H100. They were fitted to the times of all
// plans on 200 shapes, where the chosen plan averaged 1.5% slower than the best.
#include <algorithm>
#include <limits>
#include <tuple>

#include "tenon/pipeline/common/plan.hpp"
#include "tenon/pipeline/hopper/plan.hpp"
#include "tuning/cost_model.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
namespace {

constexpr double per_line_received = 2.07;   // 128 bytes into local memory.
constexpr double per_straddling_line = 4.7;  // From L2, if all multiprocessors are asking.
constexpr double per_line_in_power = 0.1;    // What a load from L2 takes from the clock.
constexpr double per_line_at_start = 15;
constexpr double per_job = 1350;
constexpr double per_irregular_stage = 900;
constexpr double per_pairing = 1500;
constexpr double per_handover = 1050;
constexpr double per_late_part = 200;  // Beyond the eighth.
constexpr double per_byte_of_parts = 0.084;
constexpr double per_repacking = 10000;         // Mostly the host's time to launch it.
constexpr double per_unaligned_operand = 1700;  // Up to 64 lines that threads read.

// For the whole GPU, in bytes a cycle.
constexpr double memory_bandwidth = 1760;
constexpr double parts_bandwidth = 3100;
/// The share of an operand that comes from memory again, when many tiles read it.
constexpr double read_again = 0.8;
/// The share of the shorter of computing and streaming that the longer does not hide.
constexpr double not_hidden = 0.29;

constexpr int smallest_side = 64;
constexpr index_t most_unaligned_tiles = 1 << 20;

class cost_model {
 public:
  cost_model(const tile_schedule& schedule, matrix_type type, hopper_input a, hopper_input b,
             int multiprocessors)
      : schedule_(schedule),
        type_(type),
        a_(a),
        b_(b),
        size_(static_cast<int>(size_of(type))),
        steps_(ceil_div(schedule.k * size_, 128)),
        multiprocessors_(multiprocessors) {}

  hopper_plan best() {
    for (int cols = smallest_side; cols <= hopper_widest(type_); cols += smallest_side) {
      if (cols - smallest_side >= schedule_.n) break;
      if (on_wgmma() || cols <= 128) {
        consider_tile(smallest_side, cols);
        if (schedule_.m > smallest_side) consider_tile(128, cols);
      } else if (cols == 256) {
        consider_tile(hopper_thin_rows, cols);
      }
    }
    return best_;
  }

 private:
  bool on_wgmma() const { return type_ != matrix_type::fp32 && type_ != matrix_type::fp64; }

  /// Each of a pair loads half, in whole boxes.
  bool can_share(const hopper_input& input, int count, index_t extent) const {
    return on_wgmma() && input.can_multicast && extent > count / 2 &&
           (input.k_major || count / 2 * size_ % 128 == 0);
  }

  void consider_tile(int rows, int cols) {
    consider({rows, cols, false, false, 1});
    if (rows == unaligned_tile_side && cols == unaligned_tile_side &&
        (a_.is_unaligned || b_.is_unaligned) && !a_.is_irregular && !b_.is_irregular &&
        tiles_in(schedule_, rows, cols) < most_unaligned_tiles)
      consider({rows, cols, false, false, 1, /*loads_unaligned=*/true});
    if (schedule_.n > cols && can_share(a_, rows, schedule_.m))
      consider({rows, cols, true, false, 1});
    if (schedule_.m > rows && can_share(b_, cols, schedule_.n))
      consider({rows, cols, false, true, 1});
  }

  /// Multiplying one stage. wgmma takes as long whatever its type.
  double products_time(const hopper_plan& plan, index_t used_rows) const {
    if (on_wgmma()) return plan.cols * (used_rows > 64 || is_fp8(type_) ? 4 : 2);
    // A warp has 64 columns, and 16 rows read more for each product than 32 do.
    const bool is_tall = plan.cols == 128;
    const double per_warp = (type_ == matrix_type::fp32 ? 36 : 16) * (is_tall ? 64 : 38.3);
    const index_t warps = ceil_div(used_rows, is_tall ? 32 : 16) * (plan.cols / 64);
    return per_warp * (warps > 4 ? 2 : 1.31);
  }

  double repacking_time() const {
    const index_t lines = (a_.is_unaligned ? schedule_.m : 0) + (b_.is_unaligned ? schedule_.n : 0);
    const double bytes = real(schedule_.problems) * real(lines) * real(schedule_.k) * size_;
    return lines == 0 ? 0 : per_repacking + 2 * bytes / memory_bandwidth;
  }

  double streaming_time(int tile_rows, int tile_cols) const {
    const auto bytes_of = [&](const problem_shape& shape) {
      const auto reads = [](index_t readers) {
        return 1 + read_again * (1 - 1 / real(max<index_t>(1, readers)));
      };
      return size_ * (real(shape.k) * (real(shape.m) * reads(ceil_div(shape.n, tile_cols)) +
                                       real(shape.n) * reads(ceil_div(shape.m, tile_rows))) +
                      real(shape.m) * real(shape.n));
    };
    if (schedule_.shapes_on_host == nullptr)
      return real(schedule_.problems) * bytes_of(schedule_.shape(0)) / memory_bandwidth;
    double bytes = 0;
    for (index_t i = 0; i < schedule_.problems; ++i) bytes += bytes_of(schedule_.shapes_on_host[i]);
    return bytes / memory_bandwidth;
  }

  /// With each number of parts that is worth a look.
  void consider(hopper_plan plan) {
    const index_t used_rows = min<index_t>(plan.rows, schedule_.m);
    const double rows = real(used_rows);
    const double cols = real(min<index_t>(plan.cols, schedule_.n));
    const double loaded_rows = plan.multicasts_a ? rows / 2 : rows;
    const double loaded_cols = plan.multicasts_b ? cols / 2 : cols;
    const double batches = int{a_.is_unaligned} + int{b_.is_unaligned};
    // One warp then orders every stage.
    const bool is_irregular = a_.is_irregular || b_.is_irregular;
    const double busy = std::max({products_time(plan, used_rows), per_line_received * (rows + cols),
                                  plan.loads_unaligned ? per_unaligned_operand * batches : 0,
                                  is_irregular ? per_irregular_stage : 0});
    const double straddling =
        per_straddling_line * ((a_.straddles ? loaded_rows : 0) + (b_.straddles ? loaded_cols : 0));
    // Integer products gain nothing from that saving.
    const double power =
        is_byte_integer(type_) ? 0 : per_line_in_power * (loaded_rows + loaded_cols);
    const double part_bytes = rows * plan.cols * max(size_, 4);
    const double streaming = streaming_time(plan.cluster_rows(), plan.cluster_cols());
    const double start = per_line_at_start * (rows + cols) +
                         (plan.cluster_size() == 2 ? per_pairing : 0) +
                         (plan.loads_unaligned ? 0 : repacking_time());
    const index_t groups =
        max<index_t>(1, tiles_in(schedule_, plan.cluster_rows(), plan.cluster_cols())) *
        plan.cluster_size();

    const auto try_splits = [&](index_t splits) {
      const double waves = real(ceil_div(groups * splits, multiprocessors_));
      const double active = min(1.0, real(groups * splits) / multiprocessors_);
      const double stage = max(busy, straddling * active) + power;
      const double computing = waves * (real(ceil_div(steps_, splits)) * stage + per_job);
      const double adding = per_handover + per_late_part * real(max<index_t>(0, splits - 8)) +
                            part_bytes * (per_byte_of_parts * max(1.0, real(splits) / 8) +
                                          active * multiprocessors_ / parts_bandwidth);
      const double time = start + max(computing, streaming) +
                          not_hidden * min(computing, streaming) +
                          (splits > 1 ? waves * adding : 0);
      if (time >= best_time_) return;
      best_time_ = time;
      best_ = plan;
      best_.splits = static_cast<int>(splits);
    };

    // Room is kept for the largest tile of the kernel.
    const index_t room = (plan.rows == hopper_thin_rows ? plan.rows : 128) *
                         index_t{plan.cols == 192 ? 256 : plan.cols} * max(size_, 4);
    const index_t most = most_splits(steps_, groups * room);
    if (schedule_.splits != 0) return try_splits(min<index_t>(schedule_.splits, most));
    try_splits(1);
    if (real(steps_) * busy < 2 * per_handover) return;
    const index_t in_one_wave = min(most, multiprocessors_ / groups);
    for (index_t splits = in_one_wave; splits > 1; splits /= 2) try_splits(splits);
    // Only slow products repay the adding in each of several waves.
    for (index_t splits = in_one_wave + 1; !on_wgmma() && splits <= min<index_t>(most, 8); ++splits)
      try_splits(splits);
  }

  const tile_schedule& schedule_;
  matrix_type type_;
  hopper_input a_, b_;
  int size_;
  index_t steps_;
  int multiprocessors_;
  hopper_plan best_{};
  double best_time_ = std::numeric_limits<double>::infinity();
};

}  // namespace

bool suits_hopper(const device_info& device, const tile_schedule& schedule) {
  constexpr index_t limit = (index_t{1} << 31) - 512;
  return device.instruction_set == "sm_90" &&
         std::max({schedule.m, schedule.n, schedule.k, schedule.problems}) <= limit;
}

hopper_plan plan_for_hopper(const tile_schedule& schedule, matrix_type type, hopper_input a,
                            hopper_input b, const device_info& device) {
  const auto flags = [](const hopper_input& input) {
    return std::tuple(input.can_multicast, input.k_major, input.straddles, input.is_unaligned,
                      input.is_irregular);
  };
  return remembered(schedule, std::tuple(type, flags(a), flags(b), device.compute_units),
                    [&] { return cost_model(schedule, type, a, b, device.compute_units).best(); });
}

}  // namespace detail
TENON_END_NAMESPACE
