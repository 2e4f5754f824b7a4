// What a CPU's caches and the operands' forms decide: the step's depth, the largest tile, and the
// packing.
#include <algorithm>
#include <cstdlib>

#include "tenon/core/message.hpp"
#include "tenon/pipeline/cpu/decoding.hpp"
#include "tuning/cost_model.hpp"
#include "tuning/cpu_cost.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
namespace {

// With a thread's own buffers, of up to 7 MiB, these keep a product under 32 MiB a thread.
constexpr index_t kept_bytes_per_thread = index_t{19} << 20;
constexpr index_t split_bytes = index_t{2} << 20;
/// A tile of this height repays the fetching of its slab of B.
constexpr index_t tall_rows = 256;

/// The size of equal pieces, none above `most`, that cover `extent`; a multiple of `step`.
int even_piece(index_t extent, index_t most, int step) {
  const index_t steps = std::max<index_t>(1, ceil_div(extent, step));
  const index_t pieces = ceil_div(steps, std::max<index_t>(1, most / step));
  return static_cast<int>(ceil_div(steps, pieces)) * step;
}

/// AMX is too quick to hide any loads behind its products.
bool is_matrix_unit(const cpu_work& work) { return work.row_step > 1; }

/// A has so few rows that reading B is most of the work, and packing it would double that.
bool is_thin(const tile_schedule& schedule, const cpu_work& work) {
  return schedule.m <= index_t{4} * work.rows;
}

bool exceeds_l2(const device_info& device, index_t elements, const cpu_work& work) {
  return elements > static_cast<index_t>(device.l2_cache_bytes) / work.element_bytes;
}

/// B does not fit L2, and A has too few rows to hide its latency without prefetches.
bool waits_for_b(const device_info& device, const tile_schedule& schedule, const cpu_work& work) {
  const int most_rows = is_matrix_unit(work)       ? work.rows
                        : work.b_stride_bytes != 0 ? 160
                                                   : 4 * work.rows;
  return schedule.m <= most_rows && exceeds_l2(device, schedule.k * schedule.n, work);
}

/// B comes from memory, and is row-major with long rows.
bool streams_rows(const device_info& device, const tile_schedule& schedule, const cpu_work& work) {
  return waits_for_b(device, schedule, work) && schedule.n >= 256 && !work.b_k_major;
}

/// One strip of A meets each element of B just once, where it is.
bool is_one_pass(const device_info& device, const tile_schedule& schedule, const cpu_work& work) {
  return schedule.m <= work.rows && work.b_readable && streams_rows(device, schedule, work);
}

bool is_along_k(const tile_schedule& schedule, const cpu_work& work) {
  return work.b_readable_along_k && suits_gemv(schedule.m, schedule.k * work.element_bytes);
}

/// An A that lies by columns is not worth transposing for a few panels, unless its columns are far
/// away or fall into a few sets of L1.
bool reads_a_by_columns(const device_info& device, const tile_schedule& schedule,
                        const cpu_work& work) {
  return work.a_col_stride_bytes % 512 != 0 && schedule.n <= index_t{2} * work.cols &&
         (schedule.m <= 64 || !exceeds_l2(device, schedule.m * schedule.k, work));
}

/// A strip of A stays in L1 while a slab of B, which fills up to half of L2, passes by.
int choose_depth(const device_info& device, const tile_schedule& schedule, const cpu_work& work) {
  if (is_along_k(schedule, work)) return even_piece(schedule.k, 4096 / work.element_bytes, 64);
  // Each row of B is a stream, and the hardware prefetcher follows only a few.
  if (is_one_pass(device, schedule, work)) return 8;
  if (is_thin(schedule, work) && streams_rows(device, schedule, work))
    return round_up(16, work.depth_step);
  // Gathered lines are read once or twice, so they should still be near when they are.
  if (work.gathers)
    return even_piece(schedule.k, 128 * work.sum_bytes / work.element_bytes, work.depth_step);
  // Leaving room for the next slab, which is fetched meanwhile.
  const int words = !streams_rows(device, schedule, work) ? 256 : schedule.m <= 96 ? 64 : 128;
  // AMX idles while its sums are stored and loaded between steps, so its steps are deeper.
  return even_piece(schedule.k,
                    (is_matrix_unit(work) ? 2 : 1) * words * work.sum_bytes / work.element_bytes,
                    work.depth_step);
}

/// A result too small to share among threads has its K cut instead.
int choose_splits(const tile_schedule& schedule, const cpu_work& work, int depth) {
  const index_t result_bytes = schedule.problems * round_up(schedule.m, work.rows) *
                               round_up(schedule.n, work.cols) * work.sum_bytes;
  const index_t steps = ceil_div(schedule.k, depth);
  const index_t wanted = schedule.splits != 0               ? schedule.splits
                         : result_bytes <= split_bytes / 16 ? affordable_splits(schedule, work)
                                                            : 1;
  return static_cast<int>(
      std::max<index_t>(1, std::min({wanted, steps, split_bytes / result_bytes})));
}

index_t budget_of(int threads) { return kept_bytes_per_thread * std::min(threads, 16); }

/// What keeping a row of A or column of B takes, with its padding and a flag for each slab.
index_t kept_line_bytes(const cpu_plan& plan, const tile_schedule& schedule, const cpu_work& work) {
  return std::max<index_t>(1, ceil_div(schedule.k, plan.depth)) *
         (index_t{plan.depth} * work.element_bytes + 128);
}

void choose_largest_tile(cpu_plan& plan, const device_info& device, const tile_schedule& schedule,
                         const cpu_work& work) {
  const auto l2 = static_cast<index_t>(device.l2_cache_bytes);
  const bool streams = streams_rows(device, schedule, work);
  // A wider slab would leave room for too few rows of sums.
  const index_t slab_cols = std::min<index_t>(l2 / 2, 512 << 10) / (streams ? 2 : 1) /
                            (index_t{plan.depth} * work.element_bytes);
  const index_t most_cols = is_one_pass(device, schedule, work)
                                ? largest_cpu_tile.cols
                                : std::min<index_t>(slab_cols, longest_packed_line);
  plan.cols = even_piece(schedule.n, most_cols, work.cols);
  // Tall tiles repay the fetching of B, but with a short K the sums matter more, and must stay in
  // L2.
  const index_t cached_rows = l2 / 8 / (index_t{plan.cols} * work.sum_bytes);
  const index_t most_rows = streams ? round_up(schedule.m, work.rows)
                            : schedule.k > plan.depth
                                ? std::max({cached_rows, schedule.k / 2, tall_rows})
                                : cached_rows;
  const index_t most_sum_bytes =
      std::min<index_t>(is_matrix_unit(work) ? l2 / 2 : 2 << 20, 2 << 20);
  const index_t affordable_rows =
      most_sum_bytes / (index_t{std::max(plan.cols, 128)} * work.sum_bytes);
  index_t rows = std::min({most_rows, affordable_rows, index_t{longest_packed_line}});
  // A strip of A that is too large to keep would be packed again for each tile across.
  const index_t keepable_rows =
      budget_of(device.compute_units) / kept_line_bytes(plan, schedule, work);
  if (schedule.n > plan.cols && keepable_rows >= plan.cols) rows = std::min(rows, keepable_rows);
  plan.rows = even_piece(schedule.m, rows, work.rows);
}

/// Keeps as many slabs as the budget has room for.
void choose_rounds(cpu_plan& plan, const tile_schedule& schedule, const cpu_work& work) {
  const index_t down = ceil_div(schedule.m, plan.rows);
  const index_t across = ceil_div(schedule.n, plan.cols);
  const index_t a_strip = plan.rows * kept_line_bytes(plan, schedule, work);
  const index_t b_strip = plan.cols * kept_line_bytes(plan, schedule, work);
  const index_t budget = budget_of(plan.threads);
  plan.keeps_a = plan.keeps_a && a_strip <= budget;
  plan.keeps_b =
      plan.keeps_b && b_strip <= budget / 6 && (!plan.keeps_a || a_strip <= budget * 2 / 3);
  plan.round_across =
      plan.keeps_b ? even_piece(across, budget / (plan.keeps_a ? 3 : 1) / b_strip, 1) : across;
  const index_t b_bytes = plan.keeps_b ? plan.round_across * b_strip : 0;
  plan.round_down = plan.keeps_a ? even_piece(down, (budget - b_bytes) / a_strip, 1) : down;
  const index_t problem_bytes = b_bytes + (plan.keeps_a ? plan.round_down * a_strip : 0);
  plan.round_problems = problem_bytes == 0
                            ? schedule.problems
                            : std::clamp<index_t>(budget / problem_bytes, 1, schedule.problems);
  const index_t jobs = plan.round_problems * plan.round_down * plan.round_across * plan.splits;
  plan.threads = static_cast<int>(std::min<index_t>(plan.threads, jobs));
}

void choose_packing(cpu_plan& plan, const device_info& device, const tile_schedule& schedule,
                    const cpu_work& work) {
  const index_t b_bytes = schedule.k * schedule.n * work.element_bytes;
  // AMX would stand still while A is packed.
  plan.a_in_place = (work.a_readable && (schedule.n <= 512 || is_matrix_unit(work))) ||
                    reads_a_by_columns(device, schedule, work);
  const auto l1 = static_cast<index_t>(device.l1_cache_bytes);
  // From L2, a wide panel's whole cache lines come as fast as packed ones.
  const bool b_is_small = b_bytes <= (work.reads_exactly && work.b_aligned ? 2 * l1 : l1 / 2);
  const bool streams = streams_rows(device, schedule, work);
  const bool one_pass = is_one_pass(device, schedule, work);
  // Such rows fall into a few sets of L1, and push each other out between two strips.
  const bool collides = streams && !one_pass && work.b_stride_bytes % 2048 == 0;
  const bool waits = waits_for_b(device, schedule, work);
  const bool is_one_panel =
      (waits || (work.reads_exactly && schedule.m <= 320)) &&
      std::abs(work.b_stride_bytes) <= index_t{work.cols} * work.element_bytes;
  plan.b_in_place = work.b_prepacked || (work.b_readable && !collides &&
                                         (is_thin(schedule, work) || b_is_small || is_one_panel));
  plan.streams_b =
      work.b_stride_bytes != 0 && (streams ? !one_pass : waits && schedule.m > work.rows);
  plan.streams_a = exceeds_l2(device, 4 * schedule.m * schedule.k, work);
  if (is_along_k(schedule, work)) {
    plan.b_along_k = plan.b_in_place = true;
    plan.a_in_place = work.a_readable;
    plan.streams_a = plan.streams_b = false;
  }
}

/// As many threads as have half a million products each.
int threads_for(const device_info& device, double products) {
  return static_cast<int>(std::min<double>(device.compute_units, 1 + products / (1 << 19)));
}

/// Keeps B's slabs, which take `strip_bytes` for a column of tiles, if several tiles read them.
void keep_b(cpu_plan& plan, const tile_schedule& schedule, index_t across, index_t strip_bytes) {
  const index_t fitting = budget_of(plan.threads) / std::max<index_t>(1, strip_bytes);
  plan.round_down = ceil_div(schedule.m, plan.rows);
  plan.keeps_b = plan.round_down > 1 && fitting != 0;
  plan.round_across = plan.keeps_b ? even_piece(across, fitting, 1) : across;
  // A short round reuses its memory while that is still in cache.
  const index_t enough = plan.threads == 1 ? 1 : ceil_div(32 * plan.threads, plan.round_down);
  plan.round_problems = plan.keeps_b
                            ? std::min({enough, fitting / plan.round_across, schedule.problems})
                            : schedule.problems;
  plan.threads = static_cast<int>(
      std::min<index_t>(plan.threads, plan.round_problems * plan.round_down * plan.round_across));
}

/// A group's m is only a bound, and tiles that divide a loose one divide no problem evenly.
tile_schedule with_tallest_problem(tile_schedule schedule) {
  if (schedule.shapes_on_host == nullptr) return schedule;
  schedule.m = 1;
  for (index_t i = 0; i < schedule.problems; ++i)
    schedule.m = std::max(schedule.m, schedule.shapes_on_host[i].m);
  return schedule;
}

}  // namespace

