// A schedule cut into jobs, and a job into steps.
#pragma once

#include <utility>

#include "tenon/block/inputs.hpp"
#include "tenon/block/schedule.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// One work-group's job: a tile, and one part of a split K.
struct tile_job {
  block_tile tile;
  index_t tile_number;
  int part;
  index_t k_begin, k_end;

  TENON_INLINE bool empty() const { return tile.rows == 0 || tile.cols == 0; }
};

/// A schedule cut to a pipeline's tile size.
template <class Schedule>
struct tiling {
  Schedule schedule;
  int tile_rows, tile_cols, depth;
  int splits;
  index_t down, across;
  index_t tile_count;
  /// Null, or the number of each problem's first tile when only those that exist are numbered.
  const index_t* first_tiles = nullptr;

  TENON_HOST_INLINE tiling(const Schedule& whole, int rows, int cols, int stage_depth, int parts)
      : schedule(whole),
        tile_rows(rows),
        tile_cols(cols),
        depth(stage_depth),
        splits(
            static_cast<int>(max<index_t>(1, min<index_t>(parts, ceil_div(whole.k, stage_depth))))),
        down(ceil_div(whole.m, rows)),
        across(ceil_div(whole.n, cols)),
        tile_count(whole.problems * down * across) {
    if constexpr (may_have_ranges<Schedule>) {
      if (!whole.cuts_rows()) return;
      down = whole.m / rows + whole.problems;
      tile_count = down * across;
    }
  }

  /// Table is a scratch_table.
  template <class Table>
  void leave_out_empty_tiles(Table& table) {
    const problem_shape* const shapes = schedule.shapes_on_host;
    if (is_uniform<Schedule> || shapes == nullptr) return;
    index_t before = 0;
    first_tiles = table.make(schedule.problems, [&](index_t problem) {
      return std::exchange(before, before + tiles_in(shapes[problem], tile_rows, tile_cols));
    });
    tile_count = tiles_in(schedule, tile_rows, tile_cols);
  }

  TENON_INLINE index_t job_count() const { return tile_count * splits; }

  TENON_INLINE tile_job job(index_t problem, index_t i, index_t j, int part) const {
    const problem_shape shape = schedule.shape(problem);
    const auto extent = [](index_t left, int most) {
      return static_cast<int>(max<index_t>(0, min<index_t>(left, most)));
    };
    const index_t row = i * tile_rows;
    const index_t col = j * tile_cols;
    tile_job job{
        {problem, row, col, extent(shape.m - row, tile_rows), extent(shape.n - col, tile_cols)},
        (problem * down + i) * across + j,
        part,
        0,
        shape.k};
    if (splits > 1) {
      const index_t steps = ceil_div(shape.k, depth);
      job.k_begin = steps * part / splits * depth;
      job.k_end = min(shape.k, steps * (part + 1) / splits * depth);
    }
    return job;
  }

  /// Job number `number`, in an order that goes down bands of `band` tiles, column after column, so
  /// that the jobs in flight share operands in cache.
  TENON_INLINE tile_job job(index_t number, int band) const {
    const auto part = static_cast<int>(divmod(number, splits));
    if (has_gaps<Schedule> && across == 1 && first_tiles == nullptr)
      return job_from_the_bottom(number, part);
    index_t problem = 0;
    index_t in_problem = number;
    index_t high = down;
    index_t wide = across;
    if (!is_uniform<Schedule> && first_tiles != nullptr) {
      problem = problem_with(number);
      in_problem -= first_tiles[problem];
      high = ceil_div(schedule.shape(problem).m, tile_rows);
      wide = ceil_div(schedule.shape(problem).n, tile_cols);
    } else if (schedule.problems != 1 && !cuts_rows()) {
      problem = number;
      in_problem = divmod(problem, down * across);
    }
    index_t i = 0;
    index_t j = in_problem;
    if (high != 1) {
      j = divmod(in_problem, band * wide);
      const index_t first = in_problem * band;
      i = first + divmod(j, min<index_t>(band, high - first));
    }
    tile_job found = job(problem, i, j, part);
    found.tile_number = number;
    if constexpr (may_have_ranges<Schedule>) {
      if (has_ranges(schedule)) keep_to_range(found, i);
    }
    return found;
  }

  TENON_INLINE bool cuts_rows() const {
    if constexpr (may_have_ranges<Schedule>) {
      return schedule.cuts_rows();
    } else {
      return false;
    }
  }

