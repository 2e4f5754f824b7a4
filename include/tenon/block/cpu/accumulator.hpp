// A CPU's sums for one tile: a block that stays in cache, over which the engine runs.
#pragma once

#include <cstring>

#include "tenon/block/cpu/engines.hpp"
#include "tenon/block/cpu/plan.hpp"
#include "tenon/block/cpu/row_patch.hpp"
#include "tenon/block/split_sums.hpp"

namespace tenon::detail {
inline namespace TENON_TARGET {

template <class Engine>
struct row_slab {
  const typename Engine::left* data;
  index_t stride;
  int steps;
  bool flipped;
};

template <class Engine>
struct panel_slab {
  const typename Engine::right* data;
  index_t line_stride, panel_stride;
};

/// `block` has a row for each of the tile's, and one more.
template <class Sum, class Item>
class cpu_group {
 public:
  class accumulator;

  cpu_group(const tile_job& own, const split_sums<Sum>& splits, Sum* block, index_t stride)
      : job(own), splits_(splits), block_(block), stride_(stride) {}

  const tile_job& job;

 private:
  const split_sums<Sum>& splits_;
  Sum* block_;
  index_t stride_;
  bool block_taken_ = false;

  Sum* row(int number) const { return block_ + number * stride_; }
};

template <class Sum, class Item>
class cpu_group<Sum, Item>::accumulator {
 public:
  using value_type = Sum;

  explicit accumulator(cpu_group& group) {
    if (group.block_taken_)
      Item::fail("tenon::for_each_tile: a body may have only one block_accumulator.");
    group.block_taken_ = true;
  }

  template <class Engine>
  void mad(cpu_group& group, const row_slab<Engine>& a, const panel_slab<Engine>& b) {
    const block_tile& tile = group.job.tile;
    typename Engine::product p{nullptr, a.stride, nullptr,       b.line_stride,
                               a.steps, nullptr,  group.stride_, empty_};
    constexpr int word_bytes = sizeof(Sum);
    const int cache_lines = ceil_div(a.steps * word_bytes, 64);
    const int ahead_per_panel = ceil_div(cache_lines, ceil_div(tile.cols, Engine::cols));
    for (int row = 0; row < tile.rows; row += Engine::rows) {
      const int rows = min(int{Engine::rows}, tile.rows - row);
      const int next_rows = min(int{Engine::rows}, tile.rows - row - rows);
      p.a = a.data + row * a.stride;
      p.b = b.data;
      for (int col = 0, fetched = 0; col < tile.cols; col += Engine::cols, p.b += b.panel_stride) {
        // The next strip of A comes from far away, so fetch it bit by bit behind this one's
        // products.
        for (const int end = min(cache_lines, fetched + ahead_per_panel); fetched < end;
             ++fetched) {
          for (int i = 0; i < next_rows; ++i) {
            Item::tiles::prefetch(
                reinterpret_cast<const char*>(p.a + (rows + i) * a.stride) + 64 * fetched, 2);
          }
        }
        p.sums = group.row(row) + col;
        Engine::multiply(p, rows, min(int{Engine::cols}, tile.cols - col));
      }
    }
    if constexpr (sizeof(typename Engine::left) == 1) {
      if (a.flipped) sum_excess(group, p, b);
    }
    empty_ = false;
  }

  bool finish(cpu_group& group) {
    if (finished_) return holds_total_;
    finished_ = true;
    const block_tile& tile = group.job.tile;
    if (empty_)
      std::memset(group.block_, 0,
                  static_cast<std::size_t>(tile.rows * group.stride_) * sizeof(Sum));
    if constexpr (std::is_integral_v<Sum>) {
      if (has_excess_) remove_excess(group);
    }
    holds_total_ = group.splits_.combine(Item(), group.job, 0, [&](auto f) {
      for (int row = 0; row < tile.rows; ++row) {
        Sum* const sums = group.row(row);
        vector_loop(0, tile.cols, [&](index_t col) TENON_INLINE_LAMBDA {
          f(sums[col], row * index_t{tile.cols} + col);
        });
      }
    });
    return holds_total_;
  }

  template <class F>
  void apply(cpu_group& group, F& f) {
    const block_tile tile = group.job.tile;
    for (int row = 0; row < tile.rows; ++row) {
      Sum* const sums = group.row(row);
      // No promise of independence here: f may well add each element to one total.
      for (int col = 0; col < tile.cols; ++col) f(sums[col], tile.row + row, tile.col + col);
    }
  }

  template <class Destination, class F>
  void store(cpu_group& group, const Destination& to, F f) {
    row_patch<Sum>{group.job.tile, group.block_, group.stride_}.store_by_place(to, f);
  }

  /// A real call, so that all engines share one copy of f.
  template <class F>
  TENON_NO_INLINE void for_each_patch(cpu_group& group, const F& f) {
    const block_tile& tile = group.job.tile;
    const int height = max(1, 2048 / tile.cols);
    for (int row = 0; row < tile.rows; row += height) {
      row_patch<Sum> patch{
          {tile.problem, tile.row + row, tile.col, min(height, tile.rows - row), tile.cols},
          group.row(row),
          group.stride_};
      f(patch);
    }
  }

 private:
  /// A flipped A adds to each row what a row of bare top bits would give. The spare row sums that.
  template <class Engine>
  void sum_excess(cpu_group& group, typename Engine::product p, const panel_slab<Engine>& b) {
    const block_tile& tile = group.job.tile;
    typename Engine::left top_bits[longest_packed_line * 4];
    std::memset(top_bits, 0x80, static_cast<std::size_t>(p.steps) * 4);
    p.a = top_bits;
    p.b = b.data;
    for (int col = 0; col < tile.cols; col += Engine::cols, p.b += b.panel_stride) {
      p.sums = group.row(tile.rows) + col;
      Engine::multiply(p, 1, min(int{Engine::cols}, tile.cols - col));
    }
    has_excess_ = true;
  }

  static void remove_excess(cpu_group& group) {
    const block_tile& tile = group.job.tile;
    const Sum* const excess = group.row(tile.rows);
    for (int row = 0; row < tile.rows; ++row) {
      Sum* const sums = group.row(row);
      vector_loop(0, tile.cols, [&](index_t col) TENON_INLINE_LAMBDA {
        sums[col] = multiply_add(excess[col], Sum{-1}, sums[col]);
      });
    }
  }

  bool empty_ = true;
  bool has_excess_ = false;
  bool finished_ = false;
  bool holds_total_ = false;
};

}  // namespace TENON_TARGET
}  // namespace tenon::detail
