// Searches for neighbours. One pass counts each query's, and a second writes them.
#include <cmath>

#include "conv/steps/nearest.hpp"
#include "conv/steps/search_tree.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
namespace {

/// What the host must learn from the counting.
struct search_status {
  static constexpr int unit_bits = 8;

  /// A lower bound on the pairs, in units. It ends a search that would find too many.
  std::int32_t units;
  std::int32_t bad_radius;

  TENON_INLINE static bool is_too_many(std::int32_t count) {
    return count >= 1 << (31 - unit_bits);
  }
};

/// A block of queries. They too go in Hilbert order, so that each finds its nodes in the cache.
template <class T, metric Metric>
struct query_block {
  search_tree<T> tree;
  matrix_view<const T> queries, radii;
  T common_radius;
  cloud_splits::view point_clouds, query_clouds;
  bool ignores_query_point;
  std::int64_t* row_splits;
  const std::int32_t* order;

  TENON_INLINE T radius_of(index_t query) const {
    return radii.data != nullptr ? radii(query, 0) : common_radius;
  }
  TENON_INLINE T bound_of(index_t query) const {
    return Metric == metric::l2 ? radius_of(query) * radius_of(query) : radius_of(query);
  }

  /// Calls f(probe), unless the query can match nothing.
  template <class F>
  TENON_INLINE void with_probe(index_t query, F f) const {
    const index_t cloud = query_clouds.cloud_of(query);
    tree_probe<T, Metric> probe{tree,
                                {},
                                point_clouds.start(cloud),
                                point_clouds.start(cloud + 1) - 1,
                                ignores_query_point};
    if (read_point(probe.at, queries, query) && probe.first <= probe.last) f(probe);
  }

  /// Hilbert order scatters the reads of a query's own data.
  TENON_INLINE index_t take_query(index_t i, index_t count) const {
    const index_t later = order[min(i + 8, count - 1)];
    fetch_word(&queries(later, 0));
    fetch_word(row_splits + later);
    if (radii.data != nullptr) fetch_word(&radii(later, 0));
    return order[i];
  }
};

template <class T, metric Metric>
struct count_matches {
  query_block<T, Metric> block;
  index_t count, most;
  search_status* status;

  TENON_INLINE void operator()(index_t i) const {
    const index_t query = block.take_query(i, count);
    index_t found = 0;
    if (!(block.radius_of(query) >= 0)) {
      first_place{&status->bad_radius}.report(query);
    } else if (!status->is_too_many(atomic_load(&status->units))) {
      block.with_probe(query, [&](const tree_probe<T, Metric>& probe) {
        probe.for_each_within(block.bound_of(query),
                              [&](index_t /*place*/, std::uint32_t matches, const T* /*apart*/) {
                                found += count_bits(matches);
                                return found < most;
                              });
      });
    }
    found = min(found, most);
    block.row_splits[query] = found;
    // Checked again, so that the work-items that are under way cannot overflow the word.
    const auto units = static_cast<std::int32_t>(found >> status->unit_bits);
    if (units != 0 && !status->is_too_many(atomic_load(&status->units)))
      atomic_add(&status->units, units);
  }
};

template <class T>
struct pair_writer {
  pair_arrays arrays;

  TENON_INLINE void write(index_t pair, std::int32_t point, T distance) const {
    if (arrays.index_type == matrix_type::sint32) {
      static_cast<std::int32_t*>(arrays.index)[pair] = point;
    } else {
      static_cast<std::int64_t*>(arrays.index)[pair] = point;
    }
    if (arrays.distances != nullptr) static_cast<T*>(arrays.distances)[pair] = distance;
  }
};

template <class T, metric Metric>
struct write_matches {
  query_block<T, Metric> block;
  index_t count;
  pair_writer<T> writer;
  bool normalizes;

  TENON_INLINE void operator()(index_t i) const {
    const index_t query = block.take_query(i, count), end = block.row_splits[query + 1];
    index_t pair = block.row_splits[query];
    if (pair == end) return;
    const T bound = block.bound_of(query);
    const bool divides = normalizes && bound != 0;
    const auto write_leaf = [&](index_t first, std::uint32_t matches, const T* apart) {
      for (; matches != 0 && pair < end; matches &= matches - 1) {
        const int own = lowest_bit(matches);
        writer.write(pair++, block.tree.order[first + own],
                     divides ? apart[own] / bound : apart[own]);
      }
      return pair < end;
    };
    block.with_probe(query, [&](const tree_probe<T, Metric>& probe) {
      probe.for_each_within(bound, write_leaf);
    });
  }
};

/// A work-item takes a run of queries. They are near each other, so the farthest of one's points
/// bounds the next one's search, which spares most insertions.
template <class T, metric Metric>
struct write_nearest {
  using probe_type = tree_probe<T, Metric>;

  query_block<T, Metric> block;
  index_t count, run, most;
  candidate<T>* heaps;  ///< Null if a list is long enough.
  pair_writer<T> writer;

  TENON_INLINE void operator()(index_t number) const {
    nearest_list<T> list;
    for (index_t i = number * run; i < min(count, (number + 1) * run); ++i) {
      const index_t query = block.take_query(i, count), start = block.row_splits[query];
      const auto wanted = static_cast<int>(block.row_splits[query + 1] - start);
      if (wanted == 0) continue;
      block.with_probe(query, [&](const probe_type& probe) {
        if (heaps != nullptr) {
          nearest_heap<T> heap{heaps + i * most, wanted};
          return find(probe, heap, INFINITY, start);
        }
        T bound = list.size() < wanted ? INFINITY : 0;
        list.drain([&](int /*rank*/, const candidate<T>& earlier) {
          bound = max(bound, probe.distance_to(earlier.place));
        });
        list.restart(wanted);
        find(probe, list, bound, start);
      });
    }
  }

