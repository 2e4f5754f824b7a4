// Tiles on an Intel GPU's sub-group of a known size. The instructions are a parameter, so that a
// host model can stand in.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "tenon/backend/generic/multiply.hpp"
#include "tenon/backend/xe/blocks.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// sums += a·b. Each dpas works on an atom of the sums in place.
template <class Instructions, class A, class B, class Item, class Sums, class Left, class Right>
TENON_INLINE void multiply_by_dpas(const Item& item, Sums& sums, const Left& a, const Right& b) {
  constexpr int lanes = Instructions::lanes;
  constexpr int depth = 32 / int{sizeof(typename Left::value_type)};
  TENON_UNROLL_ON_GPU
  for (int k = 0; k < Left::cols; k += depth) {
    TENON_UNROLL_ON_GPU
    for (int row = 0; row < Sums::rows; row += 8) {
      auto left = cut<8, depth>(a, row, k);
      if constexpr (std::is_same_v<typename Left::map, xe_byte_map>) {
        A bytes[left.slots];
        for_each_byte<decltype(left)>([&](int i, int j, int byte)
                                          TENON_INLINE_LAMBDA { bytes[byte] = left.get(i, j); });
        write_as(left.registers, bytes);
      }
      TENON_UNROLL_ON_GPU
      for (int j = 0; j < Sums::local_cols; ++j) {
        Instructions::template dpas<A, B>(item, sums.atom(row, j), left.registers,
                                          cut<depth, lanes>(b, k, j * lanes).registers);
      }
    }
  }
}

/// An Item's uses_xmx() says whether its device has these instructions. Without them the tiles lie
/// in the same way, so that one kernel type serves both.
template <class Instructions>
struct xe_tiles : transfer_by_map {
  using instructions = Instructions;
  static constexpr int lanes = Instructions::lanes;
  static constexpr bool has_blocks = lanes == 16;

  template <class T, use Use>
  using map = xe_map<T, Use, lanes>;

  template <class A, class Sum>
  static constexpr bool sums_in = std::is_same_v<Sum, sum_type<A>>;

  template <class A, class B, class Item, class Sums, class Left, class Right>
  TENON_INLINE static void mad(const Item& item, Sums& sums, const Left& a, const Right& b) {
    if constexpr (is_one_of<A, fp8_e4m3, fp8_e5m2>) {
      mad<half, half>(item, sums, converted<half, map<half, use::a>>(item, a),
                      converted<half, map<half, use::b>>(item, b));
    } else {
      if constexpr (has_dpas<A, lanes>) {
        if (item.uses_xmx()) return multiply_by_dpas<Instructions, A, B>(item, sums, a, b);
      }
      if constexpr (std::is_same_v<A, precision::tf32>) {
        multiply_by_broadcasts(item, sums, truncated_to_tf32(item, a), truncated_to_tf32(item, b));
      } else {
        multiply_by_broadcasts(item, sums, a, b);
      }
    }
  }

  template <layout Layout, class Item, class Fragment, class T, class Stride>
  TENON_INLINE static void load(const Item& item, Fragment& tile, const T* first, Stride stride) {
    const array_bounds around = lines_around<Layout, Fragment>(first);
    if (!try_load<Layout>(item, tile, first - around.offset, stride, around))
      load_by_map<Layout>(item.lane(), tile, first, stride);
  }

  template <layout Layout, class Item, class Fragment, class T, class Stride>
  TENON_INLINE static void store(const Item& item, const Fragment& tile, T* first, Stride stride) {
    const array_bounds around = lines_around<Layout, Fragment>(first);
    if (!try_store<Layout>(item, tile, first - around.offset, stride, around))
      store_by_map<Layout>(item.lane(), tile, first, stride);
  }

  /// The checked calls, where the hardware can make the checks.
  template <layout Layout, class Item, class Fragment, class T>
  TENON_INLINE static bool try_load(const Item& item, Fragment& tile, const T* base, index_t stride,
                                    const array_bounds& in) {
    if constexpr (block_plan<Layout, Fragment>::exists) {
      return with_surface(item, base, stride, in,
                          [&](const surface& from, int x, int y) TENON_INLINE_LAMBDA {
                            load_blocks<Instructions, Layout>(item, tile, from, x, y);
                          });
    }
    return false;
  }

  template <layout Layout, class Item, class Fragment, class T>
  TENON_INLINE static bool try_store(const Item& item, const Fragment& tile, T* base,
                                     index_t stride, const array_bounds& in) {
    if constexpr (stores_in_blocks<Layout, Fragment>) {
      return with_surface(item, base, stride, in,
                          [&](const surface& to, int x, int y) TENON_INLINE_LAMBDA {
                            store_blocks<Instructions>(item, tile, to, x, y);
                          });
    }
    return false;
  }

  template <int Lines, int Bytes, class Item>
  TENON_INLINE static void prefetch_lines(const Item& item, const std::byte* first, index_t pitch,
                                          int level) {
    if (item.uses_xmx()) prefetch_blocks<Instructions, Lines, Bytes>(first, pitch, level);
  }

 private:
  /// An array that starts on the cache line in which a tile does, and holds it.
  template <layout Layout, class Fragment, class T>
  TENON_INLINE static array_bounds lines_around(const T* first) {
    constexpr place extent = array_bounds::extent<Layout, Fragment>();
    const auto before =
        static_cast<index_t>(reinterpret_cast<std::uintptr_t>(first) % 64 / sizeof(T));
    return {extent.line, max<index_t>(64 / sizeof(T), before + extent.offset), 0, before};
  }

  /// Calls f(surface, byte, line) and returns true, if 2D blocks can serve.
  template <class Item, class T, class F>
  TENON_INLINE static bool with_surface(const Item& item, const T* base, index_t stride,
                                        const array_bounds& in, F f) {
    constexpr index_t size = sizeof(T);
    if (!item.uses_xmx() || !Instructions::is_global(base) || !in.suits_blocks(base, stride))
      return false;
    f(surface{base, static_cast<int>(in.width * size), static_cast<int>(in.height),
              static_cast<int>(stride * size)},
      in.corner().offset * int{size}, in.corner().line);
    return true;
  }
};

}  // namespace detail
TENON_END_NAMESPACE