cpu_plan plan_row_wise(const device_info& device, const tile_schedule& schedule,
                       const cpu_work& work, const row_wise_work& body) {
  cpu_plan plan{};
  // Under a causal mask, half of each block on the diagonal is wasted.
  plan.depth = largest_row_wise_tile.depth / (body.has_gaps ? 2 : 1);
  plan.splits = 1;
  plan.threads = threads_for(
      device, real(schedule.problems) * real(schedule.m) * real(schedule.k) * body.streamed_per_k);
  const index_t rows_each =
      schedule.m * schedule.problems / (plan.threads == 1 ? 1 : 4 * plan.threads);
  plan.rows = even_piece(schedule.m,
                         std::clamp<index_t>(rows_each, work.rows,
                                             largest_row_wise_tile.rows / (body.has_gaps ? 2 : 1)),
                         work.rows);
  plan.cols = even_piece(body.has_n ? schedule.n : 1, largest_row_wise_tile.cols, work.cols);
  plan.most_width = fitted_width(schedule);
  plan.a_in_place = work.a_readable;
  // Narrow panels are padded, which can take several times their room.
  keep_b(plan, schedule, body.has_n ? ceil_div(schedule.n, plan.cols) : 1,
         round_up(schedule.k, plan.depth) * (body.streamed_per_k + 2 * work.cols) *
             work.element_bytes);
  return plan;
}

