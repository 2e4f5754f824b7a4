#include "tuning/cpu_cost.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <optional>

#include "tuning/cost_model.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
namespace {

/// The fraction of one thread's time that split-K may add, so that many threads have work.
constexpr double split_allowance = 0.04;
constexpr double most_parts = 32;

double products_in(const problem_shape& shape) {
  return real(shape.m) * real(shape.n) * real(shape.k + 1);
}

/// A group's work, in units of its largest problem.
double whole_problems(const tile_schedule& schedule) {
  if (schedule.shapes_on_host == nullptr) return real(schedule.problems);
  double products = 0;
  for (index_t i = 0; i < schedule.problems; ++i)
    products += products_in(schedule.shapes_on_host[i]);
  return std::max(1.0, std::floor(products / std::max(1.0, products_in(schedule.shape(0)))));
}

/// Counts are doubles, which divide faster and cannot overflow.
class cpu_estimator {
 public:
  struct estimate {
    cpu_cut cut;
    double cycles;
  };

  cpu_estimator(const cpu_model::product& p, const cpu_costs& costs)
      : costs_(costs),
        largest_(p.largest),
        most_threads_(p.threads),
        l2_bytes_(static_cast<double>(p.l2_bytes)),
        schedule_(p.schedule),
        work_(p.work),
        m_(real(round_up(schedule_.m, work_.row_step))),
        n_(real(round_up(schedule_.n, work_.col_step))),
        k_(real(schedule_.k) / largest_.splits),
        layers_(whole_problems(schedule_) * largest_.splits) {}

  estimate on_one_thread() const { return estimate_of(largest_.rows, largest_.cols, 1); }

  /// Beyond this many threads, one more costs more than it saves.
  int useful_threads(double cycles_alone) const {
    const double repaid = std::ceil(std::sqrt(cycles_alone / costs_.per_thread));
    return static_cast<int>(std::min<double>(most_threads_, repaid));
  }

  /// Calls visit(estimate) for tiles that just fill the fewest waves of jobs, or a few more.
  template <class Visit>
  void for_each_cut(int threads, const Visit& visit) const {
    const double least_down = std::ceil(m_ / largest_.rows);
    const double least_across = std::ceil(n_ / largest_.cols);
    const double fewest = std::ceil(least_down * least_across * layers_ / threads);
    int last_rows = 0;
    int last_cols = 0;
    for (const double waves : {fewest, fewest + 1, 2 * fewest + 2, 4 * fewest + 4}) {
      const double tiles = waves * threads / layers_;
      const double most_across =
          std::min(std::floor(tiles / least_down), std::ceil(n_ / work_.cols));
      for (double across = least_across;; across = std::min(most_across, std::ceil(across * 1.3))) {
        const int rows = piece_of(m_, std::max(least_down, std::floor(tiles / across)), work_.rows);
        const int cols = piece_of(n_, across, work_.cols);
        // Rounding to the micro-kernel's size often gives the same tile again.
        if (rows != last_rows || cols != last_cols) visit(estimate_of(rows, cols, threads));
        last_rows = rows;
        last_cols = cols;
        if (across >= most_across) break;
      }
    }
  }

  /// With at most `offered` threads. A packed operand is kept if that is cheaper, unless told.
  estimate estimate_of(int rows, int cols, int offered, std::optional<bool> keeps_a = {},
                       std::optional<bool> keeps_b = {}) const {
    const double down = std::ceil(m_ / rows);
    const double across = std::ceil(n_ / cols);
    const double jobs = down * across * layers_;
    const double waves = std::ceil(jobs / offered);
    const double threads = std::ceil(jobs / waves);

    // A thread goes down a column of tiles, and then down the next.
    const double team = std::ceil(threads / layers_);
    const bool transposes_a = !work_.a_readable && work_.depth_step == 1;
    const supply a = supply_of(m_, largest_.a_in_place, transposes_a, across,
                               team > 1 ? team / across : 0, keeps_a);
    // A tall tile amortises its own packing of B, so a kept B would only crowd the caches.
    const supply b = supply_of(n_, largest_.b_in_place, work_.b_k_major, rows < 512 ? down : 1,
                               team > across ? team / across / down : 0, keeps_b);
    const double per_row = a.per_line + (across > 1 && team > 1 ? costs_.per_shared_row : 0);
    const bool shortens_rows = across > 1 && !work_.b_k_major && is_far(n_);
    const double fixed =
        costs_.per_tile + (shortens_rows ? costs_.per_short_row * k_ / (b.is_kept ? down : 1) : 0);

    const auto job_time = [&](double height, double width) {
      return fixed + height * per_row + width * b.per_line + sums_time(height * width);
    };
    // The busiest thread has one whole tile, and then average ones.
    const double whole = job_time(std::min<double>(rows, m_), std::min<double>(cols, n_));
    double time = whole + (waves - 1) * job_time(m_ / down, n_ / across);
    if (threads > 1)
      time += costs_.per_team + threads * costs_.per_thread +
              costs_.lateness * std::log2(threads) * whole;
    return {{rows, cols, static_cast<int>(threads), a.is_kept, b.is_kept}, time};
  }

