// A CPU's sums for one tile: a block that stays in cache, over which the engine runs.
#pragma once

#include <cstring>

#include "tenon/backend/cpu/work_item.hpp"
#include "tenon/block/cpu/engines.hpp"
#include "tenon/block/sources.hpp"
#include "tenon/block/split_sums.hpp"

namespace tenon::detail {
inline namespace TENON_TARGET {

template <class T>
struct row_slab {
  const T* data;
  index_t stride;
  int steps;
};

template <class T>
struct panel_slab {
  const T* data;
  index_t line_stride, panel_stride;
};

template <class Engine>
class cpu_group {
 public:
  using sum = typename Engine::sum;
  class accumulator;

  cpu_group(const tile_job& own, const split_sums<sum>& splits, sum* block, index_t stride)
      : job(own), splits_(splits), block_(block), stride_(stride) {}

  const tile_job& job;

 private:
  const split_sums<sum>& splits_;
  sum* block_;
  index_t stride_;
  bool block_taken_ = false;
};

template <class Engine>
class cpu_group<Engine>::accumulator {
 public:
  using value_type = sum;

  explicit accumulator(cpu_group& group) {
    if (group.block_taken_)
      work_item::fail("tenon::for_each_tile: a body may have only one block_accumulator.");
    group.block_taken_ = true;
  }

  void mad(cpu_group& group, const row_slab<typename Engine::left>& a,
           const panel_slab<typename Engine::right>& b) {
    const block_tile& tile = group.job.tile;
    typename Engine::product p{nullptr, a.stride, nullptr,       b.line_stride,
                               a.steps, nullptr,  group.stride_, empty_};
    constexpr int word_bytes = sizeof(sum);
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
            __builtin_prefetch(
                reinterpret_cast<const char*>(p.a + (rows + i) * a.stride) + 64 * fetched, 0, 2);
          }
        }
        p.sums = group.block_ + row * group.stride_ + col;
        Engine::multiply(p, rows, min(int{Engine::cols}, tile.cols - col));
      }
    }
    empty_ = false;
  }

  bool finish(cpu_group& group) {
    if (finished_) return holds_total_;
    finished_ = true;
    const block_tile& tile = group.job.tile;
    if (empty_)
      std::memset(group.block_, 0,
                  static_cast<std::size_t>(tile.rows * group.stride_) * sizeof(sum));
    holds_total_ = group.splits_.combine(work_item(), group.job, 0, [&](auto f) {
      for (int row = 0; row < tile.rows; ++row) {
        sum* const sums = group.block_ + row * group.stride_;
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
      sum* const sums = group.block_ + row * group.stride_;
      // No promise of independence here: f may well add each element to one total.
      for (int col = 0; col < tile.cols; ++col) f(sums[col], tile.row + row, tile.col + col);
    }
  }

  template <class Destination, class F>
  void store(cpu_group& group, const Destination& to, F f) {
    using T = typename Destination::value_type;
    const block_tile tile = group.job.tile;
    const index_t step = step_of(to);
    for (index_t row = tile.row; row < tile.row + tile.rows; ++row) {
      for (int done = 0, run = 0; done < tile.cols; done += run) {
        const index_t col = tile.col + done;
        run = run_from(to, col, tile.cols - done);
        const sum* const sums = group.block_ + (row - tile.row) * group.stride_ + done;
        T* const out = to.address(row, col);
        if (out == nullptr) continue;
        const auto result = [&](index_t i) TENON_INLINE_LAMBDA {
          return convert<T>(f(sums[i], row, col + i));
        };
        if (step == 1) {
          vector_loop(0, run, [&](index_t i) TENON_INLINE_LAMBDA { out[i] = result(i); });
        } else {
          for (int i = 0; i < run; ++i) out[i * step] = result(i);
        }
      }
    }
  }

 private:
  bool empty_ = true;
  bool finished_ = false;
  bool holds_total_ = false;
};

}  // namespace TENON_TARGET
}  // namespace tenon::detail
