// Tiles on Intel's XMX and AMX, as grids of SPIR-V matrices. Those that the hardware has no type or
// shape for are emulated.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tenon/backend/sycl/columns.hpp"
#include "tenon/backend/sycl/spirv_fragment.hpp"
#include "tenon/backend/tile_shapes.hpp"
#include "tenon/backend/xe/blocks.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// Instructions is SPIR-V's, or a host model of them.
template <class Instructions, architecture Arch = Instructions::arch>
struct spirv_tiles : column_tiles {
  static constexpr bool has_blocks = Arch == architecture::intel_xmx16;

 private:
  using xe = typename Instructions::blocks;
  static constexpr bool on_gpu = Arch != architecture::amx;
  template <class A>
  static constexpr bool has_instructions =
      facts_of(Arch, matrix_type_of<A>).native && !is_one_of<A, float, double>;

  template <class Operand, use Use, int Rows, int Cols>
  struct pieces {
    static constexpr bool is_sum = Use == use::accumulator;
    static constexpr bool has_type =
        is_sum ? is_one_of<Operand, float, std::int32_t>
               : has_instructions<Operand> && !std::is_same_v<Operand, std::int32_t>;
    static constexpr tile_facts facts =
        facts_of(Arch, is_sum ? matrix_type::bf16 : matrix_type_of<Operand>);
    static constexpr int depth = piece_size(Use == use::a ? Cols : Rows, facts.best.k,
                                            max<std::size_t>(facts.step.k, per_word<Operand>));
    static constexpr int rows =
        Use == use::b ? depth : piece_size(Rows, facts.best.m, facts.step.m);
    static constexpr int cols =
        Use == use::a ? depth : piece_size(Cols, facts.best.n, facts.step.n);
    static constexpr bool exist = has_type && rows != 0 && cols != 0 &&
                                  (rows == 8 || !std::is_same_v<Operand, precision::tf32>);
  };

  /// The layouts that the device's compiler has a load for.
  template <layout Layout, class Fragment>
  static constexpr bool can_load() {
    constexpr bool is_narrow = sizeof(typename Fragment::value_type) < 4;
    if constexpr (!is_opaque<Fragment>) {
      return false;
    } else if constexpr (Layout == layout::ext_intel_packed) {
      return Fragment::role == use::b;
    } else if constexpr (Layout == layout::col_major && on_gpu &&
                         Fragment::role != use::accumulator) {
      return is_narrow && (Fragment::role == use::b || (has_blocks && Fragment::piece_rows == 8));
    } else {
      return true;
    }
  }

  /// The limits that sycl_ext_intel_matrix sets on a load or a store.
  template <class T>
  TENON_INLINE static bool suits_instruction(const T* first, index_t stride) {
    // In one test: the pitch is a multiple of 8 up to 2²⁴, and the address one of 4.
    constexpr index_t least = 8 / sizeof(T), allowed = 0xFFFFF8 / sizeof(T);
    const auto beyond = static_cast<std::uint64_t>(stride - least) & ~allowed;
    const auto address = static_cast<std::uint32_t>(reinterpret_cast<std::uintptr_t>(first));
    return __builtin_expect((beyond | (address & 3)) == 0, 1);
  }

  template <class Item, class Fragment>
  TENON_INLINE static auto in_columns(const Item& item, const Fragment& tile) {
    column_fragment<typename Fragment::value_type, Fragment::rows, Fragment::cols> columns;
    remap(item, columns, tile, [](auto x) { return x; });
    return columns;
  }

 public:
  template <class T, class Operand, use Use, int Rows, int Cols,
            class Pieces = pieces<Operand, Use, Rows, Cols>>
  using unmapped = std::conditional_t<
      Pieces::exist,
      spirv_fragment<Instructions, T, Operand, Use, Rows, Cols, Pieces::rows, Pieces::cols>,
      column_fragment<T, Rows, Cols>>;

  template <layout Layout, class Item, class Fragment, class T, class Stride>
  TENON_INLINE static void load(const Item& item, Fragment& tile, const T* first, Stride stride) {
    if constexpr (can_load<Layout, Fragment>()) {
      if (suits_instruction(first, stride)) {
        return for_each_piece<Layout, Fragment>([&](int number, place at) TENON_INLINE_LAMBDA {
          tile.pieces[number] = Fragment::matrix::template load<Layout>(
              with_hints(first + at.line * stride + at.offset, stride), stride);
        });
      }
    }
    if constexpr (is_opaque<Fragment> && on_gpu) {
      load_slowly<Layout>(tile, first, stride, whole<Layout, Fragment>());
    } else {
      column_tiles::load<Layout>(item, tile, first, stride);
    }
  }

  template <layout Layout, class Item, class Fragment, class T, class Stride>
  TENON_INLINE static void store(const Item& item, const Fragment& tile, T* first, Stride stride) {
    if constexpr (is_opaque<Fragment>) {
      if constexpr (Layout != layout::ext_intel_packed && Fragment::role == use::accumulator) {
        if (suits_instruction(first, stride)) {
          return for_each_piece<Layout, Fragment>([&](int number, place at) TENON_INLINE_LAMBDA {
            Fragment::matrix::template store<Layout>(
                tile.pieces[number], with_hints(first + at.line * stride + at.offset, stride),
                stride);
          });
        }
      }
    }
    if constexpr (is_opaque<Fragment> && on_gpu) {
      store_slowly<Layout>(tile, first, stride, whole<Layout, Fragment>());
    } else {
      column_tiles::store<Layout>(item, tile, first, stride);
    }
  }

