// Tiles on an NVIDIA warp. The instructions are a parameter, so that a host model can stand in.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tenon/backend/generic/multiply.hpp"
#include "tenon/backend/generic/plain_memory.hpp"
#include "tenon/backend/generic/transfer.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// Every mma.sync operand is made of one kind of atom: eight lines, each held by four neighbouring
/// lanes with Run elements apiece. A's and the accumulator's lines are rows, and B's are columns.
template <use Use, int Run>
using warp_map = std::conditional_t<Use == use::b, lane_map<axis_map<Run, 4, 1>, axis_map<1, 8, 4>>,
                                    lane_map<axis_map<1, 8, 4>, axis_map<Run, 4, 1>>>;

template <class Instructions, class A, class B, int M, int K>
struct mma_instruction {
  static constexpr int m = M;
  static constexpr int n = 8;
  static constexpr int k = K;

  template <class Group, class Sums, class Left, class Right>
  TENON_INLINE static void mad(const Group& warp, Sums& sums, const Left& a, const Right& b) {
    using operand = std::conditional_t<std::is_same_v<A, double>, double, std::uint32_t>;
    operand left[Left::register_count];
    operand right[Right::register_count];
    // PTX orders A's registers by atom, column-major.
    TENON_UNROLL_ON_GPU
    for (int i = 0; i < Left::register_count; ++i) {
      left[i] = bit_cast<operand>(
          a.registers[i % Left::atom_rows * Left::atom_cols + i / Left::atom_rows]);
    }
    TENON_UNROLL_ON_GPU
    for (int i = 0; i < Right::register_count; ++i) right[i] = bit_cast<operand>(b.registers[i]);
    Instructions::template mma<A, B>(warp, sums.registers, left, right);
  }
};

template <class Instructions>
struct warp_tiles : transfer_by_map {
  static constexpr int capability = Instructions::capability;

  template <class T, use Use>
  using map = warp_map<Use, Use == use::accumulator              ? 2
                            : std::is_same_v<T, precision::tf32> ? 1
                                                                 : per_word<T>>;

  /// Whether products of A can be summed in Sum directly.
  template <class A, class Sum>
  static constexpr bool sums_in =
      std::is_same_v<Sum, sum_type<A>> ||
      (capability >= 80 && std::is_same_v<A, half> && std::is_same_v<Sum, half>);

  template <class A, class B, class Group, class Sums, class Left, class Right>
  TENON_INLINE static void mad(const Group& warp, Sums& sums, const Left& a, const Right& b) {
    constexpr bool is_tf32 = std::is_same_v<A, precision::tf32>;
    if constexpr (capability < 80 && is_tf32) {
      multiply_by_shuffles(warp, sums, truncated_to_tf32(warp, a), truncated_to_tf32(warp, b));
    } else if constexpr (capability < 80 || std::is_same_v<A, float>) {
      multiply_by_shuffles(warp, sums, a, b);
    } else if constexpr (!Instructions::has_fp8 && is_one_of<A, fp8_e4m3, fp8_e5m2>) {
      mad<half, half>(warp, sums, converted<half, map<half, use::a>>(warp, a),
                      converted<half, map<half, use::b>>(warp, b));
    } else if constexpr (std::is_same_v<A, double>) {
      constexpr int m = capability >= 90 && Sums::atom_rows % 2 == 0 ? 16 : 8;
      multiply_by_grid<mma_instruction<Instructions, A, B, m, 4>>(warp, sums, a, b);
    } else {
      constexpr int atoms_deep = std::is_integral_v<A> && Left::atom_cols == 1 ? 1 : 2;
      constexpr int k = atoms_deep * Left::col_map::span;
      multiply_by_grid<mma_instruction<Instructions, A, B, 16, k>>(warp, sums, a, b);
    }
  }

  template <layout Layout, class Group, class Fragment, class T, class Stride>
  TENON_INLINE static void load(const Group& warp, Fragment& tile, const T* first, Stride stride) {
    if constexpr (suits_ldmatrix<Layout, Fragment>()) {
      if (Instructions::is_shared(first)) {
        if (__builtin_expect(lines_aligned(first, stride, 16), 1)) {
          load_shared<Layout>(warp, tile, first, static_cast<int>(stride));
        } else {
          tile = load_unaligned<Layout, Fragment>(warp.lane(), first, stride);
        }
        return;
      }
      if constexpr (lines_match<Layout, Fragment>) {
        load_by_lines<Layout>(warp, tile, first, stride);
        return;
      }
    }
    load_by_map<Layout>(warp.lane(), tile, first, stride);
  }

  /// The load for local memory whose lines are known to start on 16 bytes.
  template <layout Layout, class Group, class Fragment, class T>
  TENON_INLINE static void load_shared(const Group& warp, Fragment& tile, const T* first,
                                       int stride) {
    if constexpr (suits_ldmatrix<Layout, Fragment>()) {
      load_atoms<Layout>(warp, tile, [=](place own, place at) TENON_INLINE_LAMBDA {
        return first + (own.line * stride + own.offset) + (at.line * stride + at.offset);
      });
    } else {
      load_by_map<Layout>(warp.lane(), tile, first, stride);
    }
  }

