// Points sorted into the voxels of a bounded grid.
#include <vector>

#include "conv/steps/site_set.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
namespace {

template <class T, int Axes>
struct bin_rule {
  matrix_view<const T> points;
  T low[Axes], size[Axes];
  std::int32_t grid[Axes];
  index_t most_points;

  TENON_INLINE T place_of(index_t point, int axis) const {
    return (points(point, axis) - low[axis]) / size[axis];
  }

  /// The cell's number in the grid, or -1.
  TENON_INLINE index_t cell_of(index_t point) const {
    index_t cell = 0;
    for (int axis = 0; axis < Axes; ++axis) {
      const T place = place_of(point, axis);
      if (!(place >= 0 && place < T{0x1p31})) return -1;
      const auto whole = static_cast<std::int32_t>(place);
      if (whole >= grid[axis]) return -1;
      cell = cell * grid[axis] + whole;
    }
    return cell;
  }

  /// Makes the point its voxel's number `rank`.
  TENON_INLINE void store(index_t point, index_t voxel, index_t rank, const bin_arrays& to) const {
    for (int axis = 0; rank == 0 && axis < Axes; ++axis)
      to.cells[voxel * Axes + Axes - 1 - axis] = static_cast<std::int32_t>(place_of(point, axis));
    T* const row = static_cast<T*>(to.points) + (voxel * most_points + rank) * points.cols;
    for (index_t col = 0; col < points.cols; ++col) row[col] = points(point, col);
  }
};

template <class Rule>
struct site_of_point {
  Rule rule;
  site* to;

  TENON_INLINE void operator()(index_t i) const {
    const index_t cell = rule.cell_of(i);
    to[i] = {{static_cast<std::int32_t>(cell >> 32), static_cast<std::int32_t>(cell), 0, 0}};
  }
};

/// A point that is dropped gets the key after the last.
struct limit_voxel {
  index_t voxels;
  std::int32_t* keys;
  std::int64_t* voxel_of_point;

  TENON_INLINE void operator()(index_t i) const {
    const bool is_kept = keys[i] >= 0 && keys[i] < voxels;
    voxel_of_point[i] = is_kept ? keys[i] : -1;
    if (!is_kept) keys[i] = static_cast<std::int32_t>(voxels);
  }
};

template <class Rule>
struct store_point {
  Rule rule;
  const std::int32_t* order;
  const std::int64_t *starts, *voxel_of_point;
  bin_arrays to;

  TENON_INLINE void operator()(index_t place) const {
    const index_t point = order[place], voxel = voxel_of_point[point];
    if (voxel < 0) return;
    const index_t rank = place - starts[voxel];
    if (rank == 0)
      to.counts[voxel] =
          static_cast<std::int32_t>(min(starts[voxel + 1] - place, rule.most_points));
    if (rank < rule.most_points) rule.store(point, voxel, rank, to);
  }
};

bin_arrays empty_bins(const queue& q, const any_const_view& points, const bin_layout& layout,
                      const bin_output& output, index_t voxels) {
  const std::size_t bytes =
      checked_bytes(voxels * layout.most_points, points.cols * size_of(points.type));
  const bin_arrays arrays = output.allocate(voxels);
  if (voxels == 0) return arrays;
  device_of(q).zero(arrays.points, bytes);
  device_of(q).zero(arrays.counts, voxels * sizeof(std::int32_t));
  return arrays;
}

template <class Rule>
void fill_in_parallel(const queue& q, const Rule& rule, const bin_layout& layout,
                      const bin_output& output) {
  const index_t count = rule.points.rows;
  const sites cells(q, count);
  for_each_index(q, count, site_of_point<Rule>{rule, cells.data()}, 4);
  numbered_sites found = number_sites(q, cells);
  const index_t voxels = min(layout.most_voxels, static_cast<index_t>(found.distinct.size()));
  for_each_index(q, count, limit_voxel{voxels, found.number.data(), output.voxel_of_point});
  const key_groups groups = group_by_key(q, std::move(found.number), voxels + 1);
  for_each_index(
      q, count,
      store_point<Rule>{rule, groups.order.data(), groups.starts.data(), output.voxel_of_point,
                        empty_bins(q, rule.points, layout, output, voxels)},
      8);
}

/// One thread meets the points in order, so it needs no atomics, scan or sort.
template <class Rule>
void fill_in_order(const queue& q, const Rule rule, const bin_layout& layout,
                   const bin_output& output) {
  const index_t count = rule.points.rows, most_voxels = min(layout.most_voxels, count);
  std::int64_t* const numbers_of = output.voxel_of_point;
  for (index_t i = 0; i < count; ++i) numbers_of[i] = rule.cell_of(i);

  const int bits = 2 + bits_below(most_voxels);
  std::vector<std::int32_t> slots(std::size_t{1} << bits, -1);
  std::vector<index_t> cells;
  cells.reserve(most_voxels);
  const auto slot_of = [&](index_t cell) { return scramble(cell) >> (64 - bits); };
  for (index_t i = 0; i < count; ++i) {
    fetch_word(&slots[slot_of(numbers_of[min(i + 16, count - 1)])]);
    const index_t cell = numbers_of[i];
    if (cell < 0) continue;
    std::size_t slot = slot_of(cell);
    while (slots[slot] >= 0 && cells[slots[slot]] != cell) slot = (slot + 1) & (slots.size() - 1);
    if (slots[slot] < 0 && static_cast<index_t>(cells.size()) < most_voxels) {
      slots[slot] = static_cast<std::int32_t>(cells.size());
      cells.push_back(cell);
    }
    numbers_of[i] = slots[slot];
  }

  const bin_arrays to =
      empty_bins(q, rule.points, layout, output, static_cast<index_t>(cells.size()));
  for (index_t i = 0; i < count; ++i) {
    const index_t voxel = numbers_of[i];
    if (voxel >= 0 && to.counts[voxel] < rule.most_points)
      rule.store(i, voxel, to.counts[voxel]++, to);
  }
}

template <class T, int Axes>
void fill_as(const queue& q, const any_const_view& points, const bin_layout& layout,
             const bin_output& output) {
  bin_rule<T, Axes> rule{points.as<const T>(), {}, {}, {}, layout.most_points};
  for (int axis = 0; axis < Axes; ++axis) {
    rule.low[axis] = static_cast<T>(layout.low[axis]);
    rule.size[axis] = static_cast<T>(layout.size[axis]);
    rule.grid[axis] = static_cast<std::int32_t>(layout.grid[axis]);
  }
  // The parallel steps do several times the work.
  const bool is_parallel =
      q.kind() != device_kind::cpu || (q.info().compute_units >= 8 && points.rows >= 1 << 18);
  is_parallel ? fill_in_parallel(q, rule, layout, output) : fill_in_order(q, rule, layout, output);
}

}  // namespace

void fill_bins(const queue& q, const any_const_view& points, const bin_layout& layout,
               const bin_output& output) {
  with_host_type<float, double>(points.type, [&](auto tag) {
    using T = typename decltype(tag)::type;
    constexpr decltype(&fill_bins) by_axes[] = {fill_as<T, 1>, fill_as<T, 2>, fill_as<T, 3>};
    by_axes[layout.axes - 1](q, points, layout, output);
  });
}

}  // namespace detail
TENON_END_NAMESPACE
