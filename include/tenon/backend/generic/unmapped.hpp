// Tiles whose elements' places are known only at run time, as under SYCL.
//
// Such a fragment has value_type, rows and cols, and:
//   visit<touch>(item, fragment, f)  calls f(element&, spot) for each element that the lane holds;
//   length(item)                     how many those are;
//   spot_of(item, slot), get(item, slot), set(item, slot, value)   one of them, by its number;
//   dealing                          a type, equal for fragments that have the same distribution.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tenon/backend/generic/access.hpp"
#include "tenon/backend/generic/fragment.hpp"
#include "tenon/backend/generic/single_lane.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

template <class Fragment>
using map_of = typename Fragment::map;
template <class... Fragments>
inline constexpr bool is_mapped = (is_detected<map_of, Fragments> && ...);

/// Whether the fragment is one lane's registers of a GPU tile.
template <class Fragment>
inline constexpr bool spans_lanes = false;
template <class T, class Map, int Rows, int Cols>
inline constexpr bool spans_lanes<fragment<T, Map, Rows, Cols>> = Map::lanes > 1;

/// What a visit does with the elements. With `write`, their old values are lost.
enum class touch : int { read, write, update };

/// An element's number in its lane, and its place in the tile.
struct spot {
  int slot, row, col;
};

/// Calls f(element&, spot) for each element that the lane holds, of any kind of fragment.
template <touch Touch, class Item, class Fragment, class F>
TENON_INLINE void visit(const Item& item, Fragment& tile, F f) {
  if constexpr (uses_row_loops<Fragment>) {
    for_each_element(rows_of(tile), [&f](auto& element, int row, int col) TENON_INLINE_LAMBDA {
      f(element, spot{row * Fragment::cols + col, row, col});
    });
  } else if constexpr (is_mapped<Fragment>) {
    Fragment::for_each(item.lane(), [&](int i, int j, int row, int col) TENON_INLINE_LAMBDA {
      auto value = tile.get(i, j);
      f(value, spot{Fragment::slot(i, j), row, col});
      if constexpr (Touch != touch::read) tile.set(i, j, value);
    });
  } else {
    Fragment::template visit<Touch>(item, tile, f);
  }
}

/// The type in which a private array keeps T. Intel's CPU compiler lays such an array out across
/// the lanes only if it is of a plain type, and has no masked stores of less than 32 bits.
template <class T>
using word_for = std::conditional_t<std::is_floating_point_v<T>, T, std::uint32_t>;

template <class T>
TENON_INLINE word_for<T> to_word(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    return value;
  } else {
    // The spare bit means nothing. Intel's compiler for Xe2 and Xe3 crashes if a narrow load goes
    // unchanged to a run-time index of an array.
    constexpr std::uint32_t spare = sizeof(T) < 4 ? 1U << 31 : 0;
    return detail::bit_cast<unsigned_of_size<sizeof(T)>>(value) | spare;
  }
}

template <class T>
TENON_INLINE T from_word(word_for<T> word) {
  if constexpr (std::is_floating_point_v<T>) {
    return word;
  } else {
    return detail::bit_cast<T>(static_cast<unsigned_of_size<sizeof(T)>>(word));
  }
}

/// The `dealing` of fragments in which lane j of n holds the columns j, j + n, j + 2n and so on.
struct by_columns;

/// Gives every lane entries[index(spot)] for each element of `holder`, from the lane that holds it.
template <class Item, class Fragment, class Word, class Index>
TENON_INLINE void broadcast_entries(const Item& item, const Fragment& holder, Word* entries,
                                    Index index) {
  const int own_length = holder.length(item);
  for (int lane = 0; lane < lane_count(item); ++lane) {
    const int length = item.broadcast(own_length, lane);
    for (int slot = 0; slot < length; ++slot) {
      const int own = slot < own_length ? index(holder.spot_of(item, slot)) : 0;
      const Word entry = item.broadcast(item.lane() == lane ? entries[own] : Word{}, lane);
      entries[item.broadcast(own, lane)] = entry;
    }
  }
}

