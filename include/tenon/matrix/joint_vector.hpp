// One value for each row, or each column, of a tile: reductions and broadcasts.
#pragma once

#include <cstddef>
#include <type_traits>

#include "tenon/matrix/joint_matrix.hpp"

TENON_BEGIN_NAMESPACE

enum class per : int { row, column };

namespace detail {

/// One lane's part of Length values, which the axis map Along distributes. All lanes that hold
/// parts of one row or column keep a copy of its value.
template <class T, class Along, int Length>
struct dealt_values {
  using value_type = T;
  using along = Along;
  static constexpr int length = Length;
  static constexpr int count = Along::local_count(Length);

  /// Calls f(local index, position) for each value that `lane` keeps.
  template <class F>
  TENON_INLINE static void for_each(int lane, F f) {
    TENON_UNROLL_ON_GPU
    for (int i = 0; i < count; ++i) {
      const int position = Along::position(lane, i);
      if (Length % Along::span == 0 || position < Length) f(i, position);
    }
  }

  T values[count] = {};
};

/// Whether a vector's values are all in one lane, and too many for its registers.
template <class Item, class Values>
inline constexpr bool is_long_vector = Item::lanes == 1 && sizeof(Values) >= 256;

template <class Values>
TENON_INLINE auto as_one_row(Values& vector) {
  return view_rows(&vector.values[0], 0, constant<1>{}, constant<Values::length>{});
}

/// Whether a lane keeps each position at the same local index under both maps.
template <class Item, class First, class Second>
inline constexpr bool same_indices = Item::lanes == 1 || std::is_same_v<First, Second>;

/// The same values, distributed by the axis map To.
template <class To, class Item, class T, class From, int Length>
TENON_INLINE auto redealt([[maybe_unused]] const Item& item,
                          const dealt_values<T, From, Length>& from) {
  dealt_values<T, To, Length> to;
  if constexpr (same_indices<Item, To, From>) {
    TENON_UNROLL_ON_GPU
    for (int i = 0; i < min(int{to.count}, int{from.count}); ++i) to.values[i] = from.values[i];
  } else {
    using sources = source_range<To, From>;
    TENON_UNROLL_ON_GPU
    for (int i = 0; i < to.count; ++i) {
      const int position = To::position(item.lane(), i);
      TENON_UNROLL_ON_GPU
      for (int j = sources::first(i); j < min(sources::first(i) + sources::count, int{from.count});
           ++j) {
        const T offered = item.shuffle(from.values[j], From::owner(position));
        if (From::local_index(position) == j) to.values[i] = offered;
      }
    }
  }
  return to;
}

template <class Fragment, bool ByRow, bool = is_mapped<Fragment>>
struct axes_of {
  using along = std::conditional_t<ByRow, typename Fragment::row_map, typename Fragment::col_map>;
  using across = std::conditional_t<ByRow, typename Fragment::col_map, typename Fragment::row_map>;
};

/// Without a map, any lane may hold an element of any line, so each keeps all the values.
template <class Fragment, bool ByRow>
struct axes_of<Fragment, ByRow, false> {
  using along = axis_map<1>;
  using across = axis_map<1, 64>;
};

/// A tile's rows or columns.
template <class Tile, per Axis, class Fragment = fragment_of<Tile>>
struct tile_axis {
  static constexpr bool by_row = Axis == per::row;
  using along = typename axes_of<Fragment, by_row>::along;
  using across = typename axes_of<Fragment, by_row>::across;
  static constexpr int length = by_row ? Fragment::rows : Fragment::cols;
};

}  // namespace detail

/// A value for each row or column of a Tile. Every work-item keeps the values of the rows or
/// columns of which it holds elements, so that a broadcast moves no data. It serves any other tile
/// of that length too.
template <class Tile, per Axis,
          class T =
              detail::sum_type<detail::operand_type<typename detail::tile_type<Tile>::value_type>>>
