// Arrays of numbers, and lists of neighbours.
#include "conv/steps/common.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
namespace {

struct count_up {
  std::int32_t* to;

  TENON_INLINE void operator()(index_t i) const { to[i] = static_cast<std::int32_t>(i); }
};

struct fill {
  std::int32_t* to;
  std::int32_t value;

  TENON_INLINE void operator()(index_t i) const { to[i] = value; }
};

/// Place i starts the groups of all keys after its forerunner's, up to its own.
struct mark_starts {
  const std::int32_t* keys;
  index_t count, limit;
  std::int64_t* starts;

  TENON_INLINE void operator()(index_t i) const {
    const index_t last = i == count ? limit : keys[i];
    for (index_t key = i == 0 ? 0 : keys[i - 1] + 1; key <= last; ++key) starts[key] = i;
  }
};

struct note_faults {
  neighbour_list list;
  list_targets targets;
  std::int32_t* faults;

  TENON_INLINE bool is_positive(index_t row, index_t col) const {
    const any_const_view& all = targets.extents;
    return all.type == matrix_type::fp32 ? all.as<const float>()(row, col) > 0
                                         : all.as<const double>()(row, col) > 0;
  }

  TENON_INLINE void operator()(index_t i) const {
    if (i <= list.rows) {
      const std::int64_t split = list.row_splits[i];
      const bool rises = i == 0 ? split == 0 : split >= list.row_splits[i - 1];
      if (!rises || split > list.pairs || (i == list.rows && split != list.pairs))
        first_place{faults}.report(i);
    }
    for (index_t col = 0; i < targets.extents.rows && col < targets.extents.cols; ++col) {
      if (!is_positive(i, col)) first_place{faults + 3}.report(i);
    }
    if (i >= list.pairs) return;
    if (list.index != nullptr && (list.index[i] < 0 || list.index[i] >= targets.points))
      first_place{faults + 1}.report(i);
    const std::int32_t* const taps = targets.kernel_index;
    if (taps != nullptr && (taps[i] < 0 || taps[i] >= targets.taps))
      first_place{faults + 2}.report(i);
  }
};

struct name_rows {
  const std::int64_t* row_splits;
  std::int32_t* rows;

  TENON_INLINE void operator()(index_t row) const {
    for (index_t i = row_splits[row]; i < row_splits[row + 1]; ++i)
      rows[i] = static_cast<std::int32_t>(row);
  }
};

struct pick {
  const std::int32_t *from, *places;
  std::int32_t* to;

  TENON_INLINE void operator()(index_t i) const { to[i] = from[places[i]]; }
};

template <class T>
struct add_row {
  matrix_view<const T> values;
  const std::int64_t* row_splits;
  matrix_view<T> sums;

  TENON_INLINE void operator()(index_t row) const {
    // Unsigned, so that integers wrap.
    std::conditional_t<std::is_integral_v<T>, std::uint64_t, double> total = 0;
    for (index_t i = row_splits[row]; i < row_splits[row + 1]; ++i) total += values(i, 0);
    sums(row, 0) = static_cast<T>(total);
  }
};

}  // namespace

numbers filled(const queue& q, index_t count, std::int32_t value) {
  numbers result(q, count);
  for_each_index(q, count, fill{result.data(), value}, 0);
  return result;
}

numbers counted(const queue& q, index_t count) {
  numbers result(q, count);
  for_each_index(q, count, count_up{result.data()}, 0);
  return result;
}

numbers picked(const queue& q, const numbers& from, const numbers& places) {
  numbers result(q, places.size());
  for_each_index(q, static_cast<index_t>(places.size()),
                 pick{from.data(), places.data(), result.data()});
  return result;
}

key_groups group_by_key(const queue& q, numbers keys, index_t limit) {
  const auto count = static_cast<index_t>(keys.size());
  key_groups groups{counted(q, count), offsets(q, limit + 1)};
  sort_by_key(q, keys, groups.order, bits_below(limit));
  for_each_index(q, count + 1, mark_starts{keys.data(), count, limit, groups.starts.data()});
  return groups;
}

list_faults find_faults(const queue& q, const neighbour_list& list, const list_targets& targets) {
  const numbers faults = zeros<std::int32_t>(q, 4);
  for_each_index(q, max(max(list.rows + 1, list.pairs), targets.extents.rows),
                 note_faults{list, targets, faults.data()});
  const std::vector<std::int32_t> found = faults.to_host();
  return {first_place::in(found[0]), first_place::in(found[1]), first_place::in(found[2]),
          first_place::in(found[3])};
}

inverted_neighbours invert_list(const queue& q, const neighbour_list& list, index_t points) {
  numbers keys(q, list.pairs);
  q.copy(keys.data(), list.index, list.pairs);
  key_groups groups = group_by_key(q, std::move(keys), points);
  const numbers rows(q, list.pairs);
  for_each_index(q, list.rows, name_rows{list.row_splits, rows.data()}, 8);
  numbers index = picked(q, rows, groups.order);
  return {{std::move(index), std::move(groups.starts)}, std::move(groups.order)};
}

void add_rows(const queue& q, const any_const_view& values, const std::int64_t* row_splits,
              const any_view& sums) {
  with_host_type<float, double, std::int32_t, std::int64_t>(values.type, [&](auto tag) {
    using T = typename decltype(tag)::type;
    for_each_index(q, sums.rows, add_row<T>{values.as<const T>(), row_splits, sums.as<T>()}, 8);
  });
}

}  // namespace detail
TENON_END_NAMESPACE
