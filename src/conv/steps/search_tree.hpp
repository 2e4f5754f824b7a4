// A packed Hilbert R-tree: a leaf is 16 points in a row of that order, and a node has the bounding
// boxes of 8 children in a row. A CPU tests all of either with SIMD.
#pragma once

#include <cmath>

#include "conv/steps/hilbert_order.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

inline constexpr int leaf_bits = 4, leaf_size = 1 << leaf_bits;
inline constexpr int fan_bits = 3, fan_out = 1 << fan_bits;
inline constexpr int most_levels = 9;

/// A point that is absent or not finite is NaN, and so within no distance.
template <class T>
struct alignas(64) tree_leaf {
  T at[3][leaf_size];
};

/// A box without points runs from infinity to minus infinity.
template <class T>
struct alignas(64) tree_node {
  T low[3][fan_out], high[3][fan_out];
};

template <class T>
struct search_tree {
  const std::int32_t* order;
  tree_leaf<T>* leaves;
  tree_node<T>* nodes;
  int top;  ///< The root's level. The children of level 0 are leaves.
  std::int32_t level_starts[most_levels + 1];

  TENON_INLINE tree_node<T>& node(int level, index_t number) const {
    return nodes[level_starts[level] + number];
  }
};

template <class T>
struct fill_leaf {
  search_tree<T> tree;
  matrix_view<const T> points;

  TENON_INLINE void operator()(index_t place) const {
    T at[3];
    const bool is_usable = place < points.rows && read_point(at, points, tree.order[place]);
    for (int axis = 0; axis < 3; ++axis)
      tree.leaves[place >> leaf_bits].at[axis][place % leaf_size] = is_usable ? at[axis] : T{NAN};
  }
};

template <class T>
struct fill_box {
  search_tree<T> tree;
  int level;
  index_t children;

  TENON_INLINE void operator()(index_t child) const {
    tree_node<T>& parent = tree.node(level, child >> fan_bits);
    for (int axis = 0; axis < 3; ++axis) {
      T low = INFINITY, high = -INFINITY;
      // min and max skip a NaN that comes second.
      if (child < children && level == 0) {
        for (const T at : tree.leaves[child].at[axis]) low = min(low, at), high = max(high, at);
      } else if (child < children) {
        const tree_node<T>& below = tree.node(level - 1, child);
        for (const T at : below.low[axis]) low = min(low, at);
        for (const T at : below.high[axis]) high = max(high, at);
      }
      parent.low[axis][child % fan_out] = low;
      parent.high[axis][child % fan_out] = high;
    }
  }
};

template <class T>
class search_tree_memory {
 public:
  search_tree_memory(const queue& q, const matrix_view<const T>& points,
                     const cloud_splits::view& batch, const std::function<void()>& poll)
      : order_(hilbert_order(q, points, batch, poll)),
        leaves_(q, max<index_t>(1, ceil_div(points.rows, leaf_size))) {
    auto children = static_cast<index_t>(leaves_.size());
    for (index_t count = children; count > 1 || tree_.top < 0;) {
      count = ceil_div(count, fan_out);
      ++tree_.top;
      tree_.level_starts[tree_.top + 1] =
          tree_.level_starts[tree_.top] + static_cast<std::int32_t>(count);
    }
    nodes_ = pooled_buffer<tree_node<T>>(q, tree_.level_starts[tree_.top + 1]);
    tree_.order = order_.data();
    tree_.leaves = leaves_.data();
    tree_.nodes = nodes_.data();
    for_each_index(q, children * leaf_size, fill_leaf<T>{tree_, points}, 4);
    for (int level = 0; level <= tree_.top; ++level, children = ceil_div(children, fan_out))
      for_each_index(q, round_up(children, fan_out), fill_box<T>{tree_, level, children}, 48);
  }

  const search_tree<T>& get() const { return tree_; }

 private:
  numbers order_;
  pooled_buffer<tree_leaf<T>> leaves_;
  pooled_buffer<tree_node<T>> nodes_;
  search_tree<T> tree_{nullptr, nullptr, nullptr, -1, {}};
};

/// One query's view of a tree. A box's distance takes the same roundings as a point's, so it is
/// never more than that of a point inside.
template <class T, metric Metric>
struct tree_probe {
  const search_tree<T>& tree;
  T at[3];
  index_t first, last;  ///< The places of its cloud, which has some.
  bool ignores_own_position;

  TENON_INLINE static T length(T x, T y, T z) {
    if constexpr (Metric == metric::l2) return x * x + y * y + z * z;
    if constexpr (Metric == metric::l1) return std::fabs(x) + std::fabs(y) + std::fabs(z);
    // A NaN is in all three.
    return max(std::fabs(x), max(std::fabs(y), std::fabs(z)));
  }

  /// Of `Count` things from `start`, each of 2^shift places, those that meet the cloud.
  template <int Count>
  TENON_INLINE std::uint32_t in_cloud(index_t start, int shift) const {
    const index_t low = max<index_t>(0, (first >> shift) - start);
    const index_t high = min<index_t>(Count - 1, (last >> shift) - start);
    return (2U << high) - (1U << low);
  }

