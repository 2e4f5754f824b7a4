// Sums on their way out. Local memory rearranges an instruction's scattered lanes into
// rows, so that an epilogue's loads and stores are wide and coalesced.
#pragma once

#include "tenon/backend/generic/fragment.hpp"
#include "tenon/backend/generic/plain_memory.hpp"
#include "tenon/backend/generic/transfer.hpp"
#include "tenon/block/schedule.hpp"
#include "tenon/block/sources.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// How many neighbouring columns a work-item moves at once.
template <class Fragment>
inline constexpr int run_of =
    Fragment::row_map::run == 1 && (Fragment::col_map::run > 1 || Fragment::col_map::lanes == 1)
        ? 2
        : 1;

/// Calls f(i, j, constant<length>) for the first element of each such run.
template <class Fragment, class F>
TENON_INLINE void for_each_run(F f) {
  Fragment::for_each(0, [&](int i, int j, int /*row*/, int /*col*/) TENON_INLINE_LAMBDA {
    if (j % run_of<Fragment> == 0) f(i, j, constant<run_of<Fragment>>{});
  });
}

/// A sub-group's own block of local memory.
template <class Sum, int Cols = 64>
struct epilogue_staging {
  static constexpr int rows = 16;
  static constexpr int cols = Cols;
  static constexpr int stride = cols + 4;
  static constexpr int bytes = rows * stride * int{sizeof(Sum)};

  Sum* data;

  /// Rows are permuted, so that neither the fill nor the reads have bank conflicts. If a and b
  /// share no bit, start_of(a + b) is start_of(a) + start_of(b).
  TENON_INLINE static constexpr int start_of(int row) {
    return ((row & 3) * 2 + (row >> 2 & 1) + (row & 8)) * stride;
  }
  TENON_INLINE Sum* at(int row, int col) const { return data + (start_of(row) + col); }

  /// The place of a fragment's element, as a work-item's own part plus a constant.
  template <class Fragment, int PerSum = 1>
  TENON_INLINE Sum* place_of(int lane, int i, int j) const {
    using rows_of = typename Fragment::row_map;
    using cols_of = typename Fragment::col_map;
    return at(rows_of::position(lane, 0), cols_of::position(lane, 0) / PerSum) +
           (start_of(rows_of::position(0, i)) + cols_of::position(0, j) / PerSum);
  }

  template <class Fragment>
  TENON_INLINE void fill(int lane, const Fragment& sums) const {
    for_each_run<Fragment>([&](int i, int j, auto run) TENON_INLINE_LAMBDA {
      aligned_array<Sum, decltype(run)::value> some;
      for (int e = 0; e < run; ++e) some.values[e] = sums.get(i, j + e);
      write_aligned(place_of<Fragment>(lane, i, j), some);
    });
  }

  /// With two of the 16-bit T in the place of each sum.
  template <class T, class Fragment>
  TENON_INLINE void fill_pairs(int lane, const Fragment& sums) const {
    for_each_run<Fragment>([&](int i, int j, auto /*run*/) TENON_INLINE_LAMBDA {
      aligned_array<T, 2> pair;
      convert_two(pair.values, sums.get(i, j), sums.get(i, j + 1));
      write_aligned(place_of<Fragment, 2>(lane, i, j), bit_cast<Sum>(pair));
    });
  }

