// The constants are cycles of one core. They come from the times of about twenty cuts each of 2,100
// random products, on 4 and 12 cores with AVX-512 and AMX, and on 2 with AVX2.
#include "tuning/cpu_cost.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "tuning/cost_model.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
namespace {

/// What a byte of an operand costs a job. That depends on whether the operand fits L2.
struct byte_costs {
  double read, packed, from_other_core;
};
constexpr byte_costs near_bytes{0, 0.09, 0.33};
constexpr byte_costs far_bytes{0.055, 0.13, 0.11};
constexpr double per_byte_transposed = 0.06;

constexpr double per_result_byte = 0.18;
/// In each further stage, of sums that take more than a quarter of L2.
constexpr double per_spilled_byte = 0.09;
/// A row of D whose ends lie beside another thread's.
constexpr double per_shared_row = 48;
/// A row of B that comes from beyond L2, and ends before the hardware has learnt to fetch ahead.
constexpr double per_short_row = 12;
constexpr double per_tile = 1200;
constexpr double per_team = 4500;
constexpr double per_thread = 1600;
/// How much of a job the slowest thread is late by, for each doubling of the threads.
constexpr double lateness = 0.08;

/// The share of one thread's time that splitting may add, so that many threads have work.
constexpr double split_allowance = 0.04;
constexpr double most_parts = 32;

double products_in(const problem_shape& shape) {
  return real(shape.m) * real(shape.n) * real(shape.k + 1);
}

/// How many of its largest problem a group amounts to.
double whole_problems(const tile_schedule& schedule) {
  if (schedule.shapes_on_host == nullptr) return real(schedule.problems);
  double products = 0;
  for (index_t i = 0; i < schedule.problems; ++i)
    products += products_in(schedule.shapes_on_host[i]);
  return std::max(1.0, std::floor(products / std::max(1.0, products_in(schedule.shape(0)))));
}

/// Counts are doubles, which divide faster and cannot overflow.
class cut_model {
 public:
  cut_model(const cpu_plan& largest, const device_info& device, const tile_schedule& schedule,
            const cpu_work& work)
      : largest_(largest),
        best_(largest),
        most_threads_(device.compute_units),
        l2_bytes_(static_cast<double>(device.l2_cache_bytes)),
        schedule_(schedule),
        work_(work),
        m_(real(round_up(schedule.m, work.row_step))),
        n_(real(round_up(schedule.n, work.col_step))),
        k_(real(schedule.k) / largest.splits),
        layers_(whole_problems(schedule) * largest.splits) {}

  cpu_plan best() {
    consider(largest_.rows, largest_.cols, 1);
    const double alone = best_time_;
    // Beyond this, one more thread costs more than it takes off the others.
    const double repaid = std::ceil(std::sqrt(alone / per_thread));
    const auto threads = static_cast<int>(std::min<double>(most_threads_, repaid));
    for (const int team : {threads, threads * 2 / 3, threads / 3}) {
      if (team > 1 && alone / team < best_time_) consider_team(team);
    }
    return best_;
  }

 private:
  struct supply {
    double per_line;
    bool is_kept;
  };

  /// Cuts that just fill the fewest waves of jobs, or a few more.
  void consider_team(int threads) {
    const double least_down = std::ceil(m_ / largest_.rows);
    const double least_across = std::ceil(n_ / largest_.cols);
    const double fewest = std::ceil(least_down * least_across * layers_ / threads);
    for (const double waves : {fewest, fewest + 1, 2 * fewest + 2, 4 * fewest + 4}) {
      const double tiles = waves * threads / layers_;
      const double most_across =
          std::min(std::floor(tiles / least_down), std::ceil(n_ / work_.cols));
      for (double across = least_across;; across = std::min(most_across, std::ceil(across * 1.3))) {
        consider(piece_of(m_, std::max(least_down, std::floor(tiles / across)), work_.rows),
                 piece_of(n_, across, work_.cols), threads);
        if (across >= most_across) break;
      }
    }
  }

  static int piece_of(double extent, double pieces, int step) {
    return static_cast<int>(std::ceil(extent / (pieces * step))) * step;
  }