struct joint_vector {
  using value_type = T;
  static constexpr std::size_t size = detail::tile_axis<Tile, Axis>::length;

 private:
  friend struct detail::access;
  detail::dealt_values<T, typename detail::tile_axis<Tile, Axis>::along, static_cast<int>(size)>
      data_;
};

namespace detail {

template <class Tile, class Other, per Axis>
struct same_length {
  static constexpr bool value = tile_axis<Tile, Axis>::length == tile_axis<Other, Axis>::length;
  static_assert(value,
                "tenon: this joint_vector was declared for a tile of another length. Declare it as "
                "joint_vector<decltype(tile), ...>.");
};

/// Reduces the elements of one lane's row or column `kept`. Returns false if it holds only padding.
template <per Axis, class Fragment, class T, class Operation>
TENON_INLINE bool reduce_own(int lane, const Fragment& tile, int kept, T& result,
                             Operation& operation) {
  constexpr bool by_row = Axis == per::row;
  using across = typename axes_of<Fragment, by_row>::across;
  constexpr int length = by_row ? Fragment::cols : Fragment::rows;
  const auto element = [&](int i) TENON_INLINE_LAMBDA {
    return convert_element<T>(by_row ? tile.get(kept, i) : tile.get(i, kept));
  };
  result = element(0);
  TENON_UNROLL_ON_GPU
  for (int i = 1; i < across::local_count(length); ++i) {
    if (length % across::span == 0 || across::position(lane, i) < length) {
      result = operation(result, element(i));
    }
  }
  return across::position(lane, 0) < length;
}

/// Gives each lane the totals of the rows or columns of which it holds elements.
template <per Axis, class Item, class Fragment, class Values, class Operation>
TENON_INLINE void reduce_lines(const Item& item, const Fragment& tile, Values& out,
                               Operation& operation) {
  using T = typename Values::value_type;
  constexpr bool by_row = Axis == per::row;
  [[maybe_unused]] const auto to_total = [](auto x)
                                             TENON_INLINE_LAMBDA { return convert_element<T>(x); };
  if constexpr (uses_row_loops<Fragment> && by_row) {
    reduce_many_rows(out.values, rows_of(tile), to_total, operation);
  } else if constexpr (uses_row_loops<Fragment>) {
    reduce_columns(out.values, rows_of(tile), to_total, operation);
  } else if constexpr (is_row_major<Fragment> && by_row) {
    reduce_rows(out.values, rows_of(tile), to_total, operation);
  } else if constexpr (is_mapped<Fragment>) {
    using across = typename axes_of<Fragment, by_row>::across;
    constexpr int length = by_row ? Fragment::cols : Fragment::rows;
    TENON_UNROLL_ON_GPU
    for (int i = 0; i < Values::count; ++i) {
      struct part {
        T value;
        bool exists;
      } own;
      own.exists = reduce_own<Axis>(item.lane(), tile, i, own.value, operation);
      if constexpr (length > across::span - across::run) {
        out.values[i] = reduce_across<across::lanes, across::lane_step>(item, own.value, operation);
      } else {
        // In a tile this narrow the last lanes hold only padding. An operation has no identity to
        // give them, so each partial result carries a flag.
        const auto both = [&](part lower, part upper) {
          return upper.exists ? part{operation(lower.value, upper.value), true} : lower;
        };
        out.values[i] = reduce_across<across::lanes, across::lane_step>(item, own, both).value;
      }
    }
  } else {
    reduce_unmapped<by_row>(item, tile, out.values, to_total, operation);
  }
}

}  // namespace detail

