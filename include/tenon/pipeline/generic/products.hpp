// How the generic pipeline lays out a stage, and how a sub-group multiplies its subtile.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "tenon/matrix/mad.hpp"
#include "tenon/pipeline/common/chunk_copy.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// Doubles are read four from a line at a time, which needs twice the shift.
TENON_INLINE constexpr int slab_padding(int element_bytes) {
  return (element_bytes == 8 ? 2 : 1) * chunk_bytes / element_bytes;
}

/// Count rows of A or columns of B, Depth deep, in local memory. Lanes read lines that are Spacing
/// apart at the same time, so padding after that many lines moves them to other banks. Swizzling
/// does so by permuting a line's chunks, and then cp.async writes whole sectors.
template <class T, int Count, int Depth, int Spacing, bool Swizzled, class Axes, orientation Known>
struct local_slab {
  using axes = Axes;
  static constexpr orientation known = Known;
  static constexpr int count = Count;
  static constexpr int depth = Depth;
  static constexpr int spacing = Spacing;
  static constexpr int padding = Swizzled ? 0 : slab_padding(sizeof(T));

  T* data;
  bool k_major;
  bool is_second;

  template <bool KMajor>
  TENON_INLINE static constexpr int line_start(int line) {
    return KMajor ? line * Depth + line / Spacing * padding
                  : line * (Count + (Spacing == 1 ? padding : 0));
  }

  /// What a line's offsets are XORed with.
  template <bool KMajor>
  TENON_INLINE static constexpr int swizzle(int line) {
    constexpr int per_chunk = chunk_bytes / int{sizeof(T)};
    constexpr int chunks = Swizzled ? min(8, (KMajor ? Depth : Count) / per_chunk) : 1;
    return (line & 7) * chunks / 8 * per_chunk;
  }

  template <bool KMajor>
  TENON_INLINE static constexpr int index_of(int line, int offset) {
    return line_start<KMajor>(line) + (offset ^ swizzle<KMajor>(line));
  }

  /// The place of element (i, k).
  template <bool KMajor>
  TENON_INLINE const T* at(int i, int k) const {
    return data + (KMajor ? index_of<true>(i, k) : index_of<false>(k, i));
  }

  /// The tile whose corner is that element.
  template <layout Layout, bool KMajor, class Item, class Fragment>
  TENON_INLINE void load(const Item& item, Fragment& tile, int i, int k) const {
    using element = const typename Fragment::value_type;
    if constexpr (Swizzled) {
      Item::tiles::template load_swizzled<Layout>(
          item, tile, [&](place own, place from) TENON_INLINE_LAMBDA {
            return reinterpret_cast<element*>(data) +
                   line_start<KMajor>((KMajor ? i : k) + from.line) +
                   index_of<KMajor>(own.line, (KMajor ? k : i) + from.offset + own.offset);
          });
    } else {
      Item::tiles::template load_shared<Layout>(
          item, tile, reinterpret_cast<element*>(at<KMajor>(i, k)), line_start<KMajor>(1));
    }
  }
};

/// What the generic products share: each has only add_slabs, for one pair of orientations.
template <class Product>
struct generic_product {
  template <class Group>
  TENON_INLINE explicit generic_product(const Group& /*group*/) {}
  template <class Sums>
  TENON_INLINE static void begin(Sums& /*total*/) {}

  template <bool Adds, class Group, class Sums, class SlabA, class SlabB>
  TENON_INLINE void add(Group& group, Sums& total, const SlabA& a, const SlabB& b) {
    if constexpr (!Adds) static_cast<Product&>(*this).clear(group.item, total);
    with_orientation<SlabA::known>(a.k_major, [&](auto left) TENON_INLINE_LAMBDA {
      with_orientation<SlabB::known>(b.k_major, [&](auto right) TENON_INLINE_LAMBDA {
        static_cast<Product&>(*this)
            .template add_slabs<decltype(left)::value, decltype(right)::value>(
                group.item, total, a, group.row, b, group.col);
      });
    });
  }

  /// `a` is the fragment of an accumulator.
  template <bool Adds, class Group, class Sums, class Factors, class SlabB>
  TENON_INLINE void add_from_registers(Group& group, Sums& total, const Factors& a,
                                       const SlabB& b) {
    if constexpr (!Adds) total.clear();
    with_orientation<SlabB::known>(b.k_major, [&](auto right) TENON_INLINE_LAMBDA {
      Product::template add_fragment<decltype(right)::value>(group.item, total, a, b);
    });
  }

  template <class Group, class Sums>
  TENON_INLINE static void settle(Group& group, Sums& /*total*/) {
    group.settle();
  }

  template <class Item, class Sums>
  TENON_INLINE static void clear(const Item& /*item*/, Sums& total) {
    total.clear();
  }
};

/// A subtile's product on joint_matrix tiles.
template <class Item, class A, class B, int Rows, int Cols>
struct tile_product : generic_product<tile_product<Item, A, B, Rows, Cols>> {
  using generic_product<tile_product>::generic_product;
  using group = basic_sub_group<Item>;
  using sums =
      fragment_of<joint_matrix<group, sum_type<first_of<A>>, use::accumulator, Rows, Cols>>;

  template <bool AKMajor, bool BKMajor, class SlabA, class SlabB>
  TENON_INLINE static void add_slabs(const Item& item, sums& total, const SlabA& a, int row,
                                     const SlabB& b, int col) {
    constexpr layout order = AKMajor ? layout::row_major : layout::col_major;
    with_real_types<A, B>(a.is_second, b.is_second, [&](auto x, auto y) TENON_INLINE_LAMBDA {
      using Left = typename decltype(x)::type;
      TENON_UNROLL_ON_GPU
      for (int k = 0; k < SlabB::depth; k += step) {
        fragment_of<joint_matrix<group, Left, use::a, Rows, step, order>> left;
        a.template load<order, AKMajor>(item, left, row, k);
        add_step<Left, typename decltype(y)::type, BKMajor>(item, total, left, b, col, k);
      }
    });
  }

