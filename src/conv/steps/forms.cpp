// A table in the forms of conv/tap_lists.hpp.
#include "conv/steps/common.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
namespace {

/// The rows whose pairs one word marks.
constexpr int word_rows = 32;

/// A row's taps as bits, of which several taps share one in a large kernel. Above them comes the
/// row's region: sorting within regions keeps the features that are in use within the cache.
struct find_key {
  const std::int32_t* table;
  int taps, mask_bits;
  index_t rows, region;
  std::int32_t *keys, *order;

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
    order[row] = row < rows ? static_cast<std::int32_t>(row) : -1;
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
      if (row >= 0 && table[row * taps + i % taps] >= 0) atomic_max(used + 1 + i % taps, 1);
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
    for (int i = 0; i < word_rows; i += 16)
      fetch_word(table + min((number + taps) * word_rows + i, rows * taps));
  }
};

/// Until the pairs are written, a run's start is its count.
struct mark_run {
  table_run all;
  std::uint32_t* marks;
  std::int64_t* starts;

  TENON_INLINE void operator()(index_t number) const {
    const index_t first = number / all.taps * word_rows;
    const std::int32_t* const column = all.table + first * all.taps + number % all.taps;
    all.fetch_next(number);
    std::uint32_t present = 0;
    int count = 0;
    TENON_UNROLL_BY_FOUR
    for (auto i = static_cast<int>(min<index_t>(word_rows, all.rows - first)) - 1; i >= 0; --i) {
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
    const index_t first = number / all.taps * word_rows, tap = number % all.taps;
    index_t pair = starts[all.place(number)];
    all.fetch_next(number);
    // Each tap writes two streams, which are more than a CPU follows unaided.
    fetch_word(rows + min(pair + word_rows, pairs));
    fetch_word(sources + min(pair + word_rows, pairs));
    for (std::uint32_t present = marks[number]; present != 0; present &= present - 1, ++pair) {
      const index_t row = first + lowest_bit(present);
      rows[pair] = static_cast<std::int32_t>(row);
      sources[pair] = all.table[row * all.taps + tap];
    }
  }
};

/// A bit for each tap of each output, which is set if they make a pair.
struct reversed_marks {
  const std::int32_t *table, *firsts;
  int taps, words_per_run;
  index_t runs;
  std::uint32_t* words;  ///< [tap][run][word].

  /// Calls f(output, the number of its word).
  template <class F>
  TENON_INLINE void for_each_pair(index_t row, F f) const {
    if (firsts != nullptr && firsts[row] != row) return;
    for_each_entry(table, row, taps, [&](index_t place) {
      const std::int32_t output = table[place];
      f(output, (place - row * taps) * runs * words_per_run + output / word_rows);
    });
  }

  TENON_INLINE void operator()(index_t row) const {
    for_each_pair(row, [&](std::int32_t output, index_t word) {
      atomic_or(words + word, 1U << output % word_rows);
    });
  }
};

struct count_marks {
  reversed_marks marks;
  std::int64_t* counts;

  TENON_INLINE void operator()(index_t run) const {
    int count = 0;
    for (int i = 0; run < marks.taps * marks.runs && i < marks.words_per_run; ++i)
      count += count_bits(marks.words[run * marks.words_per_run + i]);
    counts[run] = count;
  }
};

/// A pair's place in its run is the number of marks before its own.
struct write_marked {
  reversed_marks marks;
  const std::int64_t* starts;
  std::int32_t *rows, *sources;

  TENON_INLINE void operator()(index_t row) const {
    const int shift = lowest_bit(marks.words_per_run);
    marks.for_each_pair(row, [&](std::int32_t output, index_t word) {
      index_t pair =
          starts[word >> shift] + count_bits(marks.words[word] & ((1U << output % word_rows) - 1));
      for (index_t i = word >> shift << shift; i < word; ++i) pair += count_bits(marks.words[i]);
      rows[pair] = output;
      sources[pair] = static_cast<std::int32_t>(row);
    });
  }
};

/// Turns the counts into starts, and allocates the pairs. Returns how many there are.
index_t allocate_pairs(const queue& q, pair_form& form) {
  const auto count = static_cast<index_t>(form.starts.size());
  exclusive_scan(q, form.starts.data(), count);
  const index_t pairs = read_back(q, form.starts.data() + count - 1);
  form.rows = numbers(q, pairs);
  form.sources = numbers(q, pairs);
  return pairs;
}

}  // namespace

tile_form as_tiles(const queue& q, const numbers& table, int taps) {
  const index_t rows = static_cast<index_t>(table.size()) / taps;
  const index_t tiles = ceil_div(rows, tap_tiles::height), padded = tiles * tap_tiles::height;
  tile_form form{numbers(q, padded), numbers(q, tiles * (1 + taps)), numbers(q, padded * taps)};
  const int mask_bits = min(taps, 27);
  const index_t regions = max<index_t>(1, min<index_t>(ceil_div(rows, 1 << 17), 32));
  numbers keys(q, padded);
  for_each_index(q, padded,
                 find_key{table.data(), taps, mask_bits, rows, ceil_div(rows, regions), keys.data(),
                          form.rows.data()},
                 taps);
  if (tiles > 1 && taps > 1)
    sort_by_key(q, keys, form.rows, mask_bits + (regions > 1 ? bits_below(regions) : 0));
  launch(q, grid{tiles},
         arrange_tile{table.data(), form.rows.data(), taps, form.used.data(), form.sources.data()},
         {q.kind() == device_kind::cpu ? 1 : 16, (1 + taps) * sizeof(std::int32_t)});
  return form;
}

pair_form as_pairs(const queue& q, const numbers& table, int taps) {
  const index_t rows = static_cast<index_t>(table.size()) / taps;
  const table_run all{table.data(), taps, rows, ceil_div(rows, word_rows)};
  const index_t count = all.runs * taps;
  pair_form form{word_rows, zeros<std::int64_t>(q, count + 1), {}, {}};
  const pooled_buffer<std::uint32_t> marks(q, count);
  for_each_index(q, count, mark_run{all, marks.data(), form.starts.data()}, 16);
  const index_t pairs = allocate_pairs(q, form);
  for_each_index(q, count,
                 write_run{all, marks.data(), form.starts.data(), pairs, form.rows.data(),
                           form.sources.data()},
                 16);
  return form;
}

pair_form as_reversed_pairs(const queue& q, const conv_sites& found, int taps) {
  // With many taps, short runs would have more starts than pairs.
  const int words_per_run = taps > 64 ? 4 : 1, run = words_per_run * word_rows;
  const auto inputs = static_cast<index_t>(found.inputs.size());
  const index_t runs = ceil_div(static_cast<index_t>(found.outputs.size()), run);
  const auto words = zeros<std::uint32_t>(q, taps * runs * words_per_run);
  const reversed_marks marks{found.table.data(), found.firsts.data(), taps, words_per_run, runs,
                             words.data()};
  for_each_index(q, inputs, marks, taps);
  pair_form form{run, offsets(q, taps * runs + 1), {}, {}};
  for_each_index(q, taps * runs + 1, count_marks{marks, form.starts.data()});
  allocate_pairs(q, form);
  for_each_index(q, inputs,
                 write_marked{marks, form.starts.data(), form.rows.data(), form.sources.data()},
                 taps);
  return form;
}

}  // namespace detail
TENON_END_NAMESPACE
