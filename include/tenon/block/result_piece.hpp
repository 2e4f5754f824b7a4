// Sums on their way out. Passing through local memory turns an instruction's scattered lanes into
// rows, so that an epilogue's loads and stores are wide and coalesced.
#pragma once

#include "tenon/block/lane_patch.hpp"
#include "tenon/block/schedule.hpp"

namespace tenon::detail {

/// A sub-group's own block of local memory.
template <class Sum>
struct result_piece {
  static constexpr int rows = 16;
  static constexpr int cols = 64;
  static constexpr int bytes = rows * cols * int{sizeof(Sum)};

  Sum* data;

  template <class Fragment>
  TENON_INLINE void fill(int lane, const Fragment& sums) const {
    constexpr int run = Fragment::row_map::run == 1 && Fragment::col_map::run > 1 ? 2 : 1;
    Fragment::for_each(lane, [&](int i, int j, int row, int col) TENON_INLINE_LAMBDA {
      if (j % run != 0) return;
      aligned_array<Sum, run> some;
      for (int e = 0; e < run; ++e) some.values[e] = sums.get(i, j + e);
      write_aligned(at(row, col), some);
    });
  }

  /// Calls f(patch) on this work-item's patches of what lies in `place`. Their columns are adjacent
  /// if `in_fours`; otherwise those of neighbouring work-items are, for narrow accesses.
  template <class Item, class F>
  TENON_INLINE void for_each_patch(const Item& item, const block_tile& place, bool in_fours,
                                   F& f) const {
    constexpr int across = min(cols / 4, int{Item::lanes});
    constexpr int down = Item::lanes / across;
    const int col_step = in_fours ? 1 : across;
    for (int sweep = 0; sweep < cols; sweep += across * 4) {
      const int col = sweep + item.lane() % across * (in_fours ? 4 : 1);
      const int width = in_fours ? place.cols - col : ceil_div(place.cols - col, across);
      TENON_NO_UNROLL
      for (int step = 0; step < rows; step += 4 * down) {
        const int row = step + item.lane() / across;
        if (row >= place.rows || col >= place.cols) break;
        lane_patch<Sum, down> patch{
            {place.row + row, place.col + col, ceil_div(place.rows - row, down), width, col_step},
            {}};
        read(patch, row, col, in_fours);
        f(patch);
      }
    }
  }

 private:
  /// Columns are swizzled in eights, so that neighbouring rows fall into different banks.
  TENON_INLINE Sum* at(int row, int col) const {
    return data + (row * cols + (col ^ (row & 3) * 8));
  }

  template <int Down>
  TENON_INLINE void read(lane_patch<Sum, Down>& patch, int row, int col, bool in_fours) const {
    if (in_fours) {
      TENON_UNROLL_ON_GPU
      for (int i = 0; i < 4; ++i) {
        const auto four = read_aligned<aligned_array<Sum, 4>>(at(row + i * Down, col));
        TENON_UNROLL_ON_GPU
        for (int j = 0; j < 4; ++j) patch.values[i][j] = four.values[j];
      }
    } else {
      TENON_UNROLL_ON_GPU
      for (int i = 0; i < 16; ++i)
        patch.values[i / 4][i % 4] = *at(row + i / 4 * Down, col + i % 4 * patch.place.col_step);
    }
  }
};

/// Whether a destination's rows may well take four results in one access.
template <class Destination>
TENON_INLINE bool takes_fours(const Destination& to) {
  if constexpr (is_dense<Destination>) {
    using four = aligned_array<typename Destination::value_type, 4>;
    if (!lines_aligned(to.first.data, to.first.row_stride, alignof(four))) return false;
  }
  return step_of(to) == 1;
}

}  // namespace tenon::detail
