// Moving a tile from one lane map to another.
#pragma once

#include <type_traits>

#include "tenon/backend/generic/fragment.hpp"
#include "tenon/backend/generic/unmapped.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// A position moved by Shift. One that would lie before the tile is never used, but must name a
/// lane.
template <int Shift>
TENON_INLINE constexpr int shifted(int position) {
  return Shift < 0 ? max(position + Shift, 0) : position + Shift;
}

/// The local indices under From that may hold the position Shift after the one that some lane has
/// at `local` under To.
template <class To, class From, int Shift = 0>
struct source_range {
  static constexpr bool keeps_atoms = Shift % To::span == 0 && Shift % From::span == 0;
  /// Whether each position stays in its lane.
  static constexpr bool same = std::is_same_v<To, From> && keeps_atoms;
  static constexpr int count =
      same ? 1 : (ceil_div(To::span, From::span) + (keeps_atoms ? 0 : 1)) * From::run;

  TENON_INLINE static constexpr int first(int local) {
    return same ? local + Shift / From::span * From::run
                : shifted<Shift>(To::position(0, local)) / From::span * From::run;
  }
};

/// Fetches the element at (i, j) of To's map, plus a shift, from the lane that holds it in `from`.
/// Lanes want different slots, and registers cannot be indexed at run time, so it shuffles every
/// slot that some lane might want.
template <class To, int RowShift = 0, int ColShift = 0, class Group, class From>
TENON_INLINE auto fetch(const Group& group, const From& from, int i, int j) {
  using rows = source_range<typename To::row_map, typename From::row_map, RowShift>;
  using cols = source_range<typename To::col_map, typename From::col_map, ColShift>;
  if (rows::same && cols::same) return from.get(rows::first(i), cols::first(j));
  const int row = shifted<RowShift>(To::row_map::position(group.lane(), i));
  const int col = shifted<ColShift>(To::col_map::position(group.lane(), j));
  const int owner = From::row_map::owner(row) + From::col_map::owner(col);
  typename From::value_type found{};
  TENON_UNROLL_ON_GPU
  for (int di = 0; di < rows::count; ++di) {
    TENON_UNROLL_ON_GPU
    for (int dj = 0; dj < cols::count; ++dj) {
      const int from_i = rows::first(i) + di;
      const int from_j = cols::first(j) + dj;
      if (from_i >= From::local_rows || from_j >= From::local_cols) continue;
      const auto offered = group.shuffle(from.get(from_i, from_j), owner);
      if (From::row_map::local_index(row) == from_i && From::col_map::local_index(col) == from_j) {
        found = offered;
      }
    }
  }
  return found;
}

/// to(r, c) = f(from(r, c)), whatever the two maps.
template <class Group, class To, class From, class F>
TENON_INLINE void remap(const Group& group, To& to, const From& from, F f) {
  static_assert(To::rows == From::rows && To::cols == From::cols);
  if constexpr (uses_row_loops<To, From>) {
    for_each_pair(rows_of(to), rows_of(from),
                  [&f](auto& x, const auto& y) TENON_INLINE_LAMBDA { x = f(y); });
  } else if constexpr (!is_mapped<To>) {
    remap_unmapped(group, to, from, f);
  } else if constexpr (To::map::lanes == 1 ||
                       std::is_same_v<typename To::map, typename From::map>) {
    To::for_each(group.lane(), [&](int i, int j, int /*row*/, int /*col*/)
                                   TENON_INLINE_LAMBDA { to.set(i, j, f(from.get(i, j))); });
  } else {
    // Every lane takes part in every shuffle, also for places that are its padding.
    fragment<typename From::value_type, typename To::map, To::rows, To::cols> moved;
    TENON_UNROLL_ON_GPU
    for (int i = 0; i < To::local_rows; ++i) {
      TENON_UNROLL_ON_GPU
      for (int j = 0; j < To::local_cols; ++j) moved.set(i, j, fetch<To>(group, from, i, j));
    }
    remap(group, to, moved, f);
  }
}

/// `from` as a fragment of T under Map.
template <class T, class Map, class Group, class From>
TENON_INLINE auto converted(const Group& group, const From& from) {
  fragment<T, Map, From::rows, From::cols> to;
  remap(group, to, from, [](typename From::value_type x) { return convert<T>(x); });
  return to;
}

/// Whether two fragments of one type are one object.
template <class Fragment>
TENON_INLINE bool same_object(Fragment& first, Fragment& second) {
  if constexpr (spans_lanes<Fragment>) {
    // nvcc keeps tiles on the stack if their addresses are compared. So write to one and read the
    // other, which folds to a constant once both are in registers.
    using word = typename Fragment::register_type;
    const word x = first.registers[0];
    const word y = second.registers[0];
    first.registers[0] = word{0};
    second.registers[0] = word{1};
    const bool same = first.registers[0] != word{0};
    first.registers[0] = x;
    second.registers[0] = y;
    return same;
  } else {
    return &first == &second;
  }
}

/// Calls f(x&, y&) on copies of the elements at each place, and writes y back last.
template <class Group, class First, class Second, class F>
TENON_INLINE void visit_copies(const Group& group, First& xs, Second& others, F f) {
  if constexpr (is_mapped<First>) {
    using right = typename Second::value_type;
    auto ys = converted<right, typename First::map>(group, others);
    First::for_each(group.lane(), [&](int i, int j, int /*row*/, int /*col*/) TENON_INLINE_LAMBDA {
      auto x = xs.get(i, j);
      right y = ys.get(i, j);
      f(x, y);
      xs.set(i, j, x);
      ys.set(i, j, y);
    });
    remap(group, others, ys, [](right y) { return y; });
  } else {
    visit_both_unmapped(group, xs, others, f);
  }
}

/// Calls f(x&, y&) on the elements at each place of two fragments. If they are one object, so are x
/// and y.
template <class Group, class First, class Second, class F>
TENON_INLINE void visit_both(const Group& group, First& xs, Second& ys, F f) {
  if constexpr (uses_row_loops<First, Second>) {
    for_each_pair(rows_of(xs), rows_of(ys), f);
  } else if constexpr (std::is_same_v<First, Second>) {
    const bool same = same_object(xs, ys);
    visit_copies(group, xs, ys, [&](auto& x, auto& y) TENON_INLINE_LAMBDA { f(same ? y : x, y); });
  } else {
    visit_copies(group, xs, ys, f);
  }
}

}  // namespace detail
TENON_END_NAMESPACE
