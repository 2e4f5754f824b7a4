// A CPU's sums for one tile: a block that stays in cache, over which the engine runs.
#pragma once

#include <cstring>
#include <utility>

#include "tenon/pipeline/common/split_k.hpp"
#include "tenon/pipeline/cpu/macrokernel.hpp"
#include "tenon/pipeline/cpu/plan.hpp"
#include "tenon/pipeline/cpu/row_epilogue.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

/// `block` has a row for each of the tile's, and one more. If Defers, the last stage's product
/// waits for the epilogue, so that a plain store can have it written straight to its destination.
template <class Sum, class Item, bool Defers = false>
class cpu_group {
 public:
  class accumulator;

  cpu_group(const tile_job& own, const split_k<Sum>& splits, Sum* block, index_t stride)
      : job(own), splits_(splits), block_(block), stride_(stride) {}

  const tile_job& job;

 private:
  const split_k<Sum>& splits_;
  Sum* block_;
  index_t stride_;
  bool block_taken_ = false;

  Sum* row(int number) const { return block_ + number * stride_; }
};

template <class Sum, class Item, bool Defers>
class cpu_group<Sum, Item, Defers>::accumulator {
 public:
  using value_type = Sum;
  static constexpr bool delivers = Defers;

  explicit accumulator(cpu_group& group) {
    if (group.block_taken_)
      Item::fail("tenon::for_each_tile: a body may have only one block_accumulator.");
    group.block_taken_ = true;
  }

  template <class Microkernel>
  TENON_HOST_INLINE void mad(cpu_group& group, const row_slab<Microkernel>& a,
                             const panel_slab<Microkernel>& b) {
    const block_tile& tile = group.job.tile;
    if constexpr (Defers) {
      catch_up(group);
      if (a.is_last && !a.flipped && group.splits_.splits == 1 &&
          Microkernel::writes_exactly(tile.rows, tile.cols)) {
        deferred_ = &multiply_once_compiled<Microkernel>;
        deferred_a_ = a;
        deferred_b_ = b;
        return;
      }
    }
    multiply_once_compiled<Microkernel>(tile.rows, tile.cols, a, b, earlier(group, 0),
                                        own(group, 0));
    if constexpr (sizeof(typename Microkernel::left) == 1) {
      if (a.flipped) sum_excess<Microkernel>(group, a.steps, b);
    }
    empty_ = false;
  }

  /// Stores the sums as they are. Returns false, having done nothing, unless that saves a pass over
  /// them. The product stays deferred, in case they are wanted again.
  TENON_HOST_INLINE bool deliver(cpu_group& group, const matrix_view<Sum>& to) {
    if (deferred_ == nullptr || to.col_stride != 1) return false;
    const block_tile& tile = group.job.tile;
    deferred_(tile.rows, tile.cols, deferred_a_, deferred_b_, earlier(group, 0),
              {&to(tile.row, tile.col), to.row_stride});
    return true;
  }

  bool finish(cpu_group& group) {
    if (finished_) return holds_total_;
    finished_ = true;
    if constexpr (Defers) catch_up(group);
    const block_tile& tile = group.job.tile;
    if (empty_)
      std::memset(group.block_, 0,
                  static_cast<std::size_t>(tile.rows * group.stride_) * sizeof(Sum));
    if constexpr (std::is_integral_v<Sum>) {
      if (has_excess_) remove_excess(group);
    }
    holds_total_ = group.splits_.template combine<1, 1>(Item(), group.job, 0, [&](auto f) {
      for (int row = 0; row < tile.rows; ++row) {
        vector_loop(0, tile.cols,
                    [f, sums = group.row(row), first = row * index_t{tile.cols}](index_t col)
                        TENON_INLINE_LAMBDA { f(sums + col, first + col); });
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
    row_epilogue<Sum>{group.job.tile, group.block_, group.stride_}.store_by_place(to, f);
  }

  /// A real call, so that all engines share one copy of f.
  template <class F>
  TENON_NO_INLINE void for_each_patch(cpu_group& group, const F& f) {
    const block_tile& tile = group.job.tile;
    const int height = max(1, 2048 / tile.cols);
    for (int row = 0; row < tile.rows; row += height) {
      row_epilogue<Sum> patch{
          {tile.problem, tile.row + row, tile.col, min(height, tile.rows - row), tile.cols},
          group.row(row),
          group.stride_};
      f(patch);
    }
  }

 private:
  template <class Microkernel>
  static void multiply_once_compiled(int rows, int cols, const slab_of_rows& a,
                                     const slab_of_panels& b, const block_of_sums<Sum>& earlier,
                                     const block_of_sums<Sum>& to) {
    multiply_slabs<Microkernel>(rows, cols, a, b, earlier, to);
  }

  static block_of_sums<Sum> own(cpu_group& group, int row) {
    return {group.row(row), group.stride_};
  }

  block_of_sums<Sum> earlier(cpu_group& group, int row) const {
    return {empty_ ? nullptr : group.row(row), group.stride_};
  }

  void catch_up(cpu_group& group) {
    if (deferred_ == nullptr) return;
    const block_tile& tile = group.job.tile;
    std::exchange(deferred_, nullptr)(tile.rows, tile.cols, deferred_a_, deferred_b_,
                                      earlier(group, 0), own(group, 0));
    empty_ = false;
  }

  /// A flipped A adds to each row what a row of bare top bits would give. The spare row sums that.
  template <class Microkernel>
  TENON_NO_INLINE void sum_excess(cpu_group& group, int steps, const slab_of_panels& b) {
    const int spare = group.job.tile.rows;
    typename Microkernel::left top_bits[longest_packed_line * 4];
    std::memset(top_bits, 0x80, static_cast<std::size_t>(steps) * 4);
    multiply_once_compiled<Microkernel>(1, group.job.tile.cols, {top_bits, 0, steps}, b,
                                        earlier(group, spare), own(group, spare));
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

  void (*deferred_)(int, int, const slab_of_rows&, const slab_of_panels&, const block_of_sums<Sum>&,
                    const block_of_sums<Sum>&) = nullptr;
  slab_of_rows deferred_a_;
  slab_of_panels deferred_b_;
  bool empty_ = true;
  bool has_excess_ = false;
  bool finished_ = false;
  bool holds_total_ = false;
};

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
