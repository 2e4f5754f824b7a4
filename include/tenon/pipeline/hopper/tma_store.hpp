// Results that leave by TMA, while their warp goes on to the next tile. All multiprocessors end
// their tiles together, and ordinary stores would stall them until L2 had taken everything.
#pragma once

#include <cstdint>

#include "tenon/block/accumulator.hpp"
#include "tenon/pipeline/common/warp_store.hpp"
#include "tenon/pipeline/hopper/arguments.hpp"

#ifdef TENON_HOPPER_PASS
TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

/// A warp's epilogue_staging serves as two boxes of 16 swizzled lines, which alternate. Layer
/// finds the problem in the map.
template <class Layer = int>
struct tma_store {
  /// Null unless the output suits TMA.
  const tensor_map* map;
  Layer layer;
  /// Of the layer, in the matrix.
  int first_col = 0;

  /// Goes before any other use of the staging memory.
  TENON_INLINE static void settle() { wait_for_boxes<0>(); }

  // These two return false, having done nothing, if the warp must store the results itself.

  /// To a matrix whose type is known at run time: the sums' own, or 16 bits for floats.
  template <class Unknown, class Fragment>
  TENON_INLINE bool try_store(const warp_store<Fragment, work_item>& from) const {
    using Value = typename Fragment::value_type;
    if (map == nullptr) return false;
    if (from.to.element_bytes == sizeof(Value)) {
      store_as<Value>(from.staged.data, from.lane, from.place, from.values);
      return true;
    }
    if constexpr (std::is_same_v<Value, float>) {
      with_type<bfloat16, half>(from.to.first.type, [&](auto tag) TENON_INLINE_LAMBDA {
        store_as<typename decltype(tag)::type>(from.staged.data, from.lane, from.place,
                                               from.values);
      });
      return true;
    }
    return false;
  }

  /// f(sum, row, col) as T, computed in the sums' registers. f runs with no checks, so that all its
  /// loads are in flight at once, and so the subtile must have a width that a plan can choose.
  template <class T, class Fragment, class F>
  TENON_INLINE bool try_store(void* staging, const block_tile& place, const Fragment& sums,
                              F& f) const {
    // A box must be whole atoms of the lane map.
    if constexpr (sizeof(T) >= 2 && Fragment::cols % 64 == 0 &&
                  line_bytes / sizeof(T) % Fragment::col_map::span == 0) {
      constexpr bool may_be_narrow =
          Fragment::rows * Fragment::cols == 4096 && Fragment::cols >= 128;
      constexpr int least = may_be_narrow ? Fragment::cols / 2 : Fragment::cols;
      constexpr int step = Fragment::cols / width_steps;
      const bool is_whole =
          place.rows >= Fragment::rows &&
          (place.cols >= Fragment::cols || (place.cols >= least && place.cols % step == 0));
      // The identity needs no checks, and TMA clips to the problem. A window may be larger than
      // that.
      constexpr bool clips = std::is_same_v<F, identity_epilogue> && std::is_same_v<Layer, int>;
      if (map == nullptr || !(clips ? place.rows > 0 : is_whole)) return false;
      int lane = work_item::lane();
      // Hide the lane id, or nvcc hoists the addresses out of the tile loop and spills.
      work_item::pin(lane);
      lane &= 31;
      using result = decltype(f(sums.get(0, 0), index_t{}, index_t{}));
      fragment<std::conditional_t<std::is_same_v<result, float>, float, T>, typename Fragment::map,
               Fragment::rows, Fragment::cols>
          results;
      const auto compute = [&](int first, int end) TENON_INLINE_LAMBDA {
        Fragment::for_each(lane, [&](int i, int j, int row, int col) TENON_INLINE_LAMBDA {
          if (const int at = Fragment::col_map::position(0, j); at < first || at >= end) return;
          results.set(i, j,
                      convert<typename decltype(results)::value_type>(
                          f(sums.get(i, j), place.row + row, place.col + col)));
        });
      };
      compute(0, least);
      TENON_UNROLL
      for (int first = least; first < Fragment::cols; first += step) {
        if (first < place.cols) compute(first, first + step);
      }
      store_as<T>(staging, lane, place, results);
      return true;
    }
    return false;
  }

