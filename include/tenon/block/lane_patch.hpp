// The sixteen results that one work-item finishes at a time.
#pragma once

#include <type_traits>

#include "tenon/backend/generic/plain_memory.hpp"
#include "tenon/backend/generic/transfer.hpp"
#include "tenon/block/general_matrix.hpp"

namespace tenon::detail {

/// Where a patch lies. Its first `rows` by `cols` exist, and there is at least one of each.
struct patch_place {
  index_t row, col;
  int rows, cols;
  int col_step;
};

/// Four rows, RowStep apart, by four columns. Each call works on them all, so that an epilogue can
/// choose between calls at run time for the cost of one branch. A CPU's row_patch has the same
/// ones.
template <class Value, int RowStep>
struct lane_patch {
  static constexpr int side = 4;

  patch_place place;
  Value values[side][side];

  /// Calls f(value&), also on what lies beyond the edge.
  template <class F>
  TENON_INLINE void apply(F f) {
    each([&](int i, int j) TENON_INLINE_LAMBDA { f(values[i][j]); });
  }

  template <class To>
  TENON_INLINE lane_patch<To, RowStep> converted() const {
    lane_patch<To, RowStep> result{place, {}};
    each([&](int i, int j)
             TENON_INLINE_LAMBDA { result.values[i][j] = convert<To>(values[i][j]); });
    return result;
  }

  /// The results of f(value, row, col), which is called only for what exists.
  template <class F>
  TENON_INLINE auto mapped(F& f) const {
    lane_patch<decltype(f(values[0][0], place.row, place.col)), RowStep> result{place, {}};
    const auto visit = [&](int i, int j, int col_step) TENON_INLINE_LAMBDA {
      result.values[i][j] = f(values[i][j], place.row + i * RowStep, place.col + j * col_step);
    };
    // Without the checks, the loads that f makes can all be in flight at once.
    if (is_whole() && place.col_step == 1) {
      each([&](int i, int j) TENON_INLINE_LAMBDA { visit(i, j, 1); });
    } else {
      each([&](int i, int j) TENON_INLINE_LAMBDA {
        if (exists(i, j)) visit(i, j, place.col_step);
      });
    }
    return result;
  }

  /// Calls f(value&, the source's element in its place).
  template <class T, class F>
  TENON_INLINE void combine(const general_view<const T>& source, F f) {
    const T* lines[side];
    aligned_array<T, side> found[side] = {};
    if (find_fours(lines, source)) {
      TENON_UNROLL_ON_GPU
      for (int i = 0; i < side; ++i) found[i] = read_aligned<aligned_array<T, side>>(lines[i]);
    } else {
      const index_t step = source.step() * place.col_step;
      each([&](int i, int j) TENON_INLINE_LAMBDA {
        if (lines[i] != nullptr && j < place.cols) found[i].values[j] = lines[i][j * step];
      });
    }
    each([&](int i, int j) TENON_INLINE_LAMBDA { f(values[i][j], found[i].values[j]); });
  }

  /// Stores f(value), converted.
  template <class Destination, class F>
  TENON_INLINE void store(const Destination& to, F f) const {
    using T = typename Destination::value_type;
    aligned_array<T, side> results[side];
    each([&](int i, int j) TENON_INLINE_LAMBDA {
      if (j % 2 == 0) convert_two(results[i].values + j, f(values[i][j]), f(values[i][j + 1]));
    });
    T* lines[side];
    if (find_fours(lines, to)) {
      TENON_UNROLL_ON_GPU
      for (int i = 0; i < side; ++i) write_aligned(lines[i], results[i]);
      return;
    }
    const index_t step = step_of(to) * place.col_step;
    each([&](int i, int j) TENON_INLINE_LAMBDA {
      if constexpr (has_runs<Destination>) {
        if (!exists(i, j)) return;
        if (T* const out = to.address(place.row + i * RowStep, place.col + j * place.col_step))
          *out = results[i].values[j];
      } else if (lines[i] != nullptr && j < place.cols) {
        lines[i][j * step] = results[i].values[j];
      }
    });
  }

 private:
  template <class F>
  TENON_INLINE static void each(F f) {
    TENON_UNROLL_ON_GPU
    for (int i = 0; i < side; ++i) {
      TENON_UNROLL_ON_GPU
      for (int j = 0; j < side; ++j) f(i, j);
    }
  }

  TENON_INLINE bool is_whole() const { return place.rows >= side && place.cols >= side; }
  TENON_INLINE bool exists(int i, int j) const { return i < place.rows && j < place.cols; }

  /// Finds where each row starts, or null. Returns whether one access reaches each.
  template <class T, class Matrix>
  TENON_INLINE bool find_fours(T* (&lines)[side], const Matrix& matrix) const {
    constexpr int alignment = alignof(aligned_array<std::remove_const_t<T>, side>);
    bool wide = is_whole() && place.col_step == 1 && step_of(matrix) == 1 &&
                run_from(matrix, place.col, side) == side;
    if constexpr (may_be_strided<Matrix>) {
      if (is_strided(matrix) && place.rows >= side) {
        const auto view = strided_form(matrix);
        TENON_UNROLL_ON_GPU
        for (int i = 0; i < side; ++i)
          lines[i] = &view(place.row, place.col) + i * RowStep * view.row_stride;
        return wide && lines_aligned(lines[0], RowStep * view.row_stride, alignment);
      }
    }
    TENON_UNROLL_ON_GPU
    for (int i = 0; i < side; ++i) {
      // Rows beyond the edge ask for the last one's address, so that the lookups need no branch.
      T* const line = matrix.address(place.row + min(i, place.rows - 1) * RowStep, place.col);
      lines[i] = i < place.rows ? line : nullptr;
      wide &= line != nullptr && is_aligned(line, alignment);
    }
    return wide;
  }
};

}  // namespace tenon::detail