  void consider(int rows, int cols, int offered) {
    const double down = std::ceil(m_ / rows);
    const double across = std::ceil(n_ / cols);
    const double jobs = down * across * layers_;
    const double waves = std::ceil(jobs / offered);
    const double threads = std::ceil(jobs / waves);

    // A thread goes down a column of tiles, and then down the next.
    const double team = std::ceil(threads / layers_);
    const bool turns_a = !work_.a_readable && work_.depth_step == 1;
    const supply a =
        supply_of(m_, largest_.a_in_place, turns_a, across, team > 1 ? team / across : 0);
    // A tall tile repays packing B for it alone, and keeping B would only crowd the caches.
    const supply b = supply_of(n_, largest_.b_in_place, work_.b_k_major, rows < 512 ? down : 1,
                               team > across ? team / across / down : 0);
    const double per_row = a.per_line + (across > 1 && team > 1 ? per_shared_row : 0);
    const bool shortens_rows = across > 1 && !work_.b_k_major && is_far(n_);
    const double fixed =
        per_tile + (shortens_rows ? per_short_row * k_ / (b.is_kept ? down : 1) : 0);

    const auto job_time = [&](double height, double width) {
      return fixed + height * per_row + width * b.per_line + sums_time(height * width);
    };
    // The busiest thread has one whole tile, and then average ones.
    const double whole = job_time(std::min<double>(rows, m_), std::min<double>(cols, n_));
    double time = whole + (waves - 1) * job_time(m_ / down, n_ / across);
    if (threads > 1)
      time += per_team + threads * per_thread + lateness * std::log2(threads) * whole;
    if (time >= best_time_) return;
    best_time_ = time;
    best_.rows = rows;
    best_.cols = cols;
    best_.threads = static_cast<int>(threads);
    best_.keeps_a = a.is_kept;
    best_.keeps_b = b.is_kept;
  }

  /// Multiplying and storing `count` sums.
  double sums_time(double count) const {
    const double bytes = count * work_.sum_bytes;
    const double spills = 4 * bytes > l2_bytes_ ? std::ceil(k_ / largest_.depth) - 1 : 0;
    return count * k_ / work_.products_per_cycle +
           bytes * (per_result_byte + spills * per_spilled_byte);
  }

  /// The cheapest way to bring an operand's lines to each of `uses` jobs. In a share `foreign` of
  /// them, a kept line would be new to the thread.
  supply supply_of(double lines, bool in_place, bool turns, double uses, double foreign) const {
    const byte_costs& costs = is_far(lines) ? far_bytes : near_bytes;
    const double own = in_place ? 0 : costs.packed + (turns ? per_byte_transposed : 0);
    const double kept = own / uses + costs.from_other_core * std::min(1.0, foreign);
    return {(costs.read + std::min(own, kept)) * k_ * work_.element_bytes, kept < own};
  }

  bool is_far(double lines) const {
    return lines * real(schedule_.k) * work_.element_bytes > l2_bytes_;
  }

  cpu_plan largest_, best_;
  int most_threads_;
  double l2_bytes_;
  const tile_schedule& schedule_;
  const cpu_work& work_;
  double m_, n_, k_;
  /// Problems times parts.
  double layers_;
  double best_time_ = std::numeric_limits<double>::infinity();
};

}  // namespace

int affordable_splits(const tile_schedule& schedule, const cpu_work& work) {
  const double m = real(round_up(schedule.m, work.row_step));
  const double n = real(round_up(schedule.n, work.col_step));
  const double unsplit =
      real(schedule.k) * (m * n / work.products_per_cycle +
                          (m + n) * work.element_bytes * (far_bytes.read + far_bytes.packed));
  const double one_more =
      per_tile + m * n * work.sum_bytes * (per_result_byte + near_bytes.from_other_core);
  // A power of two divides evenly among the usual numbers of threads.
  return static_cast<int>(std::bit_floor(
      static_cast<unsigned>(std::clamp(split_allowance * unsplit / one_more, 1.0, most_parts))));
}

void choose_cut(cpu_plan& plan, const device_info& device, const tile_schedule& schedule,
                const cpu_work& work) {
  plan = cut_model(plan, device, schedule, work).best();
}

}  // namespace detail
TENON_END_NAMESPACE