  /// Returns the children that are within `bound`.
  TENON_INLINE std::uint32_t test_node(int level, index_t number, T bound,
                                       T (&distances)[fan_out]) const {
    const tree_node<T>& node = tree.node(level, number);
    const T x = at[0], y = at[1], z = at[2];
    TENON_UNROLL_ON_GPU
    TENON_INDEPENDENT_ITERATIONS
    for (int i = 0; i < fan_out; ++i) {
      distances[i] = length(min(max(x, node.low[0][i]), node.high[0][i]) - x,
                            min(max(y, node.low[1][i]), node.high[1][i]) - y,
                            min(max(z, node.low[2][i]), node.high[2][i]) - z);
    }
    std::uint32_t near = mask_at_most(distances, bound) &
                         in_cloud<fan_out>(number << fan_bits, leaf_bits + level * fan_bits);
    // A scan's missing returns are often thousands of points at the origin.
    if (ignores_own_position) near &= ~(at_own_position(node.low) & at_own_position(node.high));
    return near;
  }

  /// The same for a leaf's points.
  TENON_INLINE std::uint32_t test_leaf(index_t number, T bound, T (&distances)[leaf_size]) const {
    const tree_leaf<T>& leaf = tree.leaves[number];
    const T x = at[0], y = at[1], z = at[2];
    TENON_UNROLL_ON_GPU
    TENON_INDEPENDENT_ITERATIONS
    for (int i = 0; i < leaf_size; ++i)
      distances[i] = length(leaf.at[0][i] - x, leaf.at[1][i] - y, leaf.at[2][i] - z);
    std::uint32_t near =
        mask_at_most(distances, bound) & in_cloud<leaf_size>(number << leaf_bits, 0);
    if (ignores_own_position) near &= ~at_own_position(leaf.at);
    return near;
  }

  /// Infinite for a point that the query may not match.
  TENON_INLINE T distance_to(index_t place) const {
    const auto apart = [&](int axis) {
      return tree.leaves[place >> leaf_bits].at[axis][place % leaf_size] - at[axis];
    };
    const T distance = length(apart(0), apart(1), apart(2));
    const bool is_excluded =
        place < first || place > last || (ignores_own_position && distance == 0);
    return is_excluded ? T{INFINITY} : distance;
  }

  template <int Count>
  TENON_INLINE std::uint32_t at_own_position(const T (&all)[3][Count]) const {
    T apart[Count];
    TENON_UNROLL_ON_GPU
    TENON_INDEPENDENT_ITERATIONS
    for (int i = 0; i < Count; ++i) {
      apart[i] = std::fabs(all[0][i] - at[0]) + std::fabs(all[1][i] - at[1]) +
                 std::fabs(all[2][i] - at[2]);
    }
    return mask_at_most(apart, T{0});
  }

  /// Calls visit(the leaf's first place, its matches, its distances) until that returns false.
  template <class Visit>
  TENON_INLINE void for_each_within(T bound, Visit visit) const {
    T to_boxes[fan_out], to_points[leaf_size];
    std::uint32_t pending[most_levels];
    int level = tree.top;
    index_t node = 0;
    std::uint32_t near = test_node(level, node, bound, to_boxes);
    while (true) {
      for (; near == 0; near = pending[level], node >>= fan_bits) {
        if (++level > tree.top) return;
      }
      const index_t child = (node << fan_bits) + lowest_bit(near);
      near &= near - 1;
      if (level == 0) {
        if (!visit(child << leaf_bits, test_leaf(child, bound, to_points), to_points)) return;
      } else {
        pending[level--] = near;
        node = child;
        near = test_node(level, node, bound, to_boxes);
      }
    }
  }

  /// The same, with each node's nearest child first. `visit` returns the new bound.
  template <class Visit>
  TENON_INLINE void for_each_nearest_first(T bound, Visit visit) const {
    T to_boxes[most_levels][fan_out], to_points[leaf_size];
    std::uint32_t pending[most_levels];
    int level = tree.top;
    index_t node = 0;
    pending[level] = test_node(level, node, bound, to_boxes[level]);
    while (level <= tree.top) {
      const T(&own)[fan_out] = to_boxes[level];
      const std::uint32_t near = pending[level] & mask_at_most(own, bound);
      if (near == 0) {
        ++level;
        node >>= fan_bits;
        continue;
      }
      int nearest = lowest_bit(near);
      for (std::uint32_t rest = near & (near - 1); rest != 0; rest &= rest - 1)
        nearest = own[lowest_bit(rest)] < own[nearest] ? lowest_bit(rest) : nearest;
      pending[level] = near & ~(1U << nearest);
      const index_t child = (node << fan_bits) + nearest;
      if (level == 0) {
        bound = visit(child << leaf_bits, test_leaf(child, bound, to_points), to_points);
      } else {
        node = child;
        --level;
        pending[level] = test_node(level, node, bound, to_boxes[level]);
      }
    }
  }
};

}  // namespace detail
TENON_END_NAMESPACE