  /// to(row, col) = f(sum, row, col), for as much of the piece as lies in `place`.
  template <class Item, class Destination, class F>
  TENON_INLINE void write(const Item& item, const block_tile& place, const Destination& to,
                          F& f) const {
    using T = typename Destination::value_type;
    if constexpr (Item::moves_chunks) {
      if (place.rows >= rows && place.cols >= cols && takes_fours(to, place))
        return write_whole(item, place, to, f);
    }
    const int height = min(place.rows, int{rows});
    const int width = min(place.cols, int{cols});
    // A narrow piece's rows are shared out too, so that few lanes are idle.
    const int shift = Item::lanes <= 8 ? 6 : width <= 8 ? 3 : width <= 16 ? 4 : 6;
    constexpr int batch = Item::moves_chunks ? 4 : 1;
    const int across = min(1 << shift, int{Item::lanes}), down = max(1, Item::lanes >> shift);
    TENON_NO_UNROLL
    for (int col = item.lane() & (across - 1); col < width; col += across) {
      TENON_NO_UNROLL
      for (int first = item.lane() >> shift; first < height; first += batch * down) {
        // All loads before any store, since the compiler must assume that the two overlap.
        T* places[batch] = {};
        T values[batch] = {};
        TENON_UNROLL_ON_GPU
        for (int i = 0, row = first; i < batch; ++i, row += down) {
          if (row >= height) continue;
          places[i] = to.address(place.row + row, place.col + col);
          values[i] = convert<T>(f(*at(row, col), place.row + row, place.col + col));
        }
        TENON_UNROLL_ON_GPU
        for (int i = 0; i < batch; ++i) {
          if (places[i] != nullptr) *places[i] = values[i];
        }
      }
    }
  }

 private:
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
    constexpr int batch = min(4, rows / down);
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
          const auto sums = read_aligned<aligned_array<Sum, 4>>(at(own_row, col) + start_of(row));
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

/// A narrow subtile has narrow pieces, so that all lanes have a part in each store.
template <class Fragment>
using staging_for =
    epilogue_staging<typename Fragment::value_type,
                     max(min(Fragment::cols & -Fragment::cols, 64), int{Fragment::col_map::span})>;

template <class Fragment>
TENON_INLINE auto cut_piece(const Fragment& sums, int row, int col) {
  using piece = staging_for<Fragment>;
  return cut<piece::rows, piece::cols>(sums, row, col);
}

/// Calls f(place, with_registers) for each piece of a subtile that lies in the problem, in a real
/// loop, so that f is compiled once. with_registers(g) calls g(row, col) with the piece's corner as
/// constants.
template <class Piece = void, class Item, class Fragment, class F>
TENON_INLINE void for_each_piece(const Item& item, const block_tile& subtile,
                                 const Fragment& /*sums*/, F f) {
  using piece = std::conditional_t<std::is_void_v<Piece>, staging_for<Fragment>, Piece>;
  constexpr int across = ceil_div(int{Fragment::cols}, piece::cols);
  constexpr int count = Fragment::rows / piece::rows * across;
  TENON_NO_UNROLL
  for (int number = 0; number < count; ++number) {
    const int row = number / across * piece::rows;
    const int col = number % across * piece::cols;
    if (row >= subtile.rows || col >= subtile.cols) continue;
    item.sub_group_barrier();
    f(block_tile{subtile.problem, subtile.row + row, subtile.col + col, subtile.rows - row,
                 subtile.cols - col},
      [&](auto g) TENON_INLINE_LAMBDA {
        static_for<count>([&](auto i) TENON_INLINE_LAMBDA {
          if (i != number) return;
          g(i / across * piece::rows, i % across * piece::cols);
          keep_branch_apart<decltype(i)::value>();
        });
      });
  }
}

/// Calls f(place) with each of those pieces in `staged`.
template <class Item, class Fragment, class Piece, class F>
TENON_INLINE void for_each_staged(const Item& item, const block_tile& subtile, const Fragment& sums,
                                  const Piece& staged, F f) {
  for_each_piece(item, subtile, sums,
                 [&](const block_tile& place, auto with_registers) TENON_INLINE_LAMBDA {
                   with_registers([&](int row, int col) TENON_INLINE_LAMBDA {
                     staged.fill(item.lane(), cut_piece(sums, row, col));
                     // Inside the branch, it keeps the branches apart under SPIR-V too.
                     item.sub_group_barrier();
                   });
                   f(place);
                 });
}

}  // namespace detail
TENON_END_NAMESPACE
