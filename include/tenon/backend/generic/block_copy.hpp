// Copying a block of one fragment to another place in a second one.
#pragma once

#include <type_traits>
#include <utility>

#include "tenon/backend/generic/remap.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// A block's size, and its top left corner in the source and in the destination.
template <int Rows, int Cols, int FromRow, int FromCol, int ToRow, int ToCol>
struct moved_block {
  static constexpr int rows = Rows, cols = Cols;
  static constexpr int from_row = FromRow, from_col = FromCol;
  static constexpr int to_row = ToRow, to_col = ToCol;
  /// A place in the destination, plus these, is its source.
  static constexpr int row_shift = FromRow - ToRow, col_shift = FromCol - ToCol;

  /// Whether a place, counted from the block's corner, is inside it.
  TENON_INLINE static constexpr bool contains(int row, int col) {
    return row >= 0 && row < Rows && col >= 0 && col < Cols;
  }
};

/// Whether any lane's local index under Map lies in the `count` positions from `first`.
template <class Map>
TENON_INLINE constexpr bool may_overlap(int local, int first, int count) {
  const int lowest = Map::position(0, local);
  return lowest < first + count && lowest + Map::span - Map::run >= first;
}

template <class Block, class Item, class To, class From, class F>
TENON_INLINE void copy_block_across_lanes(const Item& item, To& to, const From& from, F f) {
  using row_map = typename To::row_map;
  using col_map = typename To::col_map;
  // If so, each slot is inside the block in all lanes or in none, and needs no test.
  constexpr bool whole_atoms =
      Block::to_row % row_map::span == 0 && Block::rows % row_map::span == 0 &&
      Block::to_col % col_map::span == 0 && Block::cols % col_map::span == 0;
  TENON_UNROLL_ON_GPU
  for (int i = 0; i < To::local_rows; ++i) {
    TENON_UNROLL_ON_GPU
    for (int j = 0; j < To::local_cols; ++j) {
      if (!may_overlap<row_map>(i, Block::to_row, Block::rows) ||
          !may_overlap<col_map>(j, Block::to_col, Block::cols))
        continue;
      // Outside the test below, since every lane takes part in every shuffle.
      const auto value = fetch<To, Block::row_shift, Block::col_shift>(item, from, i, j);
      if (whole_atoms || Block::contains(row_map::position(item.lane(), i) - Block::to_row,
                                         col_map::position(item.lane(), j) - Block::to_col))
        to.set(i, j, f(value));
    }
  }
}

/// Through a private array of the destination's size. Choosing between an entry and the old element
/// would be shorter, but LLVM makes that a select of two private addresses, and Intel's CPU
/// compiler (2025.3) then gives every lane the value of lane 0.
template <class Block, class Item, class To, class From, class F>
TENON_INLINE void copy_block_unmapped(const Item& item, To& to, const From& from, F f) {
  using T = typename To::value_type;
  // One more entry takes all of the source that lies outside the block.
  constexpr int size = To::rows * To::cols;
  word_for<T> entries[size + 1];
  if constexpr (size != Block::rows * Block::cols) {
    detail::visit<touch::read>(item, std::as_const(to), [&](T value, spot at) TENON_INLINE_LAMBDA {
      entries[at.row * To::cols + at.col] = to_word(value);
    });
  }
  const auto destination = [](spot at) TENON_INLINE_LAMBDA {
    return Block::contains(at.row - Block::from_row, at.col - Block::from_col)
               ? (at.row - Block::row_shift) * To::cols + at.col - Block::col_shift
               : int{size};
  };
  detail::visit<touch::read>(item, from, [&](auto value, spot at) TENON_INLINE_LAMBDA {
    entries[destination(at)] = to_word(f(value));
  });
  constexpr bool by_column = std::is_same_v<typename To::dealing, by_columns> &&
                             std::is_same_v<typename From::dealing, by_columns>;
  if (!by_column || Block::col_shift % lane_count(item) != 0)
    broadcast_entries(item, from, entries, destination);
  detail::visit<touch::write>(item, to, [&](T& value, spot at) TENON_INLINE_LAMBDA {
    value = from_word<T>(entries[at.row * To::cols + at.col]);
  });
}

/// Well formed if the block is made of whole opaque matrices, of one type in both fragments.
template <class Block, class To, class From>
using copy_of_pieces =
    decltype(std::declval<To&>().template copy_pieces<Block>(std::declval<const From&>()));

/// Sets the Block of `to` to f of the Block of `from`. Where both have one element type, f must
/// change nothing.
template <class Block, class Item, class To, class From, class F>
TENON_INLINE void copy_block([[maybe_unused]] const Item& item, To& to, const From& from,
                             [[maybe_unused]] F f) {
  if constexpr (uses_row_loops<To, From>) {
    for_each_pair(rows_of(to).block(Block::to_row, Block::to_col, Block::rows, Block::cols),
                  rows_of(from).block(Block::from_row, Block::from_col, Block::rows, Block::cols),
                  [&f](auto& x, const auto& y) TENON_INLINE_LAMBDA { x = f(y); });
  } else if constexpr (spans_lanes<To>) {
    copy_block_across_lanes<Block>(item, to, from, f);
  } else if constexpr (is_mapped<To>) {
    for (int row = Block::to_row; row < Block::to_row + Block::rows; ++row) {
      for (int col = Block::to_col; col < Block::to_col + Block::cols; ++col)
        to.set(row, col, f(from.get(row + Block::row_shift, col + Block::col_shift)));
    }
  } else if constexpr (is_detected<copy_of_pieces, Block, To, From>) {
    to.template copy_pieces<Block>(from);
  } else {
    copy_block_unmapped<Block>(item, to, from, f);
  }
}

}  // namespace detail
TENON_END_NAMESPACE
