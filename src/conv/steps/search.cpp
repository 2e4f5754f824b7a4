// Radius search. Points are sorted into a bucket for each hashed cell, and a cell is as wide as a
// usual query, which so meets at most eight.
#include <algorithm>
#include <cmath>

#include "conv/steps/site_set.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
namespace {

template <class T>
struct alignas(16) tagged_point {
  T at[3];
  /// The low bits of its cell, which tell it from the other cells of its bucket near a query.
  std::uint32_t tag;
};

/// Each cloud has as many buckets as points, in the same range.
struct bucket_grid {
  static constexpr int tag_bits = 10;
  double cells_per_unit;
  const std::int64_t *point_splits, *query_splits;
  index_t clouds;

  /// It never falls as the position rises, even where it saturates.
  TENON_INLINE std::int32_t cell_of(double position) const {
    const double scaled = position * cells_per_unit;
    const auto cut = convert<std::int32_t>(max(scaled, -2e9));
    return cut - (cut > scaled);
  }

  TENON_INLINE static std::uint32_t tag_of(const wide_site& cell) {
    constexpr index_t mask = (1 << tag_bits) - 1;
    return static_cast<std::uint32_t>((cell.at[1] & mask) << 2 * tag_bits |
                                      (cell.at[2] & mask) << tag_bits | (cell.at[3] & mask));
  }

  TENON_INLINE index_t bucket_of(const wide_site& cell, index_t cloud) const {
    const index_t first = point_splits[cloud];
    return first + static_cast<index_t>(
                       (scramble(cell.key()) >> 32) * (point_splits[cloud + 1] - first) >> 32);
  }

  template <class T>
  TENON_INLINE wide_site cell_at(const T (&at)[3], double shift = 0) const {
    return {{0, cell_of(at[0] + shift), cell_of(at[1] + shift), cell_of(at[2] + shift)}};
  }
};

/// Returns whether the point is finite.
template <class T>
TENON_INLINE bool read_point(T (&to)[3], const matrix_view<const T>& points, index_t row) {
  for (int axis = 0; axis < 3; ++axis) to[axis] = points(row, axis);
  return to[0] * 0 + to[1] * 0 + to[2] * 0 == 0;
}

template <class T>
struct find_bucket {
  bucket_grid grid;
  matrix_view<const T> points;
  std::int32_t* buckets;

  TENON_INLINE void operator()(index_t i) const {
    T at[3];
    // The others would all crowd into one bucket.
    buckets[i] = static_cast<std::int32_t>(
        read_point(at, points, i)
            ? grid.bucket_of(grid.cell_at(at), part_with(grid.point_splits, grid.clouds, i))
            : i);
  }
};

template <class T>
struct place_point {
  bucket_grid grid;
  matrix_view<const T> points;
  const std::int32_t* order;
  tagged_point<T>* sorted;

  TENON_INLINE void operator()(index_t i) const {
    tagged_point<T> point;
    point.tag = read_point(point.at, points, order[i]) ? grid.tag_of(grid.cell_at(point.at)) : ~0U;
    sorted[i] = point;
  }
};

template <class T>
struct searcher {
  bucket_grid grid;
  const tagged_point<T>* sorted;
  const std::int64_t* starts;
  matrix_view<const T> queries, radii;
  T common_radius;
  metric measure;
  bool ignores_query_point;
  /// A query's cells are shared, in order, among 2 to this power of work-items.
  int part_bits;

  TENON_INLINE T radius_of(index_t query) const {
    return radii.data != nullptr ? radii(query, 0) : common_radius;
  }
  TENON_INLINE T bound_of(T radius) const {
    return measure == metric::l2 ? radius * radius : radius;
  }

