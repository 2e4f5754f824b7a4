// Arrays of numbers, and lists of neighbours.
#include "conv/steps/common.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
namespace {

struct count_up {
  std::int32_t* to;
  index_t counting;

  TENON_INLINE void operator()(index_t i) const {
    to[i] = i < counting ? static_cast<std::int32_t>(i) : -1;
  }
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
  index_t points;
  const std::int32_t* kernel_index;
  index_t taps;
  std::int32_t* faults;

  TENON_INLINE void operator()(index_t i) const {
    if (i <= list.rows) {
      const std::int64_t split = list.row_splits[i];
      const bool rises = i == 0 ? split == 0 : split >= list.row_splits[i - 1];
      if (!rises || split > list.pairs || (i == list.rows && split != list.pairs))
        first_place{faults}.report(i);
    }
    if (i >= list.pairs) return;
    if (list.index != nullptr && (list.index[i] < 0 || list.index[i] >= points))
      first_place{faults + 1}.report(i);
    if (kernel_index != nullptr && (kernel_index[i] < 0 || kernel_index[i] >= taps))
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

numbers counted(const queue& q, index_t count, index_t counting) {
  numbers result(q, count);
  for_each_index(q, count, count_up{result.data(), counting}, 0);
  return result;
}

key_groups group_by_key(const queue& q, numbers keys, index_t limit) {
  const auto count = static_cast<index_t>(keys.size());
  key_groups groups{counted(q, count, count), offsets(q, limit + 1)};
  sort_by_key(q, keys, groups.order, bits_below(limit));
  for_each_index(q, count + 1, mark_starts{keys.data(), count, limit, groups.starts.data()});
  return groups;
}

list_faults find_faults(const queue& q, const neighbour_list& list, index_t points,
                        const std::int32_t* kernel_index, index_t taps) {
  const numbers faults = zeros<std::int32_t>(q, 3);
  for_each_index(q, max(list.rows + 1, list.pairs),
                 note_faults{list, points, kernel_index, taps, faults.data()});
  const std::vector<std::int32_t> found = faults.to_host();
  return {first_place::in(found[0]), first_place::in(found[1]), first_place::in(found[2])};
}

inverted_neighbours invert_list(const queue& q, const neighbour_list& list, index_t points) {
  numbers keys(q, list.pairs);
  q.copy(keys.data(), list.index, list.pairs);
  key_groups groups = group_by_key(q, std::move(keys), points);
  const numbers rows(q, list.pairs);
  for_each_index(q, list.rows, name_rows{list.row_splits, rows.data()}, 8);
  numbers index(q, list.pairs);
  for_each_index(q, list.pairs, pick{rows.data(), groups.order.data(), index.data()});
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