  /// The checked calls. They return false only for an emulated tile.
  template <layout Layout, class Item, class Fragment, class T, class Stride>
  TENON_INLINE static bool try_load(const Item& /*item*/, Fragment& tile, const T* base,
                                    Stride stride, const array_bounds& in) {
    if constexpr (can_load<Layout, Fragment>()) {
      // The instruction always runs, on a stand-in if need be. Behind a branch, the compiler would
      // describe the array anew for each load.
      const bool suits = xe::is_global(base) & in.suits_blocks(base, stride);
      const auto& spare = place_table_of<unsigned_of_size<sizeof(T)>, true>;
      const void* const from = suits ? static_cast<const void*>(base) : &spare;
      const array_bounds own{suits ? in.height : 1, suits ? in.width : spare.stride, in.line,
                             in.offset & -per_word<T>};
      for_each_piece<Layout, Fragment>([&](int number, place at) TENON_INLINE_LAMBDA {
        tile.pieces[number] = Fragment::matrix::template load_checked<Layout>(
            with_hints(as_global(static_cast<const T*>(from)), stride),
            suits ? index_t{stride} : spare.stride, own, at);
      });
      if (__builtin_expect(suits, 1)) return true;
    }
    if constexpr (is_opaque<Fragment>) load_slowly<Layout>(tile, base, stride, in);
    return is_opaque<Fragment>;
  }

  template <layout Layout, class Item, class Fragment, class T, class Stride>
  TENON_INLINE static bool try_store(const Item& /*item*/, const Fragment& tile, T* base,
                                     Stride stride, const array_bounds& in) {
    if constexpr (is_opaque<Fragment>) {
      constexpr int rows = Fragment::piece_rows;
      if constexpr (Layout == layout::row_major && Fragment::role == use::accumulator &&
                    (rows & (rows - 1)) == 0) {
        if (__builtin_expect(xe::is_global(base) && in.suits_blocks(base, stride), 1)) {
          for_each_piece<Layout, Fragment>([&](int number, place at) TENON_INLINE_LAMBDA {
            Fragment::matrix::store_checked(tile.pieces[number],
                                            with_hints(as_global(base), stride), stride, in, at);
          });
          return true;
        }
      }
      store_slowly<Layout>(tile, base, stride, in);
    }
    return is_opaque<Fragment>;
  }

  template <int Lines, int Bytes, class Item>
  TENON_INLINE static void prefetch_lines(const Item& /*item*/, const std::byte* first,
                                          index_t pitch, int level) {
    prefetch_blocks<xe, Lines, Bytes>(first, pitch, level);
  }

  template <class Item, class Fragment, class T>
  TENON_INLINE static void fill(const Item& item, Fragment& tile, T value) {
    if constexpr (is_opaque<Fragment>) {
      Fragment::for_each_piece([&](int number, int /*row*/, int /*col*/) TENON_INLINE_LAMBDA {
        tile.pieces[number] =
            Fragment::matrix::filled(detail::bit_cast<typename Fragment::component>(value));
      });
    } else {
      column_tiles::fill(item, tile, value);
    }
  }

  template <class A, class B, class Item, class Sums, class Left, class Right>
  TENON_INLINE static void mad(const Item& item, Sums& sums, const Left& a, const Right& b) {
    if constexpr (is_opaque<Sums, Left, Right>) {
      static_for<Left::across>([&](auto k) TENON_INLINE_LAMBDA {
        static_for<Sums::down * Sums::across>([&](auto i) TENON_INLINE_LAMBDA {
          sums.pieces[i] = Instructions::template multiply_add<A, B>(
              item, a.pieces[i / Sums::across * Left::across + k],
              b.pieces[k * Sums::across + i % Sums::across], sums.pieces[i]);
        });
      });
    } else {
      auto totals = in_columns(item, sums);
      column_tiles::mad<A, B>(item, totals, in_columns(item, a), in_columns(item, b));
      remap(item, sums, totals, [](auto x) { return x; });
    }
  }

 private:
  /// Calls f(number, its place in memory) for each piece.
  template <layout Layout, class Fragment, class F>
  TENON_INLINE static void for_each_piece(F f) {
    Fragment::for_each_piece([&](int number, int row, int col) TENON_INLINE_LAMBDA {
      f(number, place_of<typename Fragment::value_type, Layout>(row, col));
    });
  }

  template <layout Layout, class Fragment>
  TENON_INLINE static array_bounds whole() {
    constexpr place extent = array_bounds::extent<Layout, Fragment>();
    return {extent.line, extent.offset, 0, 0};
  }

  template <layout Layout, class Fragment, class T>
  TENON_INLINE static void load_slowly(Fragment& tile, const T* base, index_t stride,
                                       const array_bounds& in) {
    for_each_piece<Layout, Fragment>([&](int number, place at) TENON_INLINE_LAMBDA {
      tile.pieces[number] = Fragment::places::template load_slowly<Layout>(
          base, stride, {in.height, in.width, in.line + at.line, in.offset + at.offset});
    });
  }

  template <layout Layout, class Fragment, class T>
  TENON_INLINE static void store_slowly(const Fragment& tile, T* base, index_t stride,
                                        const array_bounds& in) {
    for_each_piece<Layout, Fragment>([&](int number, place at) TENON_INLINE_LAMBDA {
      Fragment::places::template store_slowly<Layout>(
          tile.pieces[number], base, stride,
          {in.height, in.width, in.line + at.line, in.offset + at.offset});
    });
  }
};

}  // namespace detail
TENON_END_NAMESPACE