  template <class Nearest>
  TENON_INLINE void find(const probe_type& probe, Nearest& nearest, T bound, index_t start) const {
    const auto take_leaf = [&](index_t first, std::uint32_t matches, const T(&apart)[leaf_size]) {
      for (; matches != 0; matches &= matches - 1) {
        const int own = lowest_bit(matches);
        nearest.insert({apart[own], static_cast<std::int32_t>(first + own)});
      }
      return min(bound, nearest.bound());
    };
    probe.for_each_nearest_first(bound, take_leaf);
    nearest.drain([&](int rank, const candidate<T>& found) {
      writer.write(start + rank, block.tree.order[found.place], found.distance);
    });
  }
};

bool are_same(const any_const_view& a, const any_const_view& b) {
  return a.data == b.data && a.rows == b.rows && a.row_stride == b.row_stride &&
         a.col_stride == b.col_stride;
}

template <class T, metric Metric>
void search_as(const queue& q, const search_request& request, const search_options& options,
               const search_output& output) {
  const auto points = request.points.as<const T>(), queries = request.queries.as<const T>();
  const cloud_splits point_clouds(q, options.point_splits, points.rows);
  const cloud_splits query_clouds(q, options.query_splits, queries.rows);
  const search_tree_memory<T> tree(q, points, point_clouds.get(), options.poll);
  const bool shares_order =
      are_same(request.points, request.queries) && options.point_splits == options.query_splits;
  const numbers own_order =
      shares_order ? numbers() : hilbert_order(q, queries, query_clouds.get(), options.poll);
  const query_block<T, Metric> all{
      tree.get(),
      queries,
      options.radii ? options.radii->template as<const T>() : matrix_view<const T>{},
      request.k ? T{INFINITY} : static_cast<T>(request.radius),
      point_clouds.get(),
      query_clouds.get(),
      options.ignore_query_point,
      output.row_splits,
      shares_order ? tree.get().order : own_order.data()};

  // A CPU takes blocks, between which it can be stopped.
  const bool on_cpu = q.kind() == device_kind::cpu;
  const index_t longest_block = on_cpu ? index_t{512} * q.info().compute_units : index_t{1} << 31;
  const auto for_each_block = [&](index_t length, index_t run, auto make_step) {
    for (index_t first = 0; first < queries.rows; first += length) {
      if (options.poll) options.poll();
      query_block<T, Metric> block = all;
      block.order += first;
      const index_t count = min(length, queries.rows - first);
      for_each_index(q, ceil_div(count, run), make_step(block, count), 512 * run);
    }
  };

  // The splits have one spare entry, whose value the scan ignores.
  auto* const status = reinterpret_cast<search_status*>(output.row_splits + queries.rows);
  device_of(q).zero(status, sizeof(search_status));
  const index_t most = min(points.rows, request.k.value_or(points.rows));
  for_each_block(longest_block, 1, [&](const query_block<T, Metric>& block, index_t count) {
    return count_matches<T, Metric>{block, count, most, status};
  });
  const search_status counted = read_back(q, status);
  if (const auto query = first_place::in(counted.bad_radius))
    reject(request.call, ": the radius of query ", *query, " is ",
           read_back(q, &all.radii(*query, 0)), ", but must be 0 or more.");
  exclusive_scan(q, output.row_splits, queries.rows + 1);
  const index_t pairs = read_back(q, output.row_splits + queries.rows);
  if (pairs >= highest_value<std::int32_t>)
    reject(request.call, ": it finds at least ", pairs,
           " pairs, but a list holds fewer than 2^31. Take a smaller ",
           request.k ? "k." : "radius.");

  pair_writer<T> writer{output.allocate(pairs)};
  if (!options.return_distances) writer.arrays.distances = nullptr;
  if (pairs == 0) return;
  if (!request.k) {
    return for_each_block(
        longest_block, 1, [&](const query_block<T, Metric>& block, index_t count) {
          return write_matches<T, Metric>{block, count, writer, options.normalize_distances};
        });
  }
  // The heaps stay a small part of the result, unless a GPU needs more queries at once.
  const bool needs_heaps = most > nearest_list<T>::most;
  const index_t room = max<index_t>(pairs / 32, on_cpu ? 1 << 14 : 1 << 22);
  const index_t length =
      min(longest_block, needs_heaps ? min(queries.rows, 1 + room / most) : queries.rows);
  const pooled_buffer<candidate<T>> heaps(q, needs_heaps ? length * most : 0);
  const index_t run = on_cpu && !needs_heaps ? 32 : 1;
  for_each_block(length, run, [&](const query_block<T, Metric>& block, index_t count) {
    return write_nearest<T, Metric>{block, count, run, most, heaps.data(), writer};
  });
}

}  // namespace

void find_neighbours(const queue& q, const search_request& request, const search_options& options,
                     const search_output& output) {
  with_host_type<float, double>(request.points.type, [&](auto tag) {
    using T = typename decltype(tag)::type;
    constexpr decltype(&find_neighbours) by_metric[] = {
        search_as<T, metric::l1>, search_as<T, metric::l2>, search_as<T, metric::linf>};
    by_metric[static_cast<int>(options.metric)](q, request, options, output);
  });
}

}  // namespace detail
TENON_END_NAMESPACE
