// The steps that put the inputs in a set, and look up each site's neighbours in it.
#pragma once

#include <cstdint>

#include "conv/steps/site_set.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// Sixteen bits for each slot of a set. Most sites that are not in it miss their bit, which takes
/// no branch to see. Neighbours along the last axis share a word, and so a read from memory.
struct site_filter {
  std::uint32_t* words;
  int bits;

  struct place {
    std::uint32_t* word;
    std::uint32_t mask;

    TENON_INLINE bool is_set() const { return (*word & mask) != 0; }
  };

  /// `key` is that of the site, and `last` its last coordinate.
  TENON_INLINE place place_of(std::uint64_t key, index_t last) const {
    const std::uint64_t hash = scramble(key - wide_site{{0, 0, 0, last & 31}}.key());
    // The bits are rotated, or all sites of a level floor would have the same one.
    return {words + (hash >> (65 - bits)), 1U << ((hash >> 27) + last) % 32};
  }
};

struct insert_input {
  site_set set;
  site_filter filter;
  std::int32_t* has_duplicate;

  TENON_INLINE void operator()(index_t i) const {
    bool was_there = false;
    set.insert_row(i, was_there);
    if (was_there) atomic_max(has_duplicate, 1);
    if (filter.words == nullptr) return;
    const wide_site later = set.ahead_of(i), own = wide_site::of(set.members[i]);
    fetch_word(filter.place_of(later.key(), later.at[3]).word);
    const site_filter::place bit = filter.place_of(own.key(), own.at[3]);
    atomic_or(bit.word, bit.mask);
  }
};

struct tap_offset {
  wide_site apart;
  std::uint64_t key;
};

struct find_offset {
  index_t kernel[3], dilation[3];
  tap_offset* offsets;

  TENON_INLINE void operator()(index_t tap) const {
    wide_site apart{};
    index_t rest = tap;
    for (int axis = 2; axis >= 0; --axis)
      apart.at[axis + 1] = (divmod(rest, kernel[axis]) - kernel[axis] / 2) * dilation[axis];
    offsets[tap] = {apart, apart.key()};
  }
};

struct site_finder {
  site_set set;
  site_filter filter;
  const tap_offset* offsets;
  int taps;

  /// `key` is that of `own`.
  TENON_INLINE site_filter::place bit_at(const site& own, std::uint64_t key, int tap) const {
    return filter.place_of(key + offsets[tap].key, own.at[3] + offsets[tap].apart.at[3]);
  }

  TENON_INLINE std::uint64_t hash_at(std::uint64_t key, int tap) const {
    return scramble(key + offsets[tap].key);
  }

  TENON_INLINE wide_site site_at(const site& own, int tap) const {
    wide_site wanted = offsets[tap].apart;
    for (int axis = 0; axis < 4; ++axis) wanted.at[axis] += own.at[axis];
    return wanted;
  }

  TENON_INLINE std::int32_t find(const site& own, std::uint64_t key, int tap) const {
    return set.find(site_at(own, tap), hash_at(key, tap));
  }
};

/// For a GPU, whose neighbouring work-items so write neighbouring entries.
struct look_at_tap {
  site_finder finder;
  std::int32_t* table;

  TENON_INLINE void operator()(index_t entry) const {
    index_t row = entry;
    const auto tap = static_cast<int>(divmod(row, finder.taps));
    const site own = finder.set.members[row];
    const std::uint64_t key = wide_site::of(own).key();
    table[entry] = finder.bit_at(own, key, tap).is_set() ? finder.find(own, key, tap) : -1;
  }
};

/// For a CPU, in a table of -1. In a symmetric kernel each pair also gives its mirror image, so
/// half the taps are enough. A run of rows goes through each read together, so that their waits for
/// memory overlap.
struct look_around {
  static constexpr int run = 16;
  static constexpr int taps_at_once = 32;

  site_finder finder;
  index_t rows;
  bool is_symmetric;
  std::int32_t* table;

  struct candidate {
    std::int32_t row, tap;
    std::uint64_t hash;
  };

  TENON_INLINE void operator()(index_t number) const {
    const auto first = static_cast<std::int32_t>(number * run);
    const auto height = static_cast<int>(min<index_t>(run, rows - first));
    const int searched = is_symmetric ? finder.taps / 2 : finder.taps;
    for (int i = 0; is_symmetric && i < height; ++i) entry(first + i, searched) = first + i;
    for (int tap = 0; tap < searched; tap += taps_at_once) {
      candidate likely[run * taps_at_once];
      look_up(likely, sift(likely, first, height, tap, min(tap + taps_at_once, searched)));
    }
  }

  /// Lists the pairs that pass the filter, and returns their count.
  TENON_INLINE int sift(candidate* likely, std::int32_t first, int height, int first_tap,
                        int end_tap) const {
    const int width = end_tap - first_tap;
    std::uint64_t keys[run], passed[run];
    site_filter::place bits[run * taps_at_once];
    for (int i = 0; i < height; ++i) {
      const site own = finder.set.members[first + i];
      keys[i] = wide_site::of(own).key();
      for (int j = 0; j < width; ++j) {
        const site_filter::place bit = finder.bit_at(own, keys[i], first_tap + j);
        fetch_word(bit.word);
        bits[i * width + j] = bit;
      }
    }
    for (int i = 0; i < height; ++i) {
      std::uint64_t taps = 0;
      for (int j = width - 1; j >= 0; --j) taps = 2 * taps + bits[i * width + j].is_set();
      passed[i] = taps;
    }
    int count = 0;
    for (int i = 0; i < height; ++i) {
      for (std::uint64_t taps = passed[i]; taps != 0; taps &= taps - 1) {
        const int tap = first_tap + lowest_bit(taps);
        likely[count] = {first + i, tap, finder.hash_at(keys[i], tap)};
        finder.set.expect(likely[count++].hash);
      }
    }
    return count;
  }

  TENON_INLINE void look_up(const candidate* likely, int count) const {
    std::int32_t found[run * taps_at_once];
    for (int i = 0; i < count; ++i) finder.set.expect_member(likely[i].hash);
    for (int i = 0; i < count; ++i) {
      const auto [row, tap, hash] = likely[i];
      found[i] = finder.set.find(finder.site_at(finder.set.members[row], tap), hash);
    }
    for (int i = 0; i < count; ++i) {
      if (found[i] < 0) continue;
      entry(likely[i].row, likely[i].tap) = found[i];
      if (is_symmetric) entry(found[i], finder.taps - 1 - likely[i].tap) = likely[i].row;
    }
  }

  TENON_INLINE std::int32_t& entry(index_t row, int tap) const {
    return table[row * finder.taps + tap];
  }
};

}  // namespace detail
TENON_END_NAMESPACE
