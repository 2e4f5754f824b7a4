// Sparse convolution as an implicit GEMM: its sources and schedules. K is the taps, one after
// another, each a run of the input's channels.
#pragma once

#include <algorithm>
#include <cstdint>

#include "tenon/block/schedule.hpp"
#include "tenon/block/sources.hpp"
#include "tenon/conv/tap_lists.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// Each of the tap_tiles is a problem, whose K is only the taps that it uses. Those with most taps
/// are sorted last, and should start first.
struct tile_numbers {
  tap_tiles tiles;

  TENON_INLINE index_t of(index_t problem) const { return tiles.count - 1 - problem; }
  /// How many taps, and then which.
  TENON_INLINE const std::int32_t* used(index_t problem) const {
    return tiles.used + of(problem) * (1 + tiles.taps);
  }
};

struct tap_schedule : tile_schedule {
  tile_numbers numbers;
  int run;

  TENON_INLINE problem_shape shape(index_t problem) const {
    return {m, n, index_t{numbers.used(problem)[0]} * run};
  }
};

/// The A of a tap_schedule.
template <class T>
struct tiled_features {
  using value_type = T;
  matrix_view<const T> matrix;
  tile_numbers numbers;
  int run;

  TENON_INLINE int run_length() const { return run; }
  TENON_INLINE const std::int32_t* row_indices(int slot) const {
    return numbers.tiles.sources + slot * tap_tiles::height;
  }
  TENON_INLINE T operator()(index_t row, index_t k) const {
    const index_t source = row_indices(static_cast<int>(k / run))[row];
    return source >= 0 && k % run < matrix.cols ? matrix(source, k % run) : T{};
  }
  TENON_INLINE tiled_features of_problem(index_t problem) const {
    tiled_features one = *this;
    one.numbers.tiles.sources += numbers.of(problem) * numbers.tiles.taps * tap_tiles::height;
    return one;
  }
};

/// Where a tap_schedule's results go.
template <class T>
struct tiled_results {
  using value_type = T;
  matrix_view<T> matrix;
  tile_numbers numbers;

  TENON_INLINE indexed_rows<T> of_problem(index_t problem) const {
    // The stride is 1 already, but now the compiler knows.
    return {{matrix.data, matrix.rows, matrix.cols, matrix.row_stride, 1},
            numbers.tiles.rows + numbers.of(problem) * tap_tiles::height};
  }
};

/// The A of one product over all rows and taps, for a CPU.
template <class T>
struct paired_features {
  using value_type = T;
  matrix_view<const T> matrix;
  tap_pairs pairs;
  int run;

  int run_length() const { return run; }
  row_list present_rows(int tap, index_t first, int count) const {
    const index_t begin = first_pair(tap, first);
    return {pairs.rows + begin, pairs.sources + begin,
            static_cast<int>(first_pair(tap, first + count) - begin)};
  }
  T operator()(index_t row, index_t k) const {
    const row_list found = present_rows(static_cast<int>(k / run), row, 1);
    return found.count != 0 && k % run < matrix.cols ? matrix(found.sources[0], k % run) : T{};
  }

 private:
  /// Of a tap, at or after a row.
  index_t first_pair(int tap, index_t row) const {
    const std::int32_t* const from = pairs.rows + pairs.start(tap, row / pairs.run);
    if (row % pairs.run == 0) return from - pairs.rows;
    return std::lower_bound(from, pairs.rows + pairs.start(tap, row / pairs.run + 1), row) -
           pairs.rows;
  }
};

/// The transpose of B: a layer of outputs by inputs for each tap.
template <class T, bool ByTiles>
struct tap_weights {
  using value_type = T;
  batched_view<const T> layers;
  int layer_count;
  int run;
  /// Whether the last layer is the first tap's. TMA takes no negative stride.
  bool is_reversed;
  tile_numbers numbers = {};
  const std::int32_t* used = nullptr;

  TENON_INLINE int run_length() const { return run; }
  TENON_INLINE int layer_of(int slot) const {
    const int tap = ByTiles ? used[1 + slot] : slot;
    return is_reversed ? layer_count - 1 - tap : tap;
  }
  TENON_INLINE T operator()(index_t row, index_t k) const {
    if (k % run >= layers.first.cols) return T{};
    return layers.of_problem(layer_of(static_cast<int>(k / run))).first(row, k % run);
  }
  TENON_INLINE tap_weights of_problem([[maybe_unused]] index_t problem) const {
    tap_weights one = *this;
    if constexpr (ByTiles) one.used = numbers.used(problem);
    return one;
  }
};

/// For the weights' gradient, each segment of pairs is a problem, with a k for each pair.
struct segment_schedule : tile_schedule {
  pair_segments segments;

  TENON_INLINE problem_shape shape(index_t problem) const {
    const pair_segments::range own = segments[problem];
    return {m, n, max<index_t>(0, own.end - own.begin)};
  }
};

/// The rows that one side of each pair names.
template <class T>
struct segment_rows {
  using value_type = T;
  matrix_view<const T> matrix;
  const std::int32_t* rows;
  pair_segments segments;

  TENON_INLINE indexed_rows<const T> of_problem(index_t problem) const {
    // The stride is 1 already, but now the compiler knows.
    return {{matrix.data, matrix.rows, matrix.cols, matrix.row_stride, 1},
            rows + segments[problem].begin};
  }
};

}  // namespace detail
TENON_END_NAMESPACE
