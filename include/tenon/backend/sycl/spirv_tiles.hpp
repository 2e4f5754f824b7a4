// Tiles on Intel's XMX and AMX, as grids of SPIR-V matrices. Those that the hardware has no type or
// shape for are emulated.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tenon/backend/sycl/columns.hpp"
#include "tenon/backend/sycl/spirv_instructions.hpp"
#include "tenon/backend/tile_shapes.hpp"

#if defined(__SYCL_DEVICE_ONLY__) && defined(__SPIR__)
TENON_BEGIN_NAMESPACE
namespace detail {

/// A tile of T, which multiplies as Operand, in pieces of PieceRows×PieceCols.
template <class T, class Operand, use Use, int Rows, int Cols, int PieceRows, int PieceCols>
struct spirv_fragment {
  using value_type = T;
  using dealing = spirv_fragment;
  using matrix = spirv_matrix<Operand, Use, PieceRows, PieceCols>;
  using component = typename matrix::component;
  static constexpr use role = Use;
  static constexpr int rows = Rows;
  static constexpr int cols = Cols;
  static constexpr int down = Rows / PieceRows;
  static constexpr int across = Cols / PieceCols;

  typename matrix::handle pieces[down * across];

  // A handle is an opaque SPIR-V type, which memcpy cannot copy.
  spirv_fragment() = default;
  TENON_INLINE spirv_fragment(const spirv_fragment& other) { *this = other; }
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): it owns nothing.
  TENON_INLINE spirv_fragment& operator=(const spirv_fragment& other) {
    static_for<down * across>([&](auto i) TENON_INLINE_LAMBDA { pieces[i] = other.pieces[i]; });
    return *this;
  }

  /// Calls f(number, row, col) with each piece's corner.
  template <class F>
  TENON_INLINE static void for_each_piece(F f) {
    static_for<down * across>(
        [&](auto i) TENON_INLINE_LAMBDA { f(i, i / across * PieceRows, i % across * PieceCols); });
  }

  /// copy_block, where it can move whole pieces.
  template <class Block, int FromRows, int FromCols,
            class = std::enable_if_t<
                Block::rows % PieceRows == 0 && Block::cols % PieceCols == 0 &&
                Block::to_row % PieceRows == 0 && Block::to_col % PieceCols == 0 &&
                Block::from_row % PieceRows == 0 && Block::from_col % PieceCols == 0>>
  TENON_INLINE void copy_pieces(
      const spirv_fragment<T, Operand, Use, FromRows, FromCols, PieceRows, PieceCols>& from) {
    for_each_piece([&](int number, int row, int col) TENON_INLINE_LAMBDA {
      if (!Block::contains(row - Block::to_row, col - Block::to_col)) return;
      pieces[number] = from.pieces[(row + Block::row_shift) / PieceRows * (FromCols / PieceCols) +
                                   (col + Block::col_shift) / PieceCols];
    });
  }

  template <touch Touch, class Item, class Self, class F>
  TENON_INLINE static void visit(const Item& /*item*/, Self& tile, F& f) {
    for_each_piece([&](int number, int row, int col) TENON_INLINE_LAMBDA {
      auto piece = Touch == touch::write ? matrix::filled(0) : tile.pieces[number];
      const int count = matrix::length(piece);
      for (int slot = 0; slot < count; ++slot) {
        const spot at = matrix::spot_of(piece, slot);
        const component old = matrix::element(piece, slot);
        T value = detail::bit_cast<T>(old);
        f(value, spot{number * count + slot, row + at.row, col + at.col});
        if constexpr (Touch != touch::read)
          matrix::element(piece, slot) = detail::bit_cast<component>(value);
      }
      if constexpr (Touch != touch::read) tile.pieces[number] = piece;
    });
  }

  template <class Item>
  TENON_INLINE int length(const Item& /*item*/) const {
    return down * across * matrix::length(pieces[0]);
  }

  template <class Item>
  TENON_INLINE spot spot_of(const Item& /*item*/, int slot) const {
    spot found{};
    in_piece(slot, [&](int number, int own, int row, int col) TENON_INLINE_LAMBDA {
      const spot at = matrix::spot_of(pieces[number], own);
      found = {slot, row + at.row, col + at.col};
    });
    return found;
  }

  template <class Item>
  TENON_INLINE T get(const Item& /*item*/, int slot) const {
    component found{};
    in_piece(slot, [&](int number, int own, int /*row*/, int /*col*/) TENON_INLINE_LAMBDA {
      auto piece = pieces[number];
      found = matrix::element(piece, own);
    });
    return detail::bit_cast<T>(found);
  }