 private:
  /// With ranges of rows, problem p's tiles start at number starts[p] / tile_rows + p down the
  /// column. That needs no table of its own, and leaves at most one empty tile for each problem.
  TENON_INLINE void keep_to_range(tile_job& job, index_t i) const {
    const index_t* const starts = schedule.starts;
    block_tile& tile = job.tile;
    if (schedule.cuts_rows()) {
      index_t p = 0;
      for (index_t left = schedule.problems; left > 1; left -= left / 2) {
        if (starts[p + left / 2] < (i - (p + left / 2) + 1) * tile_rows) p += left / 2;
      }
      tile.problem = p;
      tile.row = (i - p) * tile_rows + starts[p] % tile_rows;
      tile.rows =
          static_cast<int>(max<index_t>(0, min<index_t>(tile_rows, starts[p + 1] - tile.row)));
    } else if (starts != nullptr) {
      job.k_begin = starts[tile.problem];
      job.k_end = starts[tile.problem + 1];
    }
    if (schedule.gate != nullptr && *schedule.gate == 0) tile.rows = 0;
  }

  /// Under a causal mask the lowest tiles have the most steps, so they start first. Problems go in
  /// sections, whose inputs fit L2.
  TENON_INLINE tile_job job_from_the_bottom(index_t number, int part) const {
    const index_t together = max<index_t>(1, 256 / down);
    index_t section = number;
    index_t i = divmod(section, together * down);
    const index_t first = section * together;
    const index_t problem = first + divmod(i, min(together, schedule.problems - first));
    return job(problem, down - 1 - i, 0, part);
  }

  /// The last problem that starts at or before a tile.
  TENON_INLINE index_t problem_with(index_t tile) const {
    index_t found = 0;
    for (index_t left = schedule.problems; left > 1; left -= left / 2) {
      if (first_tiles[found + left / 2] <= tile) found += left / 2;
    }
    return found;
  }
};

/// Walks a job's steps along K, past the gaps that its schedule allows.
template <class Schedule>
class step_cursor {
 public:
  TENON_INLINE step_cursor(const Schedule& schedule, const tile_job& job, int depth)
      : schedule_(schedule), tile_(job.tile), k_(job.k_begin), end_(job.k_end), depth_(depth) {
    skip_gaps();
  }

  TENON_INLINE bool done() const { return k_ >= end_; }
  TENON_INLINE bool is_last() const { return k_ + depth_ >= end_; }
  TENON_INLINE index_t k() const { return k_; }
  TENON_INLINE index_t end() const { return end_; }
  /// The last step may be shallower than the others.
  TENON_INLINE int depth() const { return static_cast<int>(min<index_t>(depth_, end_ - k_)); }

  TENON_INLINE block_step step() const { return {k_, depth()}; }

  TENON_INLINE void advance() {
    k_ += depth_;
    skip_gaps();
  }

  /// For a schedule without gaps.
  TENON_INLINE void skip(index_t steps) { k_ += steps * depth_; }

 private:
  TENON_INLINE void skip_gaps() {
    while (!done() && !schedule_.needs(tile_, k_, k_ + depth())) k_ += depth_;
  }

  const Schedule& schedule_;
  block_tile tile_;
  index_t k_, end_;
  int depth_;
};

/// What a tile and a step cover of one axis.
struct span {
  index_t first;
  int count;
};

template <int Axis>
TENON_INLINE span span_of([[maybe_unused]] const block_tile& tile,
                          [[maybe_unused]] const block_step& step) {
  if constexpr (Axis == axis::m) {
    return {tile.row, tile.rows};
  } else if constexpr (Axis == axis::n) {
    return {tile.col, tile.cols};
  } else if constexpr (Axis == axis::k) {
    return {step.k, step.depth};
  } else if constexpr (ends_at_n(Axis)) {
    return {0, tile.cols};
  } else {
    return {0, Axis};
  }
}

/// The place of an accumulator whose columns follow Axis.
template <int Axis>
TENON_INLINE block_tile place_of_accumulator(const block_tile& tile, const block_step& step) {
  const span cols = span_of<Axis>(tile, step);
  return {tile.problem, tile.row, cols.first, tile.rows, cols.count};
}

/// A tile's columns. If no input has axis::n, one tile covers them all.
template <class Layout>
TENON_HOST_INLINE int cols_of_tile(const tile_schedule& schedule, int chosen) {
  return Layout::has_n ? chosen : static_cast<int>(min<index_t>(schedule.n, 1 << 30));
}

}  // namespace detail
TENON_END_NAMESPACE