cpu_plan plan_row_lists(const device_info& device, const tile_schedule& schedule,
                        const cpu_work& work, index_t run_length) {
  cpu_plan plan{};
  // A step lies within one run, and is whole words.
  plan.depth = static_cast<int>(std::min<index_t>(run_length, 512));
  while (run_length % plan.depth != 0 || plan.depth * work.element_bytes % 4 != 0) --plan.depth;
  plan.splits = 1;
  plan.cols = even_piece(schedule.n, round_up(128, work.cols), work.cols);
  // Typically a third of the rows are present, and each has a fixed cost.
  plan.threads = threads_for(device, real(schedule.problems) * real(schedule.m) * real(schedule.k) /
                                         3 * real(round_up(schedule.n, work.cols)));
  // A tall tile has fewer lists that end in part of a strip. Its sums stay in L2.
  const index_t cached_rows = std::min(1024, (256 << 10) / (plan.cols * work.sum_bytes));
  plan.rows = static_cast<int>(
      round_up(std::clamp<index_t>(schedule.m / (4 * plan.threads), 1, cached_rows), 128));
  keep_b(plan, schedule, ceil_div(schedule.n, plan.cols),
         ceil_div(schedule.k, plan.depth) * plan.cols *
             (round_up(plan.depth, work.depth_step) + 1) * work.element_bytes);
  return plan;
}