/// Combines each row or column of `tile`, in any order, into `result`. Elements are first converted
/// to the vector's type.
template <class Group, class Tile, class VectorTile, per Axis, class T, class Operation>
TENON_INLINE void joint_matrix_reduce(Group group, const Tile& tile,
                                      joint_vector<VectorTile, Axis, T>& result,
                                      Operation operation) {
  if constexpr (detail::same_length<Tile, VectorTile, Axis>::value) {
    const auto& item = detail::access::item(group);
    const auto& data = detail::access::data<const detail::tile_type<Tile>>(tile);
    using own = detail::tile_axis<Tile, Axis>;
    auto& totals = detail::access::data(result);
    if constexpr (detail::uses_row_loops<detail::fragment_of<Tile>>) {
      detail::reduce_lines<Axis>(item, data, totals, operation);
    } else {
      detail::dealt_values<T, typename own::along, own::length> out;
      detail::reduce_lines<Axis>(item, data, out, operation);
      totals = detail::redealt<typename detail::tile_axis<VectorTile, Axis>::along>(item, out);
    }
  }
}

/// Calls f(element, value) for each element of `tile`, with the value of its row or column.
template <class Group, class Tile, class VectorTile, per Axis, class T, class F>
TENON_INLINE void joint_matrix_broadcast(Group group, Tile& tile,
                                         const joint_vector<VectorTile, Axis, T>& vector, F&& f) {
  using element_type = typename detail::tile_type<Tile>::value_type;
  constexpr bool callable = detail::is_detected<detail::call_result, F, element_type&, const T&>;
  static_assert(callable,
                "tenon::joint_matrix_broadcast: the function must take (T&, V), where T is the "
                "tile's element type and V the vector's.");
  if constexpr (detail::same_length<Tile, VectorTile, Axis>::value && callable) {
    detail::element_function<F, element_type>::template check<const T&>();
    using along = typename detail::tile_axis<Tile, Axis>::along;
    const auto& item = detail::access::item(group);
    auto& data = detail::access::data<detail::tile_type<Tile>>(tile);
    const auto& given = detail::access::data(vector);
    [[maybe_unused]] const auto by_places = [&](const auto& own) TENON_INLINE_LAMBDA {
      detail::visit<detail::touch::update>(
          item, data, [&](auto& element, detail::spot at) TENON_INLINE_LAMBDA {
            f(element, own.values[Axis == per::row ? at.row : at.col]);
          });
    };
    if constexpr (detail::uses_row_loops<detail::fragment_of<Tile>>) {
      by_places(given);
    } else if constexpr (detail::spans_lanes<detail::fragment_of<Tile>>) {
      const auto own = detail::redealt<along>(item, given);
      data.for_each(item.lane(), [&](int i, int j, int /*row*/, int /*col*/) TENON_INLINE_LAMBDA {
        auto element = data.get(i, j);
        f(element, own.values[Axis == per::row ? i : j]);
        data.set(i, j, element);
      });
    } else {
      by_places(detail::redealt<along>(item, given));
    }
  }
}

template <class Group, class Tile, per Axis, class T, class V>
TENON_INLINE void joint_vector_fill(Group /*group*/, joint_vector<Tile, Axis, T>& vector,
                                    const V& value) {
  auto& data = detail::access::data(vector);
  TENON_UNROLL_ON_GPU
  for (int i = 0; i < data.count; ++i) data.values[i] = convert<T>(value);
}

/// Reads the first `count` values, converted. The rest become 0.
template <class Group, class Tile, per Axis, class T, class P>
TENON_INLINE void joint_vector_load(Group group, joint_vector<Tile, Axis, T>& vector, const P* from,
                                    index_t count = joint_vector<Tile, Axis, T>::size) {
  auto& data = detail::access::data(vector);
  data.for_each(detail::access::item(group).lane(), [&](int i, int position) TENON_INLINE_LAMBDA {
    data.values[i] = position < count ? convert<T>(from[position]) : T{};
  });
}

/// Writes the first `count` values, converted.
template <class Group, class Tile, per Axis, class T, class P>
TENON_INLINE void joint_vector_store(Group group, const joint_vector<Tile, Axis, T>& vector, P* to,
                                     index_t count = joint_vector<Tile, Axis, T>::size) {
  const auto& data = detail::access::data(vector);
  using across = typename detail::tile_axis<Tile, Axis>::across;
  if (across::position(detail::access::item(group).lane(), 0) != 0) return;
  data.for_each(detail::access::item(group).lane(), [&](int i, int position) TENON_INLINE_LAMBDA {
    if (position < count) to[position] = convert<P>(data.values[i]);
  });
}

