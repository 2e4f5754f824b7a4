// Results that leave by TMA, while their warp goes on to the next tile. All
// multiprocessors end their tiles together, so L2 takes those stores slowly.
#pragma once

#include <cstdint>

#include "tenon/pipeline/common/warp_store.hpp"
#include "tenon/pipeline/hopper/layout.hpp"

#ifdef TENON_HOPPER_PASS
TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

/// A warp's epilogue_staging serves as two boxes of 16 swizzled lines, which take turns.
struct tma_store {
  /// Null unless the body named its result, and that suits the engine.
  const tensor_map* map;
  int layer;

  /// Goes before any other use of the piece.
  TENON_INLINE static void settle() { wait_for_boxes<0>(); }

  /// Returns false, having done nothing, if the warp must store them itself.
  template <class Fragment>
  TENON_INLINE bool store(const warp_store<Fragment, work_item>& from) const {
    using Value = typename Fragment::value_type;
    if (map == nullptr) return false;
    if (from.to.element_bytes == sizeof(Value)) {
      store_as<Value>(from);
    } else if constexpr (std::is_same_v<Value, float>) {
      with_type<bfloat16, half>(from.to.first.type, [&](auto tag) TENON_INLINE_LAMBDA {
        store_as<typename decltype(tag)::type>(from);
      });
    }
    return true;
  }

 private:
  template <int Pending>
  TENON_INLINE static void wait_for_boxes() {
    hopper::wait_for_store_reads<Pending>();
    work_item::sub_group_barrier();
  }

  template <class T, class Fragment>
  TENON_INLINE void store_as(const warp_store<Fragment, work_item>& from) const {
    constexpr int width = line_bytes / int{sizeof(T)};
    constexpr int across = Fragment::cols / width;
    constexpr int box_bytes = result_box_lines * line_bytes;
    constexpr int boxes = Fragment::rows / result_box_lines * across;
    TENON_UNROLL
    for (int box = 0; box < boxes; ++box) {
      const int row = box / across * result_box_lines;
      const int col = box % across * width;
      // The engine drops what lies outside the matrix, but beyond a narrowed tile lies another.
      if (col < from.place.cols) {
        const std::uint32_t place = shared_address(from.staged.data) + box % 2 * box_bytes;
        wait_for_boxes<boxes % 2 == 0 ? 1 : 0>();
        fill<T>(place, from.lane, cut<result_box_lines, width>(from.values, row, col));
        hopper::async_proxy_fence();
        work_item::sub_group_barrier();
        if (hopper::elect_one()) {
          hopper::tensor_store(*map, place, static_cast<int>(from.place.col) + col,
                               static_cast<int>(from.place.row) + row, layer);
        }
      }
      // Also for a box that is left out, so that the two places keep their turns.
      hopper::commit_stores();
    }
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

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
#endif