 private:
  struct supply {
    double per_line;
    bool is_kept;
  };

  static int piece_of(double extent, double pieces, int step) {
    return static_cast<int>(std::ceil(extent / (pieces * step))) * step;
  }

  /// The time for the micro-kernel to compute and store `count` elements of D.
  double sums_time(double count) const {
    const double bytes = count * work_.sum_bytes;
    const double spills = 4 * bytes > l2_bytes_ ? std::ceil(k_ / largest_.depth) - 1 : 0;
    return count * k_ / work_.products_per_cycle +
           bytes * (costs_.per_result_byte + spills * costs_.per_spilled_byte);
  }

  /// What a row of A or column of B costs each of the `uses` jobs that read it. Either each job
  /// packs it, or one does and keeps it, and a fraction `foreign` of the jobs run on other cores.
  supply supply_of(double lines, bool in_place, bool transposes, double uses, double foreign,
                   std::optional<bool> keeps) const {
    const bool far = is_far(lines);
    const double packed = far ? costs_.far_packed : costs_.near_packed;
    const double from_other_core = far ? costs_.far_from_other_core : costs_.near_from_other_core;
    const double own = in_place ? 0 : packed + (transposes ? costs_.per_byte_transposed : 0);
    const double kept = own / uses + from_other_core * std::min(1.0, foreign);
    const bool is_kept = keeps.value_or(kept < own);
    return {((far ? costs_.far_read : 0) + (is_kept ? kept : own)) * k_ * work_.element_bytes,
            is_kept};
  }

  bool is_far(double lines) const {
    return lines * real(schedule_.k) * work_.element_bytes > l2_bytes_;
  }

  const cpu_costs& costs_;
  const cpu_plan& largest_;
  int most_threads_;
  double l2_bytes_;
  const tile_schedule& schedule_;
  const cpu_work& work_;
  double m_, n_, k_;
  /// The number of problems times the parts of split-K.
  double layers_;
};

std::array<int, 3> team_sizes(int most) { return {most, most * 2 / 3, most / 3}; }

}  // namespace

// Flattened, so that the compiler can hoist what the candidates have in common.
[[gnu::flatten]] cpu_cut cpu_model::choose(const product& p, const costs& table) {
  const cpu_estimator estimator(p, table);
  cpu_estimator::estimate best = estimator.on_one_thread();
  const double alone = best.cycles;
  for (const int team : team_sizes(estimator.useful_threads(alone))) {
    if (team <= 1 || alone / team >= best.cycles) continue;
    estimator.for_each_cut(team, [&](const cpu_estimator::estimate& next) {
      if (next.cycles < best.cycles) best = next;
    });
  }
  return best.cut;
}

std::vector<cpu_cut> cpu_model::candidates(const product& p) {
  const cpu_estimator estimator(p, cpu_table);
  const cpu_estimator::estimate alone = estimator.on_one_thread();
  std::vector<cpu_cut> all{alone.cut};
  for (const int most : {estimator.useful_threads(alone.cycles), p.threads}) {
    for (const int team : team_sizes(most)) {
      if (team <= 1) continue;
      estimator.for_each_cut(team, [&](const cpu_estimator::estimate& next) {
        if (std::ranges::find(all, next.cut) == all.end()) all.push_back(next.cut);
      });
    }
  }
  return all;
}

double cpu_model::cycles(const product& p, const plan& candidate, const costs& table) {
  const auto [rows, cols, threads, keeps_a, keeps_b] = candidate;
  return cpu_estimator(p, table).estimate_of(rows, cols, threads, keeps_a, keeps_b).cycles;
}

void cpu_model::attach(plan_probe<cpu_model>* probe) { attach_probe<cpu_plan>(probe); }

int affordable_splits(const tile_schedule& schedule, const cpu_work& work) {
  const double m = real(round_up(schedule.m, work.row_step));
  const double n = real(round_up(schedule.n, work.col_step));
  const double unsplit = real(schedule.k) * (m * n / work.products_per_cycle +
                                             (m + n) * work.element_bytes *
                                                 (cpu_table.far_read + cpu_table.far_packed));
  const double one_more =
      cpu_table.per_tile +
      m * n * work.sum_bytes * (cpu_table.per_result_byte + cpu_table.near_from_other_core);
  // A power of two divides evenly among the usual numbers of threads.
  return static_cast<int>(std::bit_floor(
      static_cast<unsigned>(std::clamp(split_allowance * unsplit / one_more, 1.0, most_parts))));
}

void choose_cut(cpu_plan& plan, const device_info& device, const tile_schedule& schedule,
                const cpu_work& work) {
  const cpu_cut cut = forced_or_chosen<cpu_model>(
      {schedule, work, plan, device.compute_units, device.l2_cache_bytes}, cpu_table);
  plan.rows = cut.rows;
  plan.cols = cut.cols;
  plan.threads = cut.threads;
  plan.keeps_a = cut.keeps_a;
  plan.keeps_b = cut.keeps_b;
}

}  // namespace detail
TENON_END_NAMESPACE