/// Calls f(value) on each value. Several work-items keep each, so f must have no other effect.
template <class Group, class Tile, per Axis, class T, class F>
TENON_INLINE void joint_vector_apply(Group group, joint_vector<Tile, Axis, T>& vector, F&& f) {
  constexpr bool callable = detail::is_detected<detail::call_result, F, T&>;
  static_assert(callable,
                "tenon::joint_vector_apply: the function must take (T&), where T is the vector's "
                "value_type.");
  if constexpr (callable) {
    detail::element_function<F, T>::check();
    auto& data = detail::access::data(vector);
    if constexpr (detail::is_long_vector<typename detail::item_behind<Group>::type,
                                         decltype(data)>) {
      detail::for_each_element(detail::as_one_row(data),
                               [&](T& x, int /*row*/, int /*col*/) TENON_INLINE_LAMBDA { f(x); });
    } else {
      data.for_each(detail::access::item(group).lane(),
                    [&](int i, int /*position*/) TENON_INLINE_LAMBDA { f(data.values[i]); });
    }
  }
}

/// Calls f(x, y) on the values at each position of two vectors.
template <class Group, class Tile0, class Tile1, per Axis, class T0, class T1, class F>
TENON_INLINE void joint_vector_apply(Group group, joint_vector<Tile0, Axis, T0>& first,
                                     joint_vector<Tile1, Axis, T1>& second, F&& f) {
  constexpr bool callable = detail::is_detected<detail::call_result, F, T0&, T1&>;
  static_assert(callable,
                "tenon::joint_vector_apply: over two vectors, the function must take (T0&, T1&), "
                "their value types.");
  if constexpr (detail::same_length<Tile0, Tile1, Axis>::value && callable) {
    detail::element_function<F, T0, T1>::check();
    using Item = typename detail::item_behind<Group>::type;
    using along0 = typename detail::tile_axis<Tile0, Axis>::along;
    using along1 = typename detail::tile_axis<Tile1, Axis>::along;
    const auto& item = detail::access::item(group);
    auto& xs = detail::access::data(first);
    auto& ys = detail::access::data(second);
    [[maybe_unused]] const auto apply_with = [&](auto& others) TENON_INLINE_LAMBDA {
      xs.for_each(item.lane(), [&](int i, int /*position*/)
                                   TENON_INLINE_LAMBDA { f(xs.values[i], others.values[i]); });
    };
    if constexpr (detail::is_long_vector<Item, decltype(xs)>) {
      detail::for_each_pair(detail::as_one_row(xs), detail::as_one_row(ys),
                            [&](T0& x, T1& y) TENON_INLINE_LAMBDA { f(x, y); });
    } else if constexpr (detail::same_indices<Item, along0, along1>) {
      apply_with(ys);
    } else {
      auto moved = detail::redealt<along0>(item, ys);
      apply_with(moved);
      ys = detail::redealt<along1>(item, moved);
    }
  }
}

/// Whether test(value) holds for some value. Every work-item gets the same answer.
template <class Group, class Tile, per Axis, class T, class Test>
TENON_INLINE bool joint_vector_any_of(Group group, const joint_vector<Tile, Axis, T>& vector,
                                      Test test) {
  const auto& item = detail::access::item(group);
  const auto& data = detail::access::data(vector);
  int found = 0;
  data.for_each(item.lane(), [&](int i, int /*position*/)
                                 TENON_INLINE_LAMBDA { found |= test(data.values[i]) ? 1 : 0; });
  return any_of_group(basic_sub_group<std::decay_t<decltype(item)>>(item), found != 0);
}

TENON_END_NAMESPACE