  template <bool BKMajor, class Factors, class SlabB>
  TENON_INLINE static void add_fragment(const Item& item, sums& total, const Factors& a,
                                        const SlabB& b) {
    fragment_of<joint_matrix<group, A, use::a, Rows, Factors::cols, layout::row_major>> all;
    copy_elements(item, all, a);
    TENON_UNROLL_ON_GPU
    for (int k = 0; k < SlabB::depth; k += step) {
      auto left = cut<Rows, step>(all, 0, k);
      add_step<A, B, BKMajor>(item, total, left, b, 0, k);
    }
  }

 protected:
  static constexpr int step = 32 / int{sizeof(stored_type<A>)};

 private:
  /// The tf32 instruction would truncate, which biases every sum towards zero. Adding half a unit
  /// in floating point keeps NaN with no test, and so takes half of round_to_tf32's instructions.
  TENON_INLINE static float rounded(float x) {
    const auto power = bit_cast<float>(bit_cast<std::uint32_t>(x) & 0xFF800000U);
    return bit_cast<float>(bit_cast<std::uint32_t>(power * 0x1p-11F + x) & 0xFFFFE000U);
  }

  template <class Left, class Right, bool BKMajor, class Fragment, class SlabB>
  TENON_INLINE static void add_step(const Item& item, sums& total, Fragment& left, const SlabB& b,
                                    int col, int k) {
    constexpr layout order = BKMajor ? layout::col_major : layout::row_major;
    fragment_of<joint_matrix<group, Right, use::b, step, Cols, order>> right;
    b.template load<order, BKMajor>(item, right, col, k);
    if constexpr (std::is_same_v<A, precision::tf32>) {
      remap(item, left, left, [](float x) { return rounded(x); });
      remap(item, right, right, [](float x) { return rounded(x); });
    }
    Item::tiles::template mad<Left, Right>(item, total, left, right);
  }
};

/// A tile_product with a software pipeline, for the middle steps of a GEMM's whole tiles.
template <class Item, class A, class B, int Rows, int Cols>
struct pipelined_product : tile_product<Item, A, B, Rows, Cols> {
  using base = tile_product<Item, A, B, Rows, Cols>;
  using base::base;
  static constexpr bool has_own_loop = true;

  template <class Group>
  TENON_INLINE static bool add_steps(Group& group, typename base::sums& total) {
    const index_t steps = group.stages.steady_steps();
    if (steps == 0) return false;
    const auto a = group.stages.template slab<0>();
    const auto b = group.stages.template slab<1>();
    with_orientation<decltype(a)::known>(a.k_major, [&](auto left) TENON_INLINE_LAMBDA {
      with_orientation<decltype(b)::known>(b.k_major, [&](auto right) TENON_INLINE_LAMBDA {
        using left_major = decltype(left);
        using right_major = decltype(right);
        with_real_types<A, B>(a.is_second, b.is_second, [&](auto x, auto y) TENON_INLINE_LAMBDA {
          run<typename decltype(x)::type, typename decltype(y)::type, left_major::value,
              right_major::value>(group, total, steps);
        });
      });
    });
    return false;
  }

 private:
  template <class Left, class Right, bool AKMajor, bool BKMajor, class Group>
  TENON_INLINE static void run(Group& group, typename base::sums& total, index_t steps) {
    constexpr int step = base::step;
    constexpr layout of_a = AKMajor ? layout::row_major : layout::col_major;
    constexpr layout of_b = BKMajor ? layout::col_major : layout::row_major;
    struct factors {
      fragment_of<joint_matrix<typename base::group, Left, use::a, Rows, step, of_a>> left;
      fragment_of<joint_matrix<typename base::group, Right, use::b, step, Cols, of_b>> right;
    };
    constexpr int parts = decltype(group.stages.template slab<1>())::depth / step;
    group.stages.template run_steadily<AKMajor, BKMajor, parts>(
        steps,
        [&](const auto& a, const auto& b, int part) TENON_INLINE_LAMBDA {
          factors found;
          a.template load<of_a, AKMajor>(group.item, found.left, group.row, part * step);
          b.template load<of_b, BKMajor>(group.item, found.right, group.col, part * step);
          return found;
        },
        [&](factors& found) TENON_INLINE_LAMBDA {
          Item::tiles::template mad<Left, Right>(group.item, total, found.left, found.right);
        });
  }
};

/// A subtile's product in f32, which GPUs' matrix units lack: each lane reads its own rows of A and
/// columns of B from local memory, four floats at a time, and forms their outer product.
template <class Item, int Rows, int Cols>
struct outer_product : generic_product<outer_product<Item, Rows, Cols>> {
  using generic_product<outer_product>::generic_product;
  static constexpr int lanes_across = max(1, Item::lanes / 4);
  using map =
      lane_map<axis_map<4, Item::lanes / lanes_across, lanes_across>, axis_map<4, lanes_across, 1>>;
  using sums = fragment<float, map, Rows, Cols>;
  static_assert(!sums::padded, "tenon: a subtile of floats needs a column for each lane.");

  template <bool AKMajor, bool BKMajor, class SlabA, class SlabB>
  TENON_INLINE static void add_slabs(const Item& item, sums& total, const SlabA& a, int row,
                                     const SlabB& b, int col) {
    TENON_UNROLL_ON_GPU
    for (int k = 0; k < SlabB::depth; k += 4) {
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