  /// The same for lines whose chunks are permuted. address(own, at) finds the sum of two places, of
  /// which the second is a constant, and lies on a multiple of eight lines.
  template <layout Layout, class Group, class Fragment, class Address>
  TENON_INLINE static void load_swizzled(const Group& warp, Fragment& tile, Address address) {
    if constexpr (suits_ldmatrix<Layout, Fragment>()) {
      load_atoms<Layout>(warp, tile, address);
    } else {
      Fragment::for_each(warp.lane(), [&](int i, int j, int row, int col) TENON_INLINE_LAMBDA {
        tile.set(i, j,
                 *address(place_of<typename Fragment::value_type, Layout>(row, col), place{0, 0}));
      });
    }
  }

  TENON_INLINE static void prefetch(const void* address, int level) {
    Instructions::prefetch(address, level);
  }

 private:
  /// Up to 2×2 atoms at once, in the order in which mma.sync wants their registers.
  template <layout Layout, class Group, class Fragment, class Address>
  TENON_INLINE static void load_atoms(const Group& warp, Fragment& tile, Address address) {
    using T = typename Fragment::value_type;
    using row_map = typename Fragment::row_map;
    using col_map = typename Fragment::col_map;
    constexpr int down = Fragment::atom_rows % 2 == 0 ? 2 : 1;
    constexpr int across = Fragment::atom_cols % 2 == 0 ? 2 : 1;
    const int atom = warp.lane() / 8 % (down * across);
    place own = place_of<T, Layout>(atom % down * row_map::span, atom / down * col_map::span);
    own.line += warp.lane() % 8;
    TENON_UNROLL_ON_GPU
    for (int i = 0; i < Fragment::atom_rows; i += down) {
      TENON_UNROLL_ON_GPU
      for (int j = 0; j < Fragment::atom_cols; j += across) {
        std::uint32_t words[down * across];
        Instructions::template ldmatrix<!lines_match<Layout, Fragment>>(
            warp, words, address(own, place_of<T, Layout>(i * row_map::span, j * col_map::span)));
        TENON_UNROLL_ON_GPU
        for (int w = 0; w < down * across; ++w) {
          tile.registers[(i + w % down) * Fragment::atom_cols + j + w / down] =
              bit_cast<typename Fragment::register_type>(words[w]);
        }
      }
    }
  }

  /// Not inlined, or nvcc hoists this rare path's addresses out of the caller's loop, and spills
  /// the accumulators.
  template <layout Layout, class Fragment, class T>
  TENON_DEVICE TENON_NO_INLINE static Fragment load_unaligned(int lane, const T* first,
                                                              index_t stride) {
    Fragment tile;
    load_elements<Layout>(lane, tile, first, 0, stride, everywhere{});
    return tile;
  }

  /// A global load takes a cycle for each cache line that it touches. So if the tile is wide
  /// enough, each lane loads 64 bits, covering two atoms, and shuffles sort the words out.
  template <layout Layout, class Group, class Fragment, class T, class Stride>
  TENON_INLINE static void load_by_lines(const Group& warp, Fragment& tile, const T* first,
                                         Stride stride) {
    constexpr bool by_rows = Layout == layout::row_major;
    constexpr int down = by_rows ? Fragment::atom_rows : Fragment::atom_cols;
    constexpr int along = by_rows ? Fragment::atom_cols : Fragment::atom_rows;
    constexpr int wide = along % 2 == 0 ? 2 : 1;
    const int quad = warp.lane() % 4;
    const T* const own = first + (warp.lane() / 4 * stride + quad * wide * per_word<T>);
    const bool aligned = lines_aligned(first, stride, 4 * wide);
    TENON_UNROLL_ON_GPU
    for (int atom = 0; atom < down * along; atom += wide) {
      const T* const from = own + atom / along * 8 * stride + atom % along * 4 * per_word<T>;
      auto words = bit_cast<aligned_array<std::uint32_t, wide>>(
          Instructions::template load_words<sizeof(T), wide>(from, aligned));
      if constexpr (wide == 2) {
        // Lane q of four holds words 2q and 2q + 1 of a line, and needs words q and q + 4.
        const auto [even, odd] = words.values;
        const int source = warp.lane() - quad + quad / 2 + quad % 2 * 2;
        const std::uint32_t one = warp.shuffle(quad < 2 ? even : odd, source);
        const std::uint32_t other = warp.shuffle(quad < 2 ? odd : even, source ^ 2);
        words = {{quad % 2 == 0 ? one : other, quad % 2 == 0 ? other : one}};
      }
      TENON_UNROLL_ON_GPU
      for (int i = atom; i < atom + wide; ++i) {
        tile.registers[by_rows ? i : i % along * down + i / along] =
            bit_cast<typename Fragment::register_type>(words.values[i - atom]);
      }
    }
  }

  template <layout Layout, class Fragment>
  static constexpr bool lines_match =
      (Layout == layout::row_major) == (Fragment::row_map::lanes == 8);

  /// ldmatrix gives each lane 32 bits of an atom, and can transpose 16-bit elements only.
  template <layout Layout, class Fragment>
  TENON_INLINE static constexpr bool suits_ldmatrix() {
    constexpr int size = sizeof(typename Fragment::value_type);
    return capability >= 75 && Layout != layout::ext_intel_packed && !Fragment::padded &&
           Fragment::map::atom_slots * size == 4 && (lines_match<Layout, Fragment> || size == 2);
  }
};

}  // namespace detail
TENON_END_NAMESPACE
