// The two gathering products on a CPU.
#pragma once

#include <cstring>

#include "tenon/backend/cpu/launch.hpp"
#include "tenon/core/weights_view.hpp"
#include "tenon/pipeline/cpu/packing.hpp"
#include "tenon/pipeline/gather/cpu_accumulator.hpp"
#include "tenon/pipeline/gather/lists.hpp"

#ifdef TENON_CPU_PASS
TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

/// Stages 0 to count - 1, each made by make(number).
template <class Make>
class numbered_stages : public stage_range<numbered_stages<Make>> {
 public:
  numbered_stages(index_t count, Make make) : count_(count), make_(make) {}

  bool done() const { return number_ == count_; }
  void advance() { ++number_; }
  auto current() const { return make_(number_); }

 private:
  index_t number_ = 0, count_;
  Make make_;
};

template <class T>
class cpu_gather {
  using sum = sum_type<T>;
  static constexpr int panel_cols = register_tile_vectors * simd_width<sum>;
  /// So that a tile's sums and one tap's weights stay in L2.
  static constexpr index_t widest_tile = round_up(128, panel_cols);

 public:
  using launcher = cpu_launcher;
  static constexpr bool takes_tiles = false;

  /// A stage is a tap. Features are read where they are.
  template <class Body>
  static void along_taps(const queue& q, const tap_pairs& pairs,
                         const matrix_view<const T>& features, const any_const_weights& weights,
                         index_t rows, const Body& body) {
    constexpr index_t most_packed_bytes = 32 << 20;
    const index_t depth = features.cols;
    const index_t fitting = most_packed_bytes / max<index_t>(1, weights.taps * depth * sizeof(sum));
    const index_t width =
        round_up(max<index_t>(1, min(min(widest_tile, fitting), weights.first.cols)), panel_cols);
    const int threads = threads_for(q, pairs.count * (depth + 8) * width);
    // A tall tile has fewer taps that end in part of a register tile.
    const index_t most_runs = min<index_t>(32, (256 << 10) / (pairs.run * width * sizeof(sum)));
    const index_t runs = max<index_t>(1, min(most_runs, pairs.runs / (4 * threads)));
    const index_t block_size = (runs * pairs.run + register_tile_rows) * width;
    const index_t per_thread = round_up(block_size + register_tile_rows * depth, 32);
    scratch memory(q);
    sum* const packed = memory.allocate<sum>(weights.taps * depth * width + threads * per_thread);
    sum* const blocks = packed + weights.taps * depth * width;

    for (index_t col = 0; col < weights.first.cols; col += width) {
      const auto cols = static_cast<int>(min(width, weights.first.cols - col));
      share_out(threads_for(q, 64 * weights.taps * depth * width), weights.taps,
                [&](int /*thread*/, index_t tap) {
                  pack_tap(packed + tap * depth * width, weights.tap<const T>(tap), col, cols);
                });
      share_out(threads, ceil_div(pairs.runs, runs), [&](int thread, index_t number) {
        const index_t first = number * runs, end = min(pairs.runs, first + runs);
        const block_tile tile{0, first * pairs.run, col,
                              static_cast<int>(min(rows, end * pairs.run) - first * pairs.run),
                              cols};
        cpu_gather_group<sum> group{
            {tile, 0, 0, 0, 0}, blocks + thread * per_thread, round_up(cols, simd_width<sum>)};
        numbered_stages stages(pairs.taps, [&](index_t tap) {
          const index_t start = pairs.start(static_cast<int>(tap), first);
          const auto count = static_cast<int>(pairs.start(static_cast<int>(tap), end) - start);
          return stage<tap_rows<T>, line_slab<sum>>{
              {features, pairs.sources + start, pairs.rows + start, count,
               group.block + block_size},
              {packed + tap * depth * width, panel_cols, depth * panel_cols,
               static_cast<int>(depth)}};
        });
        body(group, tile, stages);
      });
    }
  }

  /// It decides the order of summation, so it does not depend on the threads.
  static index_t segment_length(const queue& /*q*/, index_t pairs, index_t rows, index_t cols) {
    return max(pairs / 128, 32 * max<index_t>(32, min(rows, cols)));
  }

  /// Each segment is a problem: left's sources, transposed, times right's rows.
  template <class Body>
  static void along_pairs(const queue& q, const pair_segments& segments,
                          const matrix_view<const T>& left, const matrix_view<const T>& right,
                          const Body& body) {
    constexpr int depth = 64;
    // The excess keeps lines from falling on a few of the cache's sets.
    const index_t left_stride = round_up(min(widest_tile, left.cols), 16) + 16;
    const index_t right_stride = round_up(min(widest_tile, right.cols), 32) + 16;
    const index_t per_thread = depth * (left_stride + right_stride) + left_stride * right_stride;
    const index_t down = ceil_div(left.cols, widest_tile),
                  across = ceil_div(right.cols, widest_tile);
    const int threads = threads_for(q, segments.pairs.count * left_stride * right_stride);
    scratch memory(q);
    sum* const all = memory.allocate<sum>(threads * per_thread);
    std::memset(all, 0, threads * per_thread * sizeof(sum));

    share_out(threads, segments.count() * down * across, [&](int thread, index_t number) {
      const index_t col = divmod(number, across) * widest_tile;
      const index_t row = divmod(number, down) * widest_tile;
      const block_tile tile{number, row, col, static_cast<int>(min(widest_tile, left.cols - row)),
                            static_cast<int>(min(widest_tile, right.cols - col))};
      sum* const a = all + thread * per_thread;
      sum* const b = a + depth * left_stride;
      cpu_gather_group<sum> group{{tile, 0, 0, 0, 0}, b + depth * right_stride, right_stride};
      const pair_segments::range own = segments[number];
      numbered_stages stages(ceil_div(own.end - own.begin, depth), [&](index_t step) {
        const index_t first = own.begin + step * depth;
        const auto count = static_cast<int>(min<index_t>(depth, own.end - first));
        const index_t known = own.end - first;
        copy_rows(a, left_stride, &left(0, row), left.row_stride, tile.rows,
                  segments.pairs.sources + first, count, known);
        copy_rows(b, right_stride, &right(0, col), right.row_stride, tile.cols,
                  segments.pairs.rows + first, count, known);
        return stage<line_slab<sum>, line_slab<sum>>{{a, left_stride, 0, count},
                                                     {b, right_stride, panel_cols, count}};
      });
      body(group, tile, stages);
    });
  }

 private:
  static int threads_for(const queue& q, index_t terms) {
    return static_cast<int>(min<index_t>(q.info().compute_units, 1 + terms / (1 << 19)));
  }

  static void pack_tap(sum* to, const matrix_view<const T>& weights, index_t first, int cols) {
    const auto from = make_operand(weights, /*rows_along_k=*/false);
    const auto depth = static_cast<int>(weights.rows);
    pack_panels<panel_cols, simd_width<sum>>(to, weights.rows * panel_cols, from,
                                             bounds_of(from.k_major, first, cols, 0, depth), depth);
  }

  /// `known` of the rows' numbers may be read.
  TENON_NO_INLINE static void copy_rows(sum* to, index_t to_stride, const T* from, index_t stride,
                                        int length, const std::int32_t* rows, int count,
                                        index_t known) {
    for (int i = 0; i < count; ++i) {
      const T* const later = from + rows[min<index_t>(i + 16, known - 1)] * stride;
      for (int at = 0; at < length; at += 64 / int{sizeof(T)}) __builtin_prefetch(later + at);
      convert_run(to + i * to_stride, from + rows[i] * stride, length);
    }
  }
};

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
#endif
