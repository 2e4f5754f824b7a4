// Tiles on a CPU, where one lane holds them whole.
#pragma once

#include <type_traits>

#include "tenon/backend/cpu/amx.hpp"
#include "tenon/backend/cpu/neon_matrix.hpp"
#include "tenon/backend/cpu/register_tile.hpp"
#include "tenon/backend/cpu/vector_copy.hpp"
#include "tenon/backend/generic/multiply.hpp"
#include "tenon/backend/generic/transfer.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

/// A is row-major. B interleaves Depth rows, as dot products read them, and its columns, like the
/// accumulator's, are padded to whole vectors.
template <use Use, int Depth, int Width>
using cpu_map = std::conditional_t<Use == use::a, lane_map<axis_map<1>, axis_map<Depth>>,
                                   lane_map<axis_map<Use == use::b ? Depth : 1>, axis_map<Width>>>;

/// Amx is void, the AMX instructions, or a host model of them.
template <class Amx>
struct cpu_tiles {
#ifdef TENON_NEON_MATRIX
  static constexpr bool has_matrix_unit = true;
#else
  static constexpr bool has_matrix_unit = !std::is_void_v<Amx>;
#endif

  template <class T>
  static constexpr bool on_matrix_unit =
      has_matrix_unit && is_one_of<T, bfloat16, std::int8_t, std::uint8_t>;

  template <class T>
  static constexpr int depth = dot_product<T, T>::exists || on_matrix_unit<T> ? per_word<T> : 1;

  template <class T, use Use>
  using map = cpu_map<Use, depth<T>, simd_width<sum_type<T>>>;

  template <class A, class Sum>
  static constexpr bool sums_in = std::is_same_v<Sum, sum_type<A>>;

  template <layout Layout, class Group, class Fragment, class T>
  TENON_HOST_INLINE static void load(const Group& /*group*/, Fragment& tile, const T* first,
                                     index_t stride) {
    if constexpr (keeps_lines<Layout, Fragment>) {
      for_each_line<Fragment>([&](int line, int slot, int length) TENON_INLINE_LAMBDA {
        convert_run(tile.registers + slot, first + line * stride, length);
      });
    } else {
      load_elements<Layout>(0, tile, first, 0, stride, everywhere{});
    }
  }

  template <layout Layout, class Group, class Fragment, class T>
  TENON_HOST_INLINE static void load_shared(const Group& group, Fragment& tile, const T* first,
                                            int stride) {
    load<Layout>(group, tile, first, stride);
  }

  template <layout Layout, class Group, class Fragment, class T>
  TENON_HOST_INLINE static void store(const Group& /*group*/, const Fragment& tile, T* first,
                                      index_t stride) {
    if constexpr (keeps_lines<Layout, Fragment>) {
      for_each_line<Fragment>([&](int line, int slot, int length) TENON_INLINE_LAMBDA {
        convert_run(first + line * stride, tile.registers + slot, length);
      });
    } else {
      store_elements<Layout>(0, tile, first, 0, stride, everywhere{});
    }
  }

  template <class Group, class Fragment, class T>
  TENON_HOST_INLINE static void fill([[maybe_unused]] const Group& group, Fragment& tile, T value) {
    if constexpr (sizeof(T) >= 4 && Fragment::slots % simd_width<T> == 0 && !Fragment::padded) {
      // Store whole vectors, as the product loads them, or g++ keeps the tile in memory.
      repeat<Fragment, Fragment::slots / simd_width<T>>([&](int i) TENON_INLINE_LAMBDA {
        simd_store(tile.registers + i * simd_width<T>, simd_broadcast(&value));
      });
    } else {
      fill_elements(group, tile, value);
    }
  }

  /// sums += a·b, where A and B name the operands' types.
  template <class A, class B, class Group, class Sums, class Left, class Right>
  TENON_HOST_INLINE static void mad(const Group& group, Sums& sums, const Left& a, const Right& b) {
    if constexpr (std::is_same_v<A, precision::tf32>) {
      mad<float, float>(group, sums, truncated_to_tf32(group, a), truncated_to_tf32(group, b));
    } else if constexpr (on_matrix_unit<A> && !std::is_void_v<Amx>) {
      if constexpr (dot_product<A, B>::exists) {
        if (!Amx::usable()) return multiply_in_registers(sums, a, b);
      }
      multiply_on_amx<Amx>(sums, a, b);
#ifdef TENON_NEON_MATRIX
    } else if constexpr (on_matrix_unit<A>) {
      multiply_by_grid<neon_matrix_instruction<A, B>>(group, sums, a, b);
#endif
    } else if constexpr (dot_product<A, B>::exists) {
      multiply_in_registers(sums, a, b);
    } else {
      multiply_in_registers(sums, widened(a), widened(b));
    }
  }

