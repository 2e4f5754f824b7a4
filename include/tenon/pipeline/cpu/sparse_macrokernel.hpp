// A step's product for an A that lists its rows. Nothing absent is multiplied: each strip takes
// whichever rows exist, and adds its sums to theirs.
#pragma once

#include <type_traits>

#include "tenon/block/sources.hpp"
#include "tenon/pipeline/cpu/macrokernel.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

/// `depth` elements of each listed row of a matrix, from `data` on.
template <class T, class Axes>
struct listed_slab {
  using axes = Axes;

  const T* data;
  index_t stride;
  int depth;
  row_list list;
  void* strip;  ///< Room for a strip of packed rows.

  /// Beyond the list, the last row is repeated.
  TENON_HOST_INLINE const T* row(int i) const {
    return data + list.sources[min(i, list.count - 1)] * stride;
  }

  /// The hardware cannot foresee gathered rows.
  TENON_HOST_INLINE void prefetch(int i) const {
    __builtin_prefetch(row(i));
    __builtin_prefetch(row(i) + min<int>(depth - 1, 64 / sizeof(T)));
  }
};

template <class Slab>
inline constexpr bool is_listed = false;
template <class T, class Axes>
inline constexpr bool is_listed<listed_slab<T, Axes>> = true;

template <class Microkernel, class T>
TENON_HOST_INLINE void pack_listed_row(typename Microkernel::left* to, const T* from, int depth) {
  convert_run(to, from, depth);
  for (int i = depth; i < round_up(depth, Microkernel::depth_step); ++i) to[i] = {};
}

/// A register tile reads its rows where they are, if they have its type and are whole words.
template <class Microkernel, int Rows, class T, class Axes, class Sum>
TENON_HOST_INLINE void add_listed_strip(const block_tile& tile, const listed_slab<T, Axes>& a,
                                        int first, const slab_of_panels& b,
                                        const block_of_sums<Sum>& to) {
  using left = typename Microkernel::left;
  using right = typename Microkernel::right;
  constexpr int word = per_word<left>;
  const int steps = steps_in<Microkernel>(a.depth);
  const left* factors[Rows];
  Sum* sums[Rows];
  static_for<Rows>([&](auto i) TENON_INLINE_LAMBDA {
    // A repeated row is summed into the spare one.
    sums[i] = to.data + (first + i < a.list.count ? a.list.rows[first + i] - tile.row : tile.rows) *
                            to.stride;
    a.prefetch(first + i + Rows);
    factors[i] = reinterpret_cast<const left*>(a.row(first + i));
  });
  if (!std::is_same_v<T, left> || a.depth % word != 0) {
    left* const packed = static_cast<left*>(a.strip);
    for (int i = 0; i < Rows; ++i)
      pack_listed_row<Microkernel>(packed + i * steps * word, a.row(first + i), a.depth);
    static_for<Rows>([&](auto i) TENON_INLINE_LAMBDA { factors[i] = packed + i * steps * word; });
  }
  const index_t line_stride = b.line_stride;
  const auto* panel = static_cast<const right*>(b.data);
  for (int col = 0; col < tile.cols; col += Microkernel::cols, panel += b.panel_stride) {
    const int vectors = min(register_tile_vectors, ceil_div(tile.cols - col, simd_width<Sum>));
    static_for<register_tile_vectors>([&](auto fewer) TENON_INLINE_LAMBDA {
      if (vectors != fewer + 1) return;
      register_tile<left, right, Rows, fewer + 1> registers;
      registers.for_each([](auto& value, int, int) TENON_INLINE_LAMBDA { value = simd<Sum>{}; });
      TENON_UNROLL_BY_FOUR
      for (index_t k = 0; k < steps; ++k) {
        registers.step([&](int row) TENON_INLINE_LAMBDA { return factors[row] + k * word; },
                       panel + k * line_stride);
      }
      registers.for_each([&](auto& value, int row, int at) TENON_INLINE_LAMBDA {
        simd_store(sums[row] + col + at, simd_load(sums[row] + col + at) + value);
      });
    });
  }
}

/// A matrix unit takes strided tiles alone, so its strips are gathered and its sums scattered.
template <class Microkernel, class T, class Axes, class Sum>
TENON_HOST_INLINE void add_gathered_strip(const block_tile& tile, const listed_slab<T, Axes>& a,
                                          int first, const slab_of_panels& b,
                                          const block_of_sums<Sum>& to) {
  using left = typename Microkernel::left;
  using right = typename Microkernel::right;
  constexpr int width = 2 * Microkernel::cols;
  const int rows = min(int{Microkernel::rows}, a.list.count - first);
  const int length = round_up(a.depth, Microkernel::depth_step);
  left* const packed = static_cast<left*>(a.strip);
  for (int i = 0; i < rows; ++i) {
    a.prefetch(first + i + Microkernel::rows);
    pack_listed_row<Microkernel>(packed + i * length, a.row(first + i), a.depth);
  }
  alignas(64) Sum sums[Microkernel::rows][width];
  for (int col = 0; col < tile.cols; col += width) {
    const int cols = min(width, tile.cols - col);
    Microkernel::multiply(
        {packed, length,
         static_cast<const right*>(b.data) + col / Microkernel::cols * b.panel_stride,
         b.line_stride, b.panel_stride, length / per_word<left>, nullptr, 0, sums[0], width},
        rows, cols);
    for (int i = 0; i < rows; ++i) {
      Sum* const own = to.data + (a.list.rows[first + i] - tile.row) * to.stride + col;
      for (int at = 0; at < cols; at += simd_width<Sum>)
        simd_store(own + at, simd_load(own + at) + simd_load(sums[i] + at));
    }
  }
}

/// to += a·b. `to` has a spare row below the tile's, and b is packed. The arguments are copies, so
/// that a store of sums does not force them to be read again.
template <class Microkernel, class T, class Axes, class Sum>
TENON_NO_INLINE void add_listed_rows(block_tile tile, listed_slab<T, Axes> a, slab_of_panels b,
                                     block_of_sums<Sum> to) {
  constexpr int height = Microkernel::rows;
  if (a.depth <= 0) return;
  int first = 0;
  if constexpr (Microkernel::row_step > 1) {
    for (; first < a.list.count; first += height)
      add_gathered_strip<Microkernel>(tile, a, first, b, to);
  } else {
    for (; a.list.count - first > height / 2; first += height)
      add_listed_strip<Microkernel, height>(tile, a, first, b, to);
    if (first < a.list.count) add_listed_strip<Microkernel, height / 2>(tile, a, first, b, to);
  }
}

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
