// The sums of a tile, where each sub-group keeps its share in registers.
#pragma once

#include <cstddef>

#include "tenon/backend/generic/fragment.hpp"
#include "tenon/backend/generic/plain_memory.hpp"
#include "tenon/pipeline/common/split_k.hpp"
#include "tenon/pipeline/common/warp_epilogue.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// What one sub-group knows of the tile that it helps with.
template <class Item, class Sum, class Store = no_tma_store>
struct subtile_context {
  Item item;
  const tile_job& job;
  const split_k<Sum>& splits;
  int number;    ///< Among the shares of the tile.
  int row, col;  ///< Of its corner, in the tile.
  Sum* staging;  ///< Local memory for one epilogue_staging.
  Store engine = {};

  /// The part of the problem from this share's corner to the tile's edge.
  TENON_INLINE block_tile share() const {
    const block_tile& tile = job.tile;
    return {tile.problem, tile.row + row, tile.col + col, tile.rows - row, tile.cols - col};
  }
};

/// What the generic and Hopper accumulators have in common. Their groups are share_contexts.
template <class Fragment>
class fragment_accumulator {
 public:
  using value_type = typename Fragment::value_type;

  template <class Group, class F>
  TENON_INLINE void apply(Group& group, F& f) {
    const block_tile share = group.share();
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
    const epilogue_staging<value_type> staged{group.staging};
    for_each_staged(group.item, group.share(), sums_, staged,
                    [&](const block_tile& place)
                        TENON_INLINE_LAMBDA { staged.write(group.item, place, to, f); });
  }

  /// A large share goes in halves, so that f is compiled for fewer registers, and one half can
  /// leave while the other is finished.
  template <class Group, class F>
  TENON_INLINE void for_each_patch(Group& group, const F& f) {
    using piece = epilogue_staging<value_type>;
    constexpr int halves = Fragment::rows * Fragment::cols * sizeof(value_type) > 8192 ? 2 : 1;
    constexpr int rows = Fragment::cols > piece::cols ? Fragment::rows : Fragment::rows / halves;
    constexpr int cols = Fragment::cols > piece::cols ? Fragment::cols / halves : Fragment::cols;
    constexpr int down = Fragment::rows - rows;
    constexpr int across = Fragment::cols - cols;
    block_tile place = group.share();
    auto part = cut<rows, cols>(sums_, 0, 0);
    TENON_NO_UNROLL
    for (int half = 0; half < halves; ++half) {
      if (place.rows <= 0 || place.cols <= 0) return;
      warp_epilogue patch(group.item, group.engine, place, group.staging, part);
      f(patch);
      part = cut<rows, cols>(sums_, down, across);
      place = {place.problem, place.row + down, place.col + across, place.rows - down,
               place.cols - across};
    }
  }

 protected:
  TENON_INLINE fragment_accumulator() { sums_.clear(); }

  /// Returns whether this sub-group holds the whole sums. settle() first ends the pipeline's work.
  template <int SpareRegisters = 0, class Group, class Settle>
  TENON_INLINE bool finish(Group& group, Settle settle) {
    if (!finished_) {
      finished_ = true;
      settle();
      holds_total_ = group.share().rows > 0 && add_parts<SpareRegisters>(group);
    }
    return holds_total_;
  }

  Fragment sums_;

 private:
  template <int SpareRegisters, class Group>
  TENON_INLINE bool add_parts(Group& group) {
    constexpr int count = Fragment::register_count;
    constexpr int run = decltype(group.item)::moves_chunks ? 16 / int{sizeof(value_type)} : 1;
    constexpr int together = max(1, SpareRegisters * 4 / (count * int{sizeof(value_type)}));
    return group.splits.template combine<run, together>(group.item, group.job, group.number,
                                                        [&](auto f) TENON_INLINE_LAMBDA {
                                                          TENON_UNROLL_ON_GPU
                                                          for (int i = 0; i < count; i += run)
                                                            f(sums_.registers + i, i);
                                                        });
  }

  bool finished_ = false;
  bool holds_total_ = false;
};

}  // namespace detail
TENON_END_NAMESPACE
