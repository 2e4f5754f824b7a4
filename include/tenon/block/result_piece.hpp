// Sums on their way out. Passing through local memory turns an instruction's scattered lanes into
// rows, so that an epilogue's loads and stores are wide and coalesced.
#pragma once

#include "tenon/backend/generic/plain_memory.hpp"
#include "tenon/backend/generic/transfer.hpp"
#include "tenon/block/schedule.hpp"
#include "tenon/block/sources.hpp"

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

  /// to(row, col) = f(sum, row, col), for as much of the piece as lies in `place`.
  template <class Item, class Destination, class F>
  TENON_INLINE void write(const Item& item, const block_tile& place, const Destination& to,
                          F& f) const {
    using T = typename Destination::value_type;
    if (place.rows >= rows && place.cols >= cols && takes_fours(to, place)) {
      write_whole(item, place, to, f);
      return;
    }
    const int height = min(place.rows, int{rows});
    const int width = min(place.cols, int{cols});
    TENON_NO_UNROLL
    for (int col = item.lane(); col < width; col += Item::lanes) {
      TENON_UNROLL_BY_FOUR
      for (int row = 0; row < height; ++row) {
        const T value = convert<T>(f(*at(row, col), place.row + row, place.col + col));
        if (T* const out = to.address(place.row + row, place.col + col)) *out = value;
      }
    }
  }

 private:
  /// Columns are swizzled in eights, so that neighbouring rows fall into different banks.
  TENON_INLINE Sum* at(int row, int col) const { return data + (row * cols + (col ^ row % 4 * 8)); }

  template <class Destination>
  TENON_INLINE static bool takes_fours(const Destination& to, const block_tile& place) {
    if (step_of(to) != 1 || run_from(to, place.col, cols) != cols) return false;
    if constexpr (is_dense<Destination>) {
      using four = aligned_array<typename Destination::value_type, 4>;
      return lines_aligned(to.address(place.row, place.col), to.first.row_stride, alignof(four));
    }
    return true;
  }

  /// A work-item takes four neighbouring columns at a time. It computes a batch of those before it
  /// stores any, so that the loads that f makes overlap.
  template <class Item, class Destination, class F>
  TENON_INLINE void write_whole(const Item& item, const block_tile& place, const Destination& to,
                                F& f) const {
    using T = typename Destination::value_type;
    constexpr int across = min(cols / 4, int{Item::lanes});
    constexpr int down = Item::lanes / across;
    constexpr int batch = 4;
    const int own_row = item.lane() / across;
    const index_t first_row = place.row + own_row;
    for (int sweep = 0; sweep < cols; sweep += across * 4) {
      const int col = sweep + item.lane() % across * 4;
      TENON_UNROLL_ON_GPU
      for (int step = 0; step < rows; step += batch * down) {
        aligned_array<T, 4> results[batch];
        TENON_UNROLL_ON_GPU
        for (int i = 0; i < batch; ++i) {
          const int row = step + i * down;
          const auto sums =
              read_aligned<aligned_array<Sum, 4>>(at(own_row + row % 4, col) + row / 4 * 4 * cols);
          const auto result = [&](int e) {
            return f(sums.values[e], first_row + row, place.col + col + e);
          };
          convert_two(results[i].values, result(0), result(1));
          convert_two(results[i].values + 2, result(2), result(3));
        }
        TENON_UNROLL_ON_GPU
        for (int i = 0; i < batch; ++i) {
          const int row = step + i * down;
          if constexpr (is_dense<Destination>) {
            write_aligned(to.address(first_row, place.col) + col + row * to.first.row_stride,
                          results[i]);
          } else {
            write_four(to.address(first_row + row, place.col + col), results[i]);
          }
        }
      }
    }
  }

  template <class T>
  TENON_INLINE static void write_four(T* out, const aligned_array<T, 4>& four) {
    if (out == nullptr) return;
    if (__builtin_expect(is_aligned(out, alignof(aligned_array<T, 4>)), 1)) {
      write_aligned(out, four);
    } else {
      TENON_UNROLL_ON_GPU
      for (int e = 0; e < 4; ++e) out[e] = four.values[e];
    }
  }
};

}  // namespace tenon::detail
