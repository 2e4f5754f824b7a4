// A table in the forms of block/gather/lists.hpp.
#include "conv/steps/common.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
namespace {

constexpr int mask_bits = 27;

/// A row's taps as bits, of which several taps share one in a large kernel. Above them comes the
/// row's region: sorting within regions keeps the features that are in use within the cache.
struct find_key {
  const std::int32_t* table;
  int taps;
  index_t rows, region;
  std::int32_t* keys;

  TENON_INLINE void operator()(index_t row) const {
    std::uint32_t key = ~0U;
    if (row < rows) {
      key = static_cast<std::uint32_t>(row / region) << mask_bits;
      const int scale = (mask_bits << 16) / taps;
      TENON_UNROLL_BY_FOUR
      for (int tap = 0; tap < taps; ++tap)
        key |= std::uint32_t{table[row * taps + tap] >= 0} << (tap * scale >> 16);
    }
    keys[row] = static_cast<std::int32_t>(key);
  }
};

struct arrange_tile {
  static constexpr int height = tap_tiles::height;
  const std::int32_t *table, *all_rows;
  int taps;
  std::int32_t *all_used, *all_sources;

  template <class Group>
  TENON_INLINE void operator()(const Group& group) const {
    const auto tile = static_cast<index_t>(group.get_group_id(0));
    const std::int32_t* const rows = all_rows + tile * height;
    const int worker = group.get_local_id(), workers = group.get_local_range();
    auto* const used = group.template local_memory<std::int32_t>();
    for (int tap = worker; tap < taps; tap += workers) used[1 + tap] = 0;
    group_barrier(group);
    TENON_UNROLL_BY_FOUR
    for (int i = worker; i < height * taps; i += workers) {
      const index_t row = rows[i / taps];
      if (row >= 0 && table[row * taps + i % taps] >= 0) atomic_maximum(used + 1 + i % taps, 1);
    }
    group_barrier(group);
    if (worker == 0) {
      int count = 0;
      for (int tap = 0; tap < taps; ++tap) {
        if (used[1 + tap] != 0) used[++count] = tap;
      }
      used[0] = count;
    }
    group_barrier(group);
    for (int i = worker; i <= used[0]; i += workers) all_used[tile * (1 + taps) + i] = used[i];
    TENON_UNROLL_BY_FOUR
    for (int i = worker; i < height * used[0]; i += workers) {
      const index_t row = rows[i % height];
      all_sources[tile * taps * height + i] =
          row < 0 ? -1 : table[row * taps + used[1 + i / height]];
    }
  }
};

/// One tap of a run of rows. Neighbouring work-items take neighbouring taps.
struct table_run {
  const std::int32_t* table;
  int taps;
  index_t rows, runs;

  TENON_INLINE index_t place(index_t number) const { return number % taps * runs + number / taps; }

  /// The taps of a run share out the fetching of the next.
  TENON_INLINE void fetch_next(index_t number) const {
    for (int i = 0; i < tap_pairs::run; i += 16)
      fetch_word(table + min((number + taps) * tap_pairs::run + i, rows * taps));
  }
};

/// Until the pairs are written, a run's start is its count.
struct mark_run {
  table_run all;
  std::uint32_t* marks;
  std::int64_t* starts;

  TENON_INLINE void operator()(index_t number) const {
    const index_t first = number / all.taps * tap_pairs::run;
    const std::int32_t* const column = all.table + first * all.taps + number % all.taps;
    all.fetch_next(number);
    std::uint32_t present = 0;
    int count = 0;
    TENON_UNROLL_BY_FOUR
    for (auto i = static_cast<int>(min<index_t>(tap_pairs::run, all.rows - first)) - 1; i >= 0;
         --i) {
      const std::uint32_t exists = static_cast<std::uint32_t>(~column[i * all.taps]) >> 31;
      present = 2 * present + exists;
      count += static_cast<int>(exists);
    }
    marks[number] = present;
    starts[all.place(number)] = count;
  }
};

struct write_run {
  table_run all;
  const std::uint32_t* marks;
  const std::int64_t* starts;
  index_t pairs;
  std::int32_t *rows, *sources;

  TENON_INLINE void operator()(index_t number) const {
    const index_t first = number / all.taps * tap_pairs::run, tap = number % all.taps;
    index_t pair = starts[all.place(number)];
    all.fetch_next(number);
    // Each tap writes two streams, which are more than a CPU follows unaided.
    fetch_word(rows + min(pair + tap_pairs::run, pairs));
    fetch_word(sources + min(pair + tap_pairs::run, pairs));
    for (std::uint32_t present = marks[number]; present != 0; present &= present - 1, ++pair) {
      const index_t row = first + lowest_bit(present);
      rows[pair] = static_cast<std::int32_t>(row);
      sources[pair] = all.table[row * all.taps + tap];
    }
  }
};

}  // namespace

tile_form as_tiles(const queue& q, const numbers& table, int taps) {
  const index_t rows = static_cast<index_t>(table.size()) / taps;
  const index_t tiles = ceil_div(rows, tap_tiles::height), padded = tiles * tap_tiles::height;
  tile_form form{counted(q, padded, rows), numbers(q, tiles * (1 + taps)),
                 numbers(q, padded * taps)};
  if (tiles > 1 && taps > 1) {
    const index_t regions = min<index_t>(ceil_div(rows, 1 << 17), 1 << (32 - mask_bits));
    numbers keys(q, padded);
    for_each_index(q, padded,
                   find_key{table.data(), taps, rows, ceil_div(rows, regions), keys.data()}, taps);
    sort_by_key(q, keys, form.rows, 32);
  }
  launch(q, grid{tiles},
         arrange_tile{table.data(), form.rows.data(), taps, form.used.data(), form.sources.data()},
         {q.kind() == device_kind::cpu ? 1 : 16, (1 + taps) * sizeof(std::int32_t)});
  return form;
}

pair_form as_pairs(const queue& q, const numbers& table, int taps) {
  const index_t rows = static_cast<index_t>(table.size()) / taps;
  const table_run all{table.data(), taps, rows, ceil_div(rows, tap_pairs::run)};
  const index_t count = all.runs * taps;
  pair_form form{zeros<std::int64_t>(q, count + 1), {}, {}};
  const pooled_buffer<std::uint32_t> marks(q, count);
  for_each_index(q, count, mark_run{all, marks.data(), form.starts.data()}, 16);
  exclusive_scan(q, form.starts.data(), count + 1);
  const index_t pairs = read_back(q, form.starts.data() + count);
  form.rows = numbers(q, pairs);
  form.sources = numbers(q, pairs);
  for_each_index(q, count,
                 write_run{all, marks.data(), form.starts.data(), pairs, form.rows.data(),
                           form.sources.data()},
                 16);
  return form;
}

}  // namespace detail
TENON_END_NAMESPACE