cpu_plan plan_codes(const device_info& device, const tile_schedule& schedule, const code_matrix& b,
                    bool a_readable) {
  constexpr int panel = code_matrix::panel_cols;
  cpu_plan plan{};
  plan.splits = 1;
  // Decoding a weight takes as long as a few products.
  plan.threads = threads_for(
      device, real(schedule.problems) * real(schedule.m + 3) * real(schedule.n) * real(schedule.k));
  plan.rows = even_piece(schedule.m, 192, 1);
  // A's slab and the sums stay in L2 together.
  const index_t floats = std::clamp<index_t>(device.l2_cache_bytes, 1 << 18, 1 << 21) / 16;
  plan.depth =
      even_piece(schedule.k, std::min<index_t>(floats / plan.rows, 8192), deepest_code_block);
  const index_t down = schedule.problems * ceil_div(schedule.m, plan.rows);
  const index_t panels = ceil_div(schedule.n, panel);
  const index_t fewest =
      ceil_div(panels * panel, std::clamp<index_t>(2 * floats / plan.rows, 256, 2048));
  const index_t across = ceil_div(round_up(fewest * down, plan.threads), down);
  plan.cols = static_cast<int>(ceil_div(panels, across)) * panel;
  plan.round_problems = schedule.problems;
  plan.round_down = ceil_div(schedule.m, plan.rows);
  plan.round_across = ceil_div(schedule.n, plan.cols);
  plan.threads = static_cast<int>(std::min<index_t>(plan.threads, down * plan.round_across));
  // Many rows that are read again for each panel could fall into a few sets of the caches.
  plan.a_in_place = a_readable && (b.rounds_activations || plan.rows <= 16);
  const std::size_t bytes = b.rounds_activations ? plan.rows * sizeof(rounded_block) *
                                                       (plan.depth / code_matrix::depth_step)
                                                 : sizeof(float) * deepest_code_block * panel;
  plan.decoding_bytes = static_cast<int>(round_up(bytes, 64));
  return plan;
}

cpu_plan plan_for_cpu(const device_info& device, const tile_schedule& bounds,
                      const cpu_work& work) {
  const tile_schedule schedule = with_tallest_problem(bounds);
  const std::tuple circumstances(work.fields(), device.compute_units, device.l1_cache_bytes,
                                 device.l2_cache_bytes);
  return remembered(schedule, circumstances, [&] {
    cpu_plan plan{};
    plan.depth = choose_depth(device, schedule, work);
    plan.splits = choose_splits(schedule, work, plan.depth);
    choose_packing(plan, device, schedule, work);
    choose_largest_tile(plan, device, schedule, work);
    choose_cut(plan, device, schedule, work);
    choose_rounds(plan, schedule, work);
    return plan;
  });
}

}  // namespace detail
TENON_END_NAMESPACE
