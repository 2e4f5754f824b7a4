// The tile and the split of K for a B of codes on Hopper.
#include <limits>

#include "tenon/pipeline/decoding/plan.hpp"
#include "tuning/cost_model.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
namespace {

/// In cycles, fitted on an H100.
double time_of(const decoding_plan& plan, const tile_schedule& schedule, const code_matrix& b,
               bool in_parts, const cluster_counts& at_once) {
  const index_t tiles = tiles_in(schedule, plan.rows, decoding_cols);
  const double products = 8.0 * plan.rows * (in_parts ? 3 : 1);
  double step = b.terms * max(products + 190, 150.0 * b.bits + products / 3);
  index_t waves = ceil_div(tiles, at_once[plan.splits]);
  if (plan.rows == 32 && !in_parts && (waves > 1 || plan.splits > 2)) {
    // Two of these fit a multiprocessor, where they take turns. The GPU also doubles up the
    // work-groups of clusters above two, even while other multiprocessors are idle.
    waves = ceil_div(waves, 2);
    step *= 2;
  }
  const double adding = plan.splits == 1 ? 0 : 0.4 * plan.rows * plan.rows + 700.0 * plan.splits;
  const index_t steps = ceil_div(ceil_div(schedule.k, decoding_depth), plan.splits);
  return real(waves) * (real(steps) * step + 3000 + adding);
}

}  // namespace

decoding_plan plan_decoding(const tile_schedule& schedule, const code_matrix& b, bool in_parts,
                            const cluster_counts& at_once) {
  const int most =
      min(most_decoding_splits, schedule.splits == 0 ? most_decoding_splits : schedule.splits);
  decoding_plan best{32, 1};
  double least = std::numeric_limits<double>::infinity();
  for (const int rows : {32, 64, 128}) {
    if ((rows > 32 && schedule.m <= rows / 2) || (rows == 128 && in_parts)) break;
    for (int splits = schedule.splits == 0 ? 1 : most; splits <= most; ++splits) {
      if (at_once[splits] == 0) continue;
      const double time = time_of({rows, splits}, schedule, b, in_parts, at_once);
      if (time < least) least = time, best = {rows, splits};
    }
  }
  return best;
}

}  // namespace detail
TENON_END_NAMESPACE
