// One value for each row, or each column, of a tile: reductions and broadcasts.
#pragma once

#include <cstddef>
#include <type_traits>

#include "tenon/matrix/joint_matrix.hpp"

namespace tenon {

enum class per : int { row, column };

/// A value for each row or column of a Tile. Every work-item keeps the values of the rows or
/// columns of which it holds elements, so that a broadcast moves no data.
template <class Tile, per Axis,
          class T = detail::sum_type<detail::operand_type<typename Tile::value_type>>>
struct joint_vector {
  using value_type = T;
  static constexpr std::size_t size = Axis == per::row ? Tile::rows : Tile::cols;

 private:
  friend struct detail::access;
  using tile = detail::fragment_of<Tile>;

  struct storage {
    using along =
        std::conditional_t<Axis == per::row, typename tile::row_map, typename tile::col_map>;
    using across =
        std::conditional_t<Axis == per::row, typename tile::col_map, typename tile::row_map>;
    static constexpr int length = static_cast<int>(size);
    static constexpr int count = along::local_count(length);

    /// Calls f(local index, position) for each value that `lane` keeps.
    template <class F>
    TENON_INLINE static void for_each(int lane, F f) {
      TENON_UNROLL_ON_GPU
      for (int i = 0; i < count; ++i) {
        const int position = along::position(lane, i);
        if (length % along::span == 0 || position < length) f(i, position);
      }
    }

    T values[count] = {};
  } data_;
};

namespace detail {

template <class Tile, per Axis, class VectorTile, class T>
TENON_INLINE constexpr bool check_pairing() {
  using vector = fragment_of<joint_vector<VectorTile, Axis, T>>;
  using own = fragment_of<joint_vector<Tile, Axis, T>>;
  constexpr bool fits =
      vector::length == own::length && std::is_same_v<typename vector::along, typename own::along>;
  static_assert(
      fits,
      "tenon: this joint_vector was declared for a tile of another length, use or element "
      "type. Declare it as joint_vector<decltype(tile), ...>.");
  return fits;
}

/// Reduces the elements of one lane's row or column `kept`. Returns false if it holds only padding.
template <per Axis, class Fragment, class T, class Operation>
TENON_INLINE bool reduce_own(int lane, const Fragment& tile, int kept, T& result,
                             Operation& operation) {
  constexpr bool by_row = Axis == per::row;
  using across = std::conditional_t<by_row, typename Fragment::col_map, typename Fragment::row_map>;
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

}  // namespace detail

/// Combines each row or column of `tile`, in any order, into `result`. Elements are first converted
/// to the vector's type.
template <class Group, class Tile, class VectorTile, per Axis, class T, class Operation>
TENON_INLINE void joint_matrix_reduce(Group group, const Tile& tile,
                                      joint_vector<VectorTile, Axis, T>& result,
                                      Operation operation) {
  if constexpr (detail::check_pairing<Tile, Axis, VectorTile, T>()) {
    using across = typename detail::fragment_of<joint_vector<Tile, Axis, T>>::across;
    constexpr int length = static_cast<int>(Axis == per::row ? Tile::cols : Tile::rows);
    const auto& item = detail::access::item(group);
    auto& out = detail::access::data(result);
    TENON_UNROLL_ON_GPU
    for (int i = 0; i < out.count; ++i) {
      struct part {
        T value;
        bool exists;
      } own;
      own.exists = detail::reduce_own<Axis>(item.lane(), detail::access::data(tile), i, own.value,
                                            operation);
      if constexpr (length > across::span - across::run) {
        out.values[i] =
            detail::reduce_across<across::lanes, across::lane_step>(item, own.value, operation);
      } else {
        // The tile is so narrow that the last lanes hold none of it, and an operation has no
        // neutral value.
        out.values[i] =
            detail::reduce_across<across::lanes,
                                  across::lane_step>(item, own, [&](part lower, part upper) {
              return upper.exists ? part{operation(lower.value, upper.value), true} : lower;
            }).value;
      }
    }
  }
}

/// Calls f(element, value) for each element of `tile`, with the value of its row or column.
template <class Group, class Tile, class VectorTile, per Axis, class T, class F>
TENON_INLINE void joint_matrix_broadcast(Group group, Tile& tile,
                                         const joint_vector<VectorTile, Axis, T>& vector, F&& f) {
  if constexpr (detail::check_pairing<Tile, Axis, VectorTile, T>()) {
    auto& data = detail::access::data(tile);
    const auto& values = detail::access::data(vector).values;
    data.for_each(group.get_local_id(),
                  [&](int i, int j, int /*row*/, int /*col*/) TENON_INLINE_LAMBDA {
                    auto element = data.get(i, j);
                    f(element, values[Axis == per::row ? i : j]);
                    data.set(i, j, element);
                  });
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
  data.for_each(group.get_local_id(), [&](int i, int position) TENON_INLINE_LAMBDA {
    data.values[i] = position < count ? convert<T>(from[position]) : T{};
  });
}

/// Writes the first `count` values, converted.
template <class Group, class Tile, per Axis, class T, class P>
TENON_INLINE void joint_vector_store(Group group, const joint_vector<Tile, Axis, T>& vector, P* to,
                                     index_t count = joint_vector<Tile, Axis, T>::size) {
  const auto& data = detail::access::data(vector);
  using across = typename detail::fragment_of<joint_vector<Tile, Axis, T>>::across;
  if (across::position(group.get_local_id(), 0) != 0) return;
  data.for_each(group.get_local_id(), [&](int i, int position) TENON_INLINE_LAMBDA {
    if (position < count) to[position] = convert<P>(data.values[i]);
  });
}

/// Calls f(value) on each value. Several work-items keep each, so f must have no other effect.
template <class Group, class Tile, per Axis, class T, class F>
TENON_INLINE void joint_vector_apply(Group group, joint_vector<Tile, Axis, T>& vector, F&& f) {
  auto& data = detail::access::data(vector);
  data.for_each(group.get_local_id(),
                [&](int i, int /*position*/) TENON_INLINE_LAMBDA { f(data.values[i]); });
}

/// Calls f(x, y) on the values at each position of two vectors.
template <class Group, class Tile0, class Tile1, per Axis, class T0, class T1, class F>
TENON_INLINE void joint_vector_apply(Group group, joint_vector<Tile0, Axis, T0>& first,
                                     joint_vector<Tile1, Axis, T1>& second, F&& f) {
  if constexpr (detail::check_pairing<Tile0, Axis, Tile1, T1>()) {
    auto& xs = detail::access::data(first);
    auto& ys = detail::access::data(second);
    xs.for_each(group.get_local_id(), [&](int i, int /*position*/)
                                          TENON_INLINE_LAMBDA { f(xs.values[i], ys.values[i]); });
  }
}

}  // namespace tenon