  /// Calls f(place in `sorted`, distance, whether it matches) for the points that may.
  template <class F>
  TENON_INLINE void for_each_candidate(index_t item, F f) const {
    const index_t query = item >> part_bits, part = item - (query << part_bits);
    const auto start_of = [&](index_t own, index_t count)
                              TENON_INLINE_LAMBDA { return own * count >> part_bits; };
    T at[3];
    const T radius = radius_of(query), bound = bound_of(radius);
    const index_t cloud = part_with(grid.query_splits, grid.clouds, query);
    const index_t first = grid.point_splits[cloud], end = grid.point_splits[cloud + 1];
    if (!read_point(at, queries, query) || !(radius >= 0) || first == end) return;

    const auto scan = [&](index_t from, index_t to, std::uint32_t tag,
                          std::uint32_t tag_mask) TENON_INLINE_LAMBDA {
      for (index_t i = from; i < to; ++i) {
        const tagged_point<T> point = sorted[i];
        const T x = std::fabs(point.at[0] - at[0]), y = std::fabs(point.at[1] - at[1]),
                z = std::fabs(point.at[2] - at[2]);
        const T distance = measure == metric::l2   ? x * x + y * y + z * z
                           : measure == metric::l1 ? x + y + z
                                                   : max(x, max(y, z));
        f(i, distance,
          (distance <= bound) & ((point.tag & tag_mask) == tag) &
              !(ignores_query_point && x + y + z == 0));
      }
    };
    // A distance that is a little too long may round to the radius.
    const double reach = radius * (1 + 0x1p-20);
    const wide_site low = grid.cell_at(at, -reach), high = grid.cell_at(at, reach);
    const index_t span =
        1 + max(high.at[1] - low.at[1], max(high.at[2] - low.at[2], high.at[3] - low.at[3]));
    if (span > 1 << grid.tag_bits || span * span * span > end - first)
      return scan(first + start_of(part, end - first), first + start_of(part + 1, end - first), 0,
                  1U << 31);
    const auto deep = static_cast<int>(high.at[3] - low.at[3] + 1);
    const auto wide = static_cast<int>(high.at[2] - low.at[2] + 1);
    const index_t cells = (high.at[1] - low.at[1] + 1) * wide * deep;
    const auto own = static_cast<int>(start_of(part, cells));
    wide_site cell = low;
    if (own != 0)
      cell = {{0, low.at[1] + own / deep / wide, low.at[2] + own / deep % wide,
               low.at[3] + own % deep}};
    for (index_t left = start_of(part + 1, cells) - own; left > 0; --left) {
      const index_t bucket = grid.bucket_of(cell, cloud);
      scan(starts[bucket], starts[bucket + 1], grid.tag_of(cell), ~0U);
      if (++cell.at[3] <= high.at[3]) continue;
      cell.at[3] = low.at[3];
      if (++cell.at[2] <= high.at[2]) continue;
      cell.at[2] = low.at[2];
      ++cell.at[1];
    }
  }
};

template <class T>
struct count_matches {
  searcher<T> search;
  std::int64_t* counts;

  TENON_INLINE void operator()(index_t item) const {
    index_t count = 0;
    if (item >> search.part_bits < search.queries.rows)
      search.for_each_candidate(
          item, [&](index_t /*place*/, T /*distance*/, bool matches) { count += matches; });
    counts[item] = count;
  }
};

template <class T>
struct write_matches {
  searcher<T> search;
  const std::int32_t* order;
  const std::int64_t* item_splits;
  std::int64_t* row_splits;
  std::int32_t* index;
  T* distances;
  bool normalizes;

  TENON_INLINE void operator()(index_t item) const {
    const index_t query = item >> search.part_bits;
    if (item == query << search.part_bits) row_splits[query] = item_splits[item];
    if (query == search.queries.rows) return;
    const index_t first = item_splits[item], end = item_splits[item + 1];
    if (first == end) return;
    index_t pair = first;
    search.for_each_candidate(item, [&](index_t place, T distance, bool matches) {
      // On a CPU a miss is overwritten by the next match, which spares a branch that nobody could
      // predict.
      if (pair == end || (search.part_bits != 0 && !matches)) return;
      index[pair] = order[place];
      if (distances != nullptr) distances[pair] = distance;
      pair += matches;
    });
    const T bound = search.bound_of(search.radius_of(query));
    if (distances == nullptr || !normalizes || bound == 0) return;
    for (pair = first; pair < end; ++pair) distances[pair] /= bound;
  }
};

template <class T>
struct sample_radius {
  matrix_view<const T> radii;
  index_t step;
  T* samples;