/// Moves values between two fragments through a private array in each lane. If their distributions
/// differ, every value is broadcast to every lane, which is slow but always right.
template <class First, class Second>
struct relay {
  static constexpr bool alike = std::is_same_v<typename First::dealing, typename Second::dealing>;
  static constexpr int size = First::rows * First::cols;

  TENON_INLINE static int index(spot at) { return alike ? at.slot : at.row * First::cols + at.col; }

  /// Gives all lanes the entries of the lanes that hold those places in `holder`.
  template <class Item, class Fragment, class Word>
  TENON_INLINE static void spread([[maybe_unused]] const Item& item,
                                  [[maybe_unused]] const Fragment& holder,
                                  [[maybe_unused]] Word* entries) {
    if constexpr (!alike) {
      broadcast_entries(item, holder, entries,
                        [](spot at) TENON_INLINE_LAMBDA { return index(at); });
    }
  }

  template <class Item, class Fragment, class Word>
  TENON_INLINE static void take(const Item& item, const Fragment& from, Word* entries) {
    detail::visit<touch::read>(item, from, [&](auto value, spot at) TENON_INLINE_LAMBDA {
      entries[index(at)] = to_word(value);
    });
    spread(item, from, entries);
  }
};

/// to(r, c) = f(from(r, c)).
template <class Item, class To, class From, class F>
TENON_INLINE void remap_unmapped(const Item& item, To& to, const From& from, F f) {
  using T = typename From::value_type;
  using between = relay<To, From>;
  word_for<T> entries[between::size];
  between::take(item, from, entries);
  detail::visit<touch::write>(item, to, [&](auto& value, spot at) TENON_INLINE_LAMBDA {
    value = f(from_word<T>(entries[between::index(at)]));
  });
}

/// Calls f(x&, y&) on the elements at each place.
template <class Item, class First, class Second, class F>
TENON_INLINE void visit_both_unmapped(const Item& item, First& first, Second& second, F f) {
  using T = typename Second::value_type;
  using between = relay<First, Second>;
  word_for<T> entries[between::size];
  between::take(item, second, entries);
  detail::visit<touch::update>(item, first, [&](auto& x, spot at) TENON_INLINE_LAMBDA {
    T y = from_word<T>(entries[between::index(at)]);
    f(x, y);
    entries[between::index(at)] = to_word(y);
  });
  between::spread(item, first, entries);
  detail::visit<touch::write>(item, second, [&](T& y, spot at) TENON_INLINE_LAMBDA {
    y = from_word<T>(entries[between::index(at)]);
  });
}

/// Gives every lane the totals of convert(element) over each row, or each column.
template <bool ByRow, class T, class Item, class Fragment, class Convert, class Operation>
TENON_INLINE void reduce_unmapped(const Item& item, const Fragment& tile, T* totals,
                                  Convert convert, Operation operation) {
  constexpr int count = ByRow ? Fragment::rows : Fragment::cols;
  // An operation has no identity, and a lane may hold no element of a row or column.
  T own[count] = {};
  int exists[count] = {};
  detail::visit<touch::read>(item, tile, [&](auto value, spot at) TENON_INLINE_LAMBDA {
    const int line = ByRow ? at.row : at.col;
    own[line] = exists[line] != 0 ? operation(own[line], convert(value)) : convert(value);
    exists[line] = 1;
  });
  const int lanes = lane_count(item);
  TENON_NO_UNROLL
  for (int line = 0; line < count; ++line) {
    bool started = false;
    TENON_NO_UNROLL
    for (int lane = 0; lane < lanes; ++lane) {
      const T part = item.broadcast(own[line], lane);
      if (item.broadcast(exists[line], lane) == 0) continue;
      totals[line] = started ? operation(totals[line], part) : part;
      started = true;
    }
  }
}

}  // namespace detail
TENON_END_NAMESPACE
