// Which tiles there are, and which part of K each must sum.
#pragma once

#include <type_traits>
#include <utility>

#include "tenon/core/utility.hpp"

TENON_BEGIN_NAMESPACE

struct problem_shape {
  index_t m, n, k;
};

/// A block of one problem's result. `rows` and `cols` stop at the problem's edge.
struct block_tile {
  index_t problem;
  index_t row, col;
  int rows, cols;
};

/// Products of an m×k A and a k×n B. Derive from it and redefine `shape` or `needs` for more.
struct tile_schedule {
  /// A template, so that braces accept sizes of any integer type.
  template <class M, class N, class K, class Problems = int>
  TENON_DEVICE constexpr tile_schedule(M rows, N cols, K depth, Problems problem_count = 1)
      : m(static_cast<index_t>(rows)),
        n(static_cast<index_t>(cols)),
        k(static_cast<index_t>(depth)),
        problems(static_cast<index_t>(problem_count)) {}

  index_t m, n, k;
  index_t problems;
  /// Into how many parts to cut K, at most. The parts are added in order, before the epilogue. 0
  /// leaves it to the pipeline, which decides from the sizes and the device, never the threads.
  int splits = 0;
  /// If `shape` is redefined: what it gives for each problem, in host memory. A GPU then spends no
  /// time on tiles that do not exist, and shares out the others evenly.
  const problem_shape* shapes_on_host = nullptr;

  /// The sizes of one problem of a group: at most m, n and k, and possibly 0.
  TENON_INLINE problem_shape shape(index_t /*problem*/) const { return {m, n, k}; }

  /// False if the operands' product over this range of K is zero throughout the tile. A pipeline
  /// may then skip the range, or not.
  TENON_INLINE bool needs(const block_tile& /*tile*/, index_t /*k_begin*/,
                          index_t /*k_end*/) const {
    return true;
  }
};

namespace detail {

/// Whether all problems have the schedule's full size.
template <class Schedule>
inline constexpr bool is_uniform =
    std::is_same_v<decltype(&Schedule::shape), decltype(&tile_schedule::shape)>;

template <class Schedule>
inline constexpr bool has_gaps =
    !std::is_same_v<decltype(&Schedule::needs), decltype(&tile_schedule::needs)>;

inline index_t tiles_in(const problem_shape& shape, int rows, int cols) {
  return ceil_div(shape.m, rows) * ceil_div(shape.n, cols);
}

inline index_t tiles_in(const tile_schedule& schedule, int rows, int cols) {
  if (schedule.shapes_on_host == nullptr)
    return schedule.problems * tiles_in(schedule.shape(0), rows, cols);
  index_t count = 0;
  for (index_t i = 0; i < schedule.problems; ++i)
    count += tiles_in(schedule.shapes_on_host[i], rows, cols);
  return count;
}

/// One work-group's job: a tile, and one part of K.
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
        tile_count(whole.problems * down * across) {}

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
    index_t problem = 0;
    index_t in_problem = number;
    index_t high = down;
    index_t wide = across;
    if (!is_uniform<Schedule> && first_tiles != nullptr) {
      problem = problem_with(number);
      in_problem -= first_tiles[problem];
      high = ceil_div(schedule.shape(problem).m, tile_rows);
      wide = ceil_div(schedule.shape(problem).n, tile_cols);
    } else if (schedule.problems != 1) {
      problem = number;
      in_problem = divmod(problem, down * across);
    }
    index_t j = divmod(in_problem, band * wide);
    const index_t first = in_problem * band;
    const index_t i = first + divmod(j, min<index_t>(band, high - first));
    tile_job found = job(problem, i, j, part);
    found.tile_number = number;
    return found;
  }

 private:
  /// The last problem that starts at or before a tile.
  TENON_INLINE index_t problem_with(index_t tile) const {
    index_t found = 0;
    for (index_t left = schedule.problems; left > 1; left -= left / 2) {
      if (first_tiles[found + left / 2] <= tile) found += left / 2;
    }
    return found;
  }
};

/// Walks a job's stages along K, past the gaps that its schedule allows.
template <class Schedule>
class stage_cursor {
 public:
  TENON_INLINE stage_cursor(const Schedule& schedule, const tile_job& job, int depth)
      : schedule_(schedule), tile_(job.tile), k_(job.k_begin), end_(job.k_end), depth_(depth) {
    skip_gaps();
  }

  TENON_INLINE bool done() const { return k_ >= end_; }
  TENON_INLINE bool is_last() const { return k_ + depth_ >= end_; }
  TENON_INLINE index_t k() const { return k_; }
  /// The last stage may be shallower than the others.
  TENON_INLINE int depth() const { return static_cast<int>(min<index_t>(depth_, end_ - k_)); }

  TENON_INLINE void advance() {
    k_ += depth_;
    skip_gaps();
  }

 private:
  TENON_INLINE void skip_gaps() {
    while (!done() && !schedule_.needs(tile_, k_, k_ + depth())) k_ += depth_;
  }

  const Schedule& schedule_;
  block_tile tile_;
  index_t k_, end_;
  int depth_;
};

/// Gives a pipeline's `Stages`, which has done(), current() and advance(), a range-based for.
template <class Stages>
class stage_range {
 public:
  struct sentinel {};
  struct iterator {
    Stages& stages;
    TENON_INLINE auto operator*() const { return stages.current(); }
    TENON_INLINE void operator++() const { stages.advance(); }
    TENON_INLINE bool operator!=(sentinel /*end*/) const { return !stages.done(); }
  };

  TENON_INLINE iterator begin() { return {static_cast<Stages&>(*this)}; }
  TENON_INLINE static sentinel end() { return {}; }
};

/// What a stage offers to block_mad.
template <class A, class B>
struct stage {
  A a;
  B b;
};

}  // namespace detail
TENON_END_NAMESPACE