  TENON_INLINE void operator()(index_t i) const { samples[i] = radii(i * step, 0); }
};

/// The median of a sample.
template <class T>
double usual_radius(const queue& q, const matrix_view<const T>& radii) {
  const index_t count = min<index_t>(radii.rows, 63);
  const pooled_buffer<T> samples(q, count);
  for_each_index(q, count,
                 sample_radius<T>{radii, radii.rows / max<index_t>(1, count), samples.data()});
  std::vector<T> usable;
  for (const T radius : samples.to_host()) {
    if (radius > 0 && std::isfinite(radius)) usable.push_back(radius);
  }
  std::sort(usable.begin(), usable.end());
  return usable.empty() ? 1 : usable[usable.size() / 2];
}

template <class T>
search_result search_as(const queue& q, const matrix_view<const T>& points,
                        const matrix_view<const T>& queries, double radius,
                        const search_options& options) {
  std::vector<index_t> splits = options.point_splits;
  splits.insert(splits.end(), options.query_splits.begin(), options.query_splits.end());
  if (splits.empty()) splits = {0, points.rows, 0, queries.rows};
  const offsets device_splits(q, splits.size());
  device_of(q).upload(device_splits.data(), splits.data(), splits.size() * sizeof(index_t));
  const auto clouds = static_cast<index_t>(splits.size() / 2 - 1);

  const auto radii = options.radii ? options.radii->as<const T>() : matrix_view<const T>{};
  const double usual = options.radii ? usual_radius(q, radii) : radius;
  const bucket_grid grid{0.499 / max(usual, 1e-300), device_splits.data(),
                         device_splits.data() + clouds + 1, clouds};
  numbers buckets(q, points.rows);
  for_each_index(q, points.rows, find_bucket<T>{grid, points, buckets.data()}, 4);
  const key_groups groups = group_by_key(q, std::move(buckets), points.rows);
  const pooled_buffer<tagged_point<T>> sorted(q, points.rows);
  for_each_index(q, points.rows, place_point<T>{grid, points, groups.order.data(), sorted.data()},
                 4);

  const searcher<T> search{grid,
                           sorted.data(),
                           groups.starts.data(),
                           queries,
                           radii,
                           static_cast<T>(radius),
                           options.metric,
                           options.ignore_query_point,
                           /*part_bits=*/q.kind() == device_kind::cpu ? 0 : 3};
  const index_t items = queries.rows << search.part_bits;
  const offsets item_splits(q, items + 1);
  for_each_index(q, items + 1, count_matches<T>{search, item_splits.data()}, 64);
  exclusive_scan(q, item_splits.data(), items + 1);
  const index_t pairs = read_back(q, item_splits.data() + items);
  if (pairs >= highest_value<std::int32_t>)
    reject("tenon::radius_search: it finds ", pairs,
           " pairs, but a list holds fewer than 2^31. Take a smaller radius.");
  search_result result;
  result.row_splits = offsets(q, queries.rows + 1);
  result.index = numbers(q, pairs);
  if (options.return_distances) result.distances = pooled_buffer<std::byte>(q, pairs * sizeof(T));
  for_each_index(
      q, items + 1,
      write_matches<T>{search, groups.order.data(), item_splits.data(), result.row_splits.data(),
                       result.index.data(), reinterpret_cast<T*>(result.distances.data()),
                       options.normalize_distances},
      64);
  return result;
}

}  // namespace

search_result find_neighbours(const queue& q, const any_const_view& points,
                              const any_const_view& queries, double radius,
                              const search_options& options) {
  if (points.type == matrix_type::fp32)
    return search_as(q, points.as<const float>(), queries.as<const float>(), radius, options);
  return search_as(q, points.as<const double>(), queries.as<const double>(), radius, options);
}

}  // namespace detail
TENON_END_NAMESPACE
