// How the generic pipeline lays out a stage, and how a sub-group multiplies its share of one.
#pragma once

#include <cstddef>
#include <type_traits>

#include "tenon/matrix/mad.hpp"
#include "tenon/pipeline/common/chunk_copy.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// Count rows of A or columns of B, Depth deep, in local memory, in either orientation. Lanes read
/// lines that are Spacing apart at the same time, so padding after that many lines shifts them to
/// other banks.
template <class T, int Count, int Depth, int Spacing>
struct local_slab {
  static constexpr int count = Count;
  static constexpr int depth = Depth;
  // Doubles are read four from a line at a time, which needs twice the shift.
  static constexpr int padding = (sizeof(T) == 8 ? 2 : 1) * chunk_bytes / int{sizeof(T)};
  static constexpr int size = Count * Depth + max(Count, Depth) / Spacing * padding;

  T* data;
  bool k_major;
  bool is_second;

  template <bool KMajor>
  TENON_INLINE static constexpr int line_start(int line) {
    return KMajor ? line * Depth + line / Spacing * padding
                  : line * (Count + (Spacing == 1 ? padding : 0));
  }

  /// The place of element (i, k).
  template <bool KMajor>
  TENON_INLINE const T* at(int i, int k) const {
    return data + (KMajor ? line_start<true>(i) + k : line_start<false>(k) + i);
  }
};

/// A product keeps its sums where the accumulator has them, or else has collect() move them there.
struct summed_in_place {
  template <class Item>
  TENON_INLINE explicit summed_in_place(const Item& /*item*/) {}
  template <class Item, class Sums>
  TENON_INLINE static void collect(const Item& /*item*/, Sums& /*total*/, void* /*staging*/) {}
};

/// A share's product on joint_matrix tiles.
template <class Item, class A, class B, int Rows, int Cols, int Depth>
struct tile_product : summed_in_place {
  using summed_in_place::summed_in_place;
  using group = basic_sub_group<Item>;
  using sums =
      fragment_of<joint_matrix<group, sum_type<first_of<A>>, use::accumulator, Rows, Cols>>;

  template <bool AKMajor, bool BKMajor, class SlabA, class SlabB>
  TENON_INLINE static void add(const Item& item, sums& total, const SlabA& a, int row,
                               const SlabB& b, int col) {
    with_real_types<A, B>(a.is_second, b.is_second, [&](auto left, auto right) TENON_INLINE_LAMBDA {
      add_as<typename decltype(left)::type, typename decltype(right)::type, AKMajor, BKMajor>(
          item, total, a, row, b, col);
    });
  }

 private:
  template <class Left, class Right, bool AKMajor, bool BKMajor, class SlabA, class SlabB>
  TENON_INLINE static void add_as(const Item& item, sums& total, const SlabA& a, int row,
                                  const SlabB& b, int col) {
    constexpr int step = 32 / int{sizeof(stored_type<A>)};
    constexpr layout a_layout = AKMajor ? layout::row_major : layout::col_major;
    constexpr layout b_layout = BKMajor ? layout::col_major : layout::row_major;
    using tiles = typename Item::tiles;
    TENON_UNROLL_ON_GPU
    for (int k = 0; k < Depth; k += step) {
      fragment_of<joint_matrix<group, Left, use::a, Rows, step, a_layout>> left;
      fragment_of<joint_matrix<group, Right, use::b, step, Cols, b_layout>> right;
      tiles::template load_shared<a_layout>(
          item, left, reinterpret_cast<const stored_type<Left>*>(a.template at<AKMajor>(row, k)),
          SlabA::template line_start<AKMajor>(1));
      tiles::template load_shared<b_layout>(
          item, right, reinterpret_cast<const stored_type<Right>*>(b.template at<BKMajor>(col, k)),
          SlabB::template line_start<BKMajor>(1));
      if constexpr (std::is_same_v<A, precision::tf32>) {
        // The instruction would truncate, which biases every sum towards zero.
        remap(item, left, left, [](float x) { return round_to_tf32(x); });
        remap(item, right, right, [](float x) { return round_to_tf32(x); });
      }
      tiles::template mad<Left, Right>(item, total, left, right);
    }
  }
};

/// A share's product in f32, which GPUs' matrix units lack: each lane reads its own rows of A and
/// columns of B from local memory, four floats at a time, and forms their outer product.
template <class Item, int Rows, int Cols, int Depth>
struct outer_product : summed_in_place {
  using summed_in_place::summed_in_place;
  static constexpr int lanes_across = max(1, Item::lanes / 4);
  using map =
      lane_map<axis_map<4, Item::lanes / lanes_across, lanes_across>, axis_map<4, lanes_across, 1>>;
  using sums = fragment<float, map, Rows, Cols>;

  template <bool AKMajor, bool BKMajor, class SlabA, class SlabB>
  TENON_INLINE static void add(const Item& item, sums& total, const SlabA& a, int row,
                               const SlabB& b, int col) {
    TENON_UNROLL_ON_GPU
    for (int k = 0; k < Depth; k += 4) {
      float left[sums::local_rows][4];
      float right[sums::local_cols][4];
      read<typename map::row_map, AKMajor>(item.lane(), left, a, row, k);
      read<typename map::col_map, BKMajor>(item.lane(), right, b, col, k);
      TENON_UNROLL_ON_GPU
      for (int d = 0; d < 4; ++d) {
        sums::for_each(item.lane(),
                       [&](int i, int j, int /*row*/, int /*col*/) TENON_INLINE_LAMBDA {
                         total.set(i, j, left[i][d] * right[j][d] + total.get(i, j));
                       });
      }
    }
  }

 private:
  template <class Axis, bool KMajor, int Count, class Slab>
  TENON_INLINE static void read(int lane, float (&to)[Count][4], const Slab& slab, int first,
                                int k) {
    const float* const own = slab.template at<KMajor>(first + Axis::position(lane, 0), k);
    TENON_UNROLL_ON_GPU
    for (int i = 0; i < Count; i += 4) {
      const int step = Axis::position(0, i);
      TENON_UNROLL
      for (int line = 0; line < 4; ++line) {
        const auto loaded = read_aligned<aligned_array<float, 4>>(
            own + (KMajor ? Slab::template line_start<true>(step + line)
                          : Slab::template line_start<false>(line) + step));
        TENON_UNROLL
        for (int e = 0; e < 4; ++e) (KMajor ? to[i + line][e] : to[i + e][line]) = loaded.values[e];
      }
    }
  }
};

}  // namespace detail
TENON_END_NAMESPACE