  TENON_HOST_INLINE static void prefetch(const void* address, int level) {
    if (level == 1) {
      __builtin_prefetch(address, 0, 3);
    } else if (level == 2) {
      __builtin_prefetch(address, 0, 2);
    } else {
      __builtin_prefetch(address, 0, 1);
    }
  }

 private:
  /// Whether the fragment stores its elements in the order of this memory layout.
  template <layout Layout, class Fragment>
  static constexpr bool keeps_lines =
      Fragment::row_map::run == 1
          ? Layout == layout::row_major
          : Layout == layout::ext_intel_packed && Fragment::rows % Fragment::row_map::run == 0;

  /// Calls f(0) to f(Count - 1). Only a tile that could live in registers is worth unrolling for.
  template <class Fragment, int Count, class F>
  TENON_HOST_INLINE static void repeat(F f) {
    if constexpr (sizeof(Fragment) <= 32 * simd_bytes) {
      static_for<Count>(f);
    } else {
      for (int i = 0; i < Count; ++i) f(i);
    }
  }

  /// Calls f(line, its first slot, its length).
  template <class Fragment, class F>
  TENON_HOST_INLINE static void for_each_line(F f) {
    constexpr int depth = Fragment::row_map::run;
    repeat<Fragment, Fragment::rows / depth>([&](int line) TENON_INLINE_LAMBDA {
      f(line, Fragment::slot(line * depth, 0), Fragment::cols * depth);
    });
  }

  template <class Fragment>
  TENON_HOST_INLINE static auto widened(const Fragment& tile) {
    fragment<float, typename Fragment::map, Fragment::rows, Fragment::cols> wide;
    convert_run(wide.registers, tile.registers, Fragment::slots);
    return wide;
  }

  /// Calls f(constant size, start) for nearly equal pieces, none above Most, that cover Extent.
  template <int Extent, int Most, class F>
  TENON_HOST_INLINE static void for_each_piece(F f) {
    constexpr int pieces = ceil_div(Extent, Most);
    constexpr int size = Extent / pieces;
    constexpr int larger = Extent % pieces;
    if constexpr (larger != 0) {
      for (int i = 0; i < larger; ++i) f(constant<size + 1>{}, i * (size + 1));
    }
    for (int i = larger; i < pieces; ++i) f(constant<size>{}, i * size + larger);
  }

  /// Splits the accumulator into register tiles, and runs the micro-kernel over all of K for each.
  template <class Sums, class Left, class Right>
  TENON_HOST_INLINE static void multiply_in_registers(Sums& sums, const Left& a, const Right& b) {
    for_each_piece<Sums::atom_cols, register_tile_vectors>(
        [&](auto vectors, int first) TENON_INLINE_LAMBDA {
          constexpr int across = decltype(vectors)::value;
          for_each_piece<Sums::rows, register_tile_rows * register_tile_vectors / across>(
              [&](auto rows, int row) TENON_INLINE_LAMBDA {
                multiply_piece<decltype(rows)::value, across>(sums, a, b, row,
                                                              first * Sums::col_map::run);
              });
        });
  }

  template <int Rows, int Vectors, class Sums, class Left, class Right>
  TENON_HOST_INLINE static void multiply_piece(Sums& sums, const Left& a, const Right& b, int row,
                                               int col) {
    register_tile<typename Left::value_type, typename Right::value_type, Rows, Vectors> tile;
    tile.for_each([&](auto& sum, int i, int j)
                      TENON_INLINE_LAMBDA { sum = simd_load(sums.atom(row + i, col + j)); });
    tile.multiply(a.atom(row, 0), Left::local_cols, b.atom(0, col),
                  Right::local_cols * Right::row_map::run, Left::atom_cols);
    tile.for_each([&](auto& sum, int i, int j)
                      TENON_INLINE_LAMBDA { simd_store(sums.atom(row + i, col + j), sum); });
  }
};

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
