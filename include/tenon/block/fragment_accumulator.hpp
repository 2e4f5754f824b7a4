// The sums of a tile, where each sub-group keeps its share in registers.
#pragma once

#include <cstddef>

#include "tenon/backend/generic/fragment.hpp"
#include "tenon/backend/generic/plain_memory.hpp"
#include "tenon/block/result_piece.hpp"
#include "tenon/block/split_sums.hpp"

namespace tenon::detail {

/// What one sub-group knows of the tile that it helps with.
template <class Item, class Sum>
struct share_context {
  Item item;
  const tile_job& job;
  const split_sums<Sum>& splits;
  int number;    ///< Among the shares of the tile.
  int row, col;  ///< Of its corner, in the tile.
  Sum* staging;  ///< Local memory for one result_piece.

  /// The part of the problem from (r, c) of this share to the tile's edge.
  TENON_INLINE block_tile from(int r, int c) const {
    const block_tile& tile = job.tile;
    return {tile.problem, tile.row + row + r, tile.col + col + c, tile.rows - row - r,
            tile.cols - col - c};
  }
};

/// What the generic and Hopper accumulators have in common. Their groups are share_contexts.
template <class Fragment>
class fragment_accumulator {
 public:
  using value_type = typename Fragment::value_type;

  template <class Group, class F>
  TENON_INLINE void apply(Group& group, F& f) {
    const block_tile share = group.from(0, 0);
    const auto visit = [&](int i, int j, int row, int col) TENON_INLINE_LAMBDA {
      f(sums_.registers[Fragment::slot(i, j)], share.row + row, share.col + col);
    };
    // Without the checks, the loads that f makes can all be in flight at once.
    if (share.rows >= Fragment::rows && share.cols >= Fragment::cols) {
      Fragment::for_each(group.item.lane(), visit);
    } else {
      Fragment::for_each(group.item.lane(),
                         [&](int i, int j, int row, int col) TENON_INLINE_LAMBDA {
                           if (row < share.rows && col < share.cols) visit(i, j, row, col);
                         });
    }
  }

  template <class Group, class Destination, class F>
  TENON_INLINE void store(Group& group, const Destination& to, F& f) {
    for_each_patch(group, takes_fours(to), [&](auto& patch) TENON_INLINE_LAMBDA {
      patch.mapped(f).store(to, [](auto value) { return value; });
    });
  }

  /// Piece by piece through local memory, in a real loop, so that f is compiled only once.
  template <class Group, class F>
  TENON_INLINE void for_each_patch(Group& group, bool in_fours, const F& f) {
    using piece = result_piece<value_type>;
    constexpr int across = Fragment::cols / piece::cols;
    constexpr int count = Fragment::rows / piece::rows * across;
    const piece staged{group.staging};
    TENON_NO_UNROLL
    for (int number = 0; number < count; ++number) {
      const block_tile place =
          group.from(number / across * piece::rows, number % across * piece::cols);
      if (place.rows <= 0 || place.cols <= 0) continue;
      group.item.sub_group_barrier();
      static_for<count>([&](auto i) TENON_INLINE_LAMBDA {
        if (i != number) return;
        staged.fill(group.item.lane(),
                    cut<piece::rows, piece::cols>(sums_, i / across * piece::rows,
                                                  i % across * piece::cols));
        keep_branch_apart<decltype(i)::value>();
      });
      group.item.sub_group_barrier();
      staged.for_each_patch(group.item, place, in_fours, f);
    }
  }

 protected:
  TENON_INLINE fragment_accumulator() { sums_.clear(); }

  /// Returns whether this sub-group holds the whole sums. settle() first ends the pipeline's work.
  template <class Group, class Settle>
  TENON_INLINE bool finish(Group& group, Settle settle) {
    if (!finished_) {
      finished_ = true;
      settle();
      holds_total_ = group.splits.combine(group.item, group.job, group.number,
                                          [&](auto f) TENON_INLINE_LAMBDA {
                                            TENON_UNROLL_ON_GPU
                                            for (int i = 0; i < Fragment::register_count; ++i)
                                              f(sums_.registers[i], i);
                                          });
    }
    return holds_total_;
  }

  Fragment sums_;

 private:
  bool finished_ = false;
  bool holds_total_ = false;
};

}  // namespace tenon::detail