 private:
  template <int Pending>
  TENON_INLINE static void wait_for_boxes() {
    hopper::wait_for_store_reads<Pending>();
    work_item::sub_group_barrier();
  }

  template <class T, class Fragment>
  TENON_INLINE void store_as(void* staging, int lane, const block_tile& place,
                             const Fragment& values) const {
    constexpr int width = line_bytes / int{sizeof(T)};
    constexpr int across = Fragment::cols / width;
    constexpr int box_bytes = result_box_lines * line_bytes;
    constexpr int boxes = Fragment::rows / result_box_lines * across;
    TENON_UNROLL
    for (int box = 0; box < boxes; ++box) {
      const int row = box / across * result_box_lines;
      const int col = box % across * width;
      // TMA drops what lies outside the matrix, but beyond a narrowed tile lies another.
      if (col < place.cols) {
        const std::uint32_t memory = shared_address(staging) + box % 2 * box_bytes;
        wait_for_boxes<boxes % 2 == 0 ? 1 : 0>();
        fill<T>(memory, lane, cut<result_box_lines, width>(values, row, col));
        hopper::async_proxy_fence();
        work_item::sub_group_barrier();
        if (hopper::elect_one()) {
          hopper::tensor_store(*map, memory, static_cast<int>(place.col) - first_col + col,
                               static_cast<int>(place.row) + row, layer);
        }
      }
      // Also for a box that is left out, so that the two keep alternating.
      hopper::commit_stores();
    }
    // The next store starts with the first box, and expects it to be the older one.
    if constexpr (boxes % 2 != 0) hopper::commit_stores();
  }

  /// The swizzle follows the address, and a box starts on a line but not always on eight.
  template <class T, class Part>
  TENON_INLINE static void fill(std::uint32_t box, int lane, const Part& part) {
    using rows_of = typename Part::row_map;
    using cols_of = typename Part::col_map;
    std::byte* const memory = work_item::local_memory() - shared_address(work_item::local_memory());
    for_each_run<Part>([&](int i, int j, auto /*run*/) TENON_INLINE_LAMBDA {
      const int line = box / line_bytes + rows_of::position(lane, 0) + rows_of::position(0, i) % 8;
      const int own = swizzled(line, cols_of::position(lane, 0) * sizeof(T));
      aligned_array<T, 2> pair;
      convert_two(pair.values, part.get(i, j), part.get(i, j + 1));
      write_aligned(memory + (own ^ cols_of::position(0, j) * int{sizeof(T)}) +
                        rows_of::position(0, i) / 8 * 8 * line_bytes,
                    pair);
    });
  }
};

/// A declared output, for a warp whose subtile ends before row `end` of the tile.
template <int Index, class Arguments>
TENON_INLINE auto mapped_output(const Arguments& arguments, const block_tile& tile, int end) {
  const tma_matrix& maps = arguments.output_maps[Index];
  const auto layer = layer_of_problem(maps, get<Index>(arguments.outputs), tile.problem);
  // A map cannot stop at the end of a range, where the next problem's rows start.
  const bool overruns = arguments.tiles.cuts_rows() && end > tile.rows;
  tma_store<std::decay_t<decltype(layer)>> store{overruns ? nullptr : maps.map_for(tile.problem),
                                                 layer};
  if constexpr (Arguments::has_narrow_tiles) {
    if (arguments.own_cols() % 64 != 0 && tile.col + tile.cols < arguments.tiles.schedule.n) {
      const narrow_map& narrow = arguments.narrow_maps[Index];
      store.map = narrow.layers_in_8_cols != 0 ? &narrow.map : nullptr;
      store.first_col = static_cast<int>(tile.col);
      if constexpr (std::is_same_v<decltype(store.layer), int>)
        store.layer = store.first_col / 8 * narrow.layers_in_8_cols;
    }
  }
  return output_of<Index>(arguments.outputs, tile.problem, store);
}

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
#endif
