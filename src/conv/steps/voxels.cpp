// The distinct cells among many.
#include <cmath>

#include "conv/steps/site_set.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
namespace {

struct insert_site {
  site_set set;
  std::int32_t* slots_taken;

  TENON_INLINE void operator()(index_t i) const {
    bool was_there = false;
    if (set.members[i].at[0] < 0) return;
    slots_taken[i] = static_cast<std::int32_t>(set.insert_row(i, was_there));
  }
};

/// Replaces each site's slot with the first row that equals it.
struct mark_firsts {
  site_set set;
  std::int32_t* firsts;
  std::int64_t* is_first;

  TENON_INLINE void operator()(index_t i) const {
    is_first[i] = 0;
    if (i == set.count) return;
    const bool skipped = set.members[i].at[0] < 0;
    firsts[i] = skipped ? -1 : ~set.slots[static_cast<std::uint32_t>(firsts[i])];
    is_first[i] = firsts[i] == i;
  }
};

struct give_numbers {
  const site* given;
  const std::int64_t* firsts_before;
  std::int32_t* number;
  site* distinct;

  TENON_INLINE void operator()(index_t i) const {
    const std::int32_t first = number[i];
    if (first < 0) return;
    number[i] = static_cast<std::int32_t>(firsts_before[first]);
    if (first == i) distinct[number[i]] = given[i];
  }
};

template <class T>
struct find_cell {
  matrix_view<const T> points;
  double size[3];
  cloud_splits::view batch;
  site* cells;
  first_place too_far;

  TENON_INLINE void operator()(index_t i) const {
    site cell{};
    bool fits = true, is_finite = true;
    for (int axis = 0; axis < 3; ++axis) {
      const double position = points(i, axis);
      const double place = std::floor(position / size[axis]);
      is_finite &= std::fabs(position) <= highest_value<double>;
      cell.at[axis + 1] = convert<std::int32_t>(place);
      fits &= cell.at[axis + 1] == place;
    }
    if (!fits && is_finite) too_far.report(i);
    cell.at[0] = is_finite ? static_cast<std::int32_t>(batch.cloud_of(i)) : -1;
    cells[i] = cell;
  }
};

struct key_of_axis {
  const site* cells;
  const std::int32_t* order;
  int axis;
  std::int32_t* keys;

  // Keys are sorted as unsigned.
  TENON_INLINE void operator()(index_t i) const {
    keys[i] = cells[order[i]].at[axis] ^ site_set::empty;
  }
};

struct write_cells {
  const site* cells;
  const std::int32_t* order;
  int columns;
  std::int32_t *coords, *rank;

  TENON_INLINE void operator()(index_t i) const {
    for (int col = 0; col < columns; ++col)
      coords[columns * i + col] = cells[order[i]].at[4 - columns + col];
    rank[order[i]] = static_cast<std::int32_t>(i);
  }
};

struct write_ranks {
  const std::int32_t *number, *rank;
  std::int64_t* result;

  TENON_INLINE void operator()(index_t i) const {
    result[i] = number[i] < 0 ? -1 : rank[number[i]];
  }
};

}  // namespace

numbered_sites number_sites(const queue& q, const sites& given) {
  const auto count = static_cast<index_t>(given.size());
  numbers number(q, count);
  const offsets firsts_before(q, count + 1);
  {
    const site_set_memory memory(q, given);
    for_each_index(q, count, insert_site{memory.set, number.data()}, 4);
    for_each_index(q, count + 1, mark_firsts{memory.set, number.data(), firsts_before.data()});
  }
  exclusive_scan(q, firsts_before.data(), count + 1);
  sites distinct(q, read_back(q, firsts_before.data() + count));
  for_each_index(q, count,
                 give_numbers{given.data(), firsts_before.data(), number.data(), distinct.data()});
  return {std::move(distinct), std::move(number)};
}

voxel_grid find_voxels(const queue& q, const any_const_view& points, const voxel_size& size,
                       const std::vector<index_t>& point_splits) {
  const sites cells(q, points.rows);
  const cloud_splits batch(q, point_splits, points.rows);
  const numbers too_far = zeros<std::int32_t>(q, 1);
  with_host_type<float, double>(points.type, [&](auto tag) {
    using T = typename decltype(tag)::type;
    const find_cell<T> step{points.as<const T>(),
                            {size.along[0], size.along[1], size.along[2]},
                            batch.get(),
                            cells.data(),
                            {too_far.data()}};
    for_each_index(q, points.rows, step, 4);
  });
  if (const auto point = first_place::in(read_back(q, too_far.data()))) {
    reject("tenon::voxelize: the cell of point ", *point,
           " lies beyond int32. Take a larger size, or move the points nearer to the origin.");
  }
  const numbered_sites found = number_sites(q, cells);

  const auto count = static_cast<index_t>(found.distinct.size());
  const int columns = point_splits.empty() ? 3 : 4;
  numbers order = counted(q, count), keys(q, count);
  for (int axis = 3; axis >= 4 - columns; --axis) {
    for_each_index(q, count, key_of_axis{found.distinct.data(), order.data(), axis, keys.data()});
    sort_by_key(q, keys, order, 32);
  }
  voxel_grid grid{numbers(q, columns * count), offsets(q, points.rows), columns};
  const numbers rank(q, count);
  for_each_index(
      q, count,
      write_cells{found.distinct.data(), order.data(), columns, grid.cells.data(), rank.data()});
  for_each_index(q, points.rows,
                 write_ranks{found.number.data(), rank.data(), grid.cell_of_point.data()});
  return grid;
}

}  // namespace detail
TENON_END_NAMESPACE
