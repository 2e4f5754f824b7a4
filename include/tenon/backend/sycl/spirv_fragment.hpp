// A tile as a grid of SPIR-V matrices, and the ways to its elements.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tenon/backend/device.hpp"
#include "tenon/backend/generic/transfer.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// Each element's row, or its column, plus one, in lines of 64 bytes.
template <class Bits>
struct alignas(64) place_table {
  static constexpr int stride = 64 / sizeof(Bits);
  Bits numbers[32][stride] = {};

  constexpr explicit place_table(bool of_rows) {
    for (int row = 0; row < 32; ++row) {
      for (int col = 0; col < stride; ++col) numbers[row][col] = 1 + (of_rows ? row : col);
    }
  }
};

template <class Bits, bool OfRows>
inline constexpr place_table<Bits> place_table_of{OfRows};

/// Where a work-item's elements of a Matrix lie.
template <architecture Arch, class Matrix, use Use, int Rows, int Cols>
struct spirv_places {
  using component = typename Matrix::component;
  using handle = typename Matrix::handle;

  /// Intel's GPU compiler gives coordinates only for whole shapes, and never for tf32.
  static constexpr bool has_coordinates =
      Arch == architecture::amx ||
      (Rows >= 8 && (Use == use::accumulator || sizeof(component) < 4));

  TENON_INLINE static spot of(handle matrix, int slot) {
    if constexpr (has_coordinates) {
      return Matrix::spot_of(matrix, slot);
    } else {
      return from_tables(slot);
    }
  }

  /// Where two work-items share a column, an odd number of rows leaves a slot empty.
  TENON_INLINE static bool exists(const spot& at) {
    return has_coordinates || Rows % 2 == 0 || at.row >= 0;
  }

  /// A matrix that is loaded from a table of places holds them in the same slots as any other.
  TENON_INLINE static spot from_tables(int slot) {
    return {slot, look_up<true>(slot), look_up<false>(slot)};
  }

  // Memory that the instructions do not take goes element by element.

  template <layout Layout, class T>
  TENON_INLINE static handle load_slowly(const T* base, index_t stride, const array_bounds& in) {
    component own[most_slots];
    move_slots<Layout>(own, base, stride, in.height, in.width, in.line, in.offset);
    handle matrix = Matrix::filled(0);
    for (int slot = 0; slot < Matrix::length(matrix); ++slot)
      Matrix::element(matrix, slot) = own[slot];
    return matrix;
  }

  template <layout Layout, class T>
  TENON_INLINE static void store_slowly(handle given, T* base, index_t stride,
                                        const array_bounds& in) {
    component own[most_slots];
    handle matrix = given;
    for (int slot = 0; slot < Matrix::length(matrix); ++slot)
      own[slot] = Matrix::element(matrix, slot);
    move_slots<Layout>(own, base, stride, in.height, in.width, in.line, in.offset);
  }

 private:
  static constexpr int most_slots = Rows * Cols / 8;

  /// Loads if T is const, and else stores. A real call keeps this out of a kernel's loops. It takes
  /// no matrix, since that crashes Intel's GPU compiler.
  template <layout Layout, class T>
  [[gnu::noinline]] static void move_slots(component* own, T* base, index_t stride, index_t height,
                                           index_t width, index_t first_line,
                                           index_t first_offset) {
    const int count = Matrix::length(Matrix::filled(0));
    TENON_NO_UNROLL
    for (int slot = 0; slot < count; ++slot) {
      const spot at = from_tables(slot);
      const place in = place_of<std::remove_const_t<T>, Layout>(at.row, at.col);
      const index_t line = first_line + in.line, offset = first_offset + in.offset;
      const bool exists =
          at.row >= 0 && line >= 0 && line < height && offset >= 0 && offset < width;
      if constexpr (std::is_const_v<T>) {
        own[slot] =
            exists ? detail::bit_cast<component>(base[line * stride + offset]) : component{};
      } else if (exists) {
        base[line * stride + offset] = detail::bit_cast<T>(own[slot]);
      }
    }
  }

  template <bool OfRows>
  TENON_INLINE static int look_up(int slot) {
    using bits = unsigned_of_size<sizeof(component)>;
    const auto& table = place_table_of<bits, OfRows>;
    handle places = Matrix::template load<layout::row_major>(table.numbers, table.stride);
    const component number = Matrix::element(places, slot);
    return static_cast<int>(detail::bit_cast<bits>(number)) - 1;
  }
};

/// A tile of T, which multiplies as Operand, in pieces of PieceRows×PieceCols.
template <class Instructions, class T, class Operand, use Use, int Rows, int Cols, int PieceRows,
          int PieceCols>
struct spirv_fragment {
  using value_type = T;
  using dealing = spirv_fragment;
  using matrix = typename Instructions::template matrix<Operand, Use, PieceRows, PieceCols>;
  using component = typename matrix::component;
  using places = spirv_places<Instructions::arch, matrix, Use, PieceRows, PieceCols>;
  static constexpr use role = Use;
  static constexpr int piece_rows = PieceRows;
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
  TENON_INLINE void copy_pieces(const spirv_fragment<Instructions, T, Operand, Use, FromRows,
                                                     FromCols, PieceRows, PieceCols>& from) {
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
        const spot at = places::of(piece, slot);
        if (!places::exists(at)) continue;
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
      const spot at = places::of(pieces[number], own);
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

}  // namespace detail
TENON_END_NAMESPACE