  template <class Item>
  TENON_INLINE void set(const Item& /*item*/, int slot, T value) {
    in_piece(slot, [&](int number, int own, int /*row*/, int /*col*/) TENON_INLINE_LAMBDA {
      auto piece = pieces[number];
      matrix::element(piece, own) = detail::bit_cast<component>(value);
      pieces[number] = piece;
    });
  }

 private:
  /// Calls f(number, slot in it, row, col) for the piece that has `slot`.
  template <class F>
  TENON_INLINE void in_piece(int slot, F f) const {
    const int count = matrix::length(pieces[0]);
    for_each_piece([&](int number, int row, int col) TENON_INLINE_LAMBDA {
      const int own = slot - number * count;
      if (down * across == 1 || (own >= 0 && own < count)) f(number, own, row, col);
    });
  }
};

template <class Fragment>
using matrix_in = typename Fragment::matrix;
template <class... Fragments>
inline constexpr bool is_opaque = (is_detected<matrix_in, Fragments> && ...);

template <architecture Arch>
struct spirv_tiles : column_tiles {
  template <class A>
  static constexpr bool has_instructions =
      facts_of(Arch, matrix_type_of<A>).native && !is_one_of<A, float, double>;

 private:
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
    static constexpr bool exist = has_type && rows != 0 && cols != 0;
  };

  /// The limits that sycl_ext_intel_matrix sets on a load or a store.
  template <class T>
  TENON_INLINE static bool suits_instruction(const T* first, index_t stride) {
    const index_t bytes = stride * index_t{sizeof(T)};
    return is_aligned(first, 4) && bytes % 8 == 0 && bytes > 0 && bytes <= 1 << 24;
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
  using unmapped =
      std::conditional_t<Pieces::exist,
                         spirv_fragment<T, Operand, Use, Rows, Cols, Pieces::rows, Pieces::cols>,
                         column_fragment<T, Rows, Cols>>;

  template <layout Layout, class Item, class Fragment, class T>
  TENON_INLINE static void load(const Item& item, Fragment& tile, const T* first, index_t stride) {
    if constexpr (is_opaque<Fragment>) {
      if constexpr (Layout != layout::ext_intel_packed || Fragment::role == use::b) {
        if (suits_instruction(first, stride)) return load_pieces<Layout>(tile, first, stride);
      }
    }
    column_tiles::load<Layout>(item, tile, first, stride);
  }

  template <layout Layout, class Item, class Fragment, class T>
  TENON_INLINE static void load_shared(const Item& /*item*/, Fragment& tile, const T* first,
                                       int stride) {
    load_pieces<Layout>(tile, first, stride);
  }

  template <layout Layout, class Item, class Fragment, class T>
  TENON_INLINE static void store(const Item& item, const Fragment& tile, T* first, index_t stride) {
    if constexpr (is_opaque<Fragment>) {
      if constexpr (Layout != layout::ext_intel_packed && Fragment::role == use::accumulator) {
        if (suits_instruction(first, stride)) {
          return Fragment::for_each_piece([&](int number, int row, int col) TENON_INLINE_LAMBDA {
            const place at = place_of<T, Layout>(row, col);
            Fragment::matrix::template store<Layout>(tile.pieces[number],
                                                     first + at.line * stride + at.offset, stride);
          });
        }
      }
    }
    column_tiles::store<Layout>(item, tile, first, stride);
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
          sums.pieces[i] = spirv_multiply_add<A, B>(a.pieces[i / Sums::across * Left::across + k],
                                                    b.pieces[k * Sums::across + i % Sums::across],
                                                    sums.pieces[i]);
        });
      });
    } else {
      auto totals = in_columns(item, sums);
      column_tiles::mad<A, B>(item, totals, in_columns(item, a), in_columns(item, b));
      remap(item, sums, totals, [](auto x) { return x; });
    }
  }

 private:
  template <layout Layout, class Fragment, class T>
  TENON_INLINE static void load_pieces(Fragment& tile, const T* first, index_t stride) {
    Fragment::for_each_piece([&](int number, int row, int col) TENON_INLINE_LAMBDA {
      const place at = place_of<T, Layout>(row, col);
      tile.pieces[number] =
          Fragment::matrix::template load<Layout>(first + at.line * stride + at.offset, stride);
    });
  }
};

}  // namespace detail
TENON_END_NAMESPACE
#endif
