// Which row of the input each tap of each result row reads, in the forms that the pipelines take.
#pragma once

#include <cstdint>

#include "tenon/core/utility.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// The rows sorted by which taps they have, and cut into tiles. A tile lists only the taps that one
/// of its rows has.
struct tap_tiles {
  static constexpr int height = 128;

  index_t count = 0;
  int taps = 0;
  const std::int32_t* rows = nullptr;     ///< [tile][height], with -1 beyond the last row.
  const std::int32_t* used = nullptr;     ///< [tile][1 + taps]: how many taps, and then which.
  const std::int32_t* sources = nullptr;  ///< [tile][place in that list][height], or -1.
};

/// The pairs of each tap in turn, in the order of their rows.
struct tap_pairs {
  index_t count = 0, runs = 0;
  int run = 0;  ///< The rows in each run.
  int taps = 0;
  const std::int64_t* starts = nullptr;  ///< [tap][run of rows], and then `count`.
  const std::int32_t* rows = nullptr;
  const std::int32_t* sources = nullptr;

  TENON_INLINE index_t start(int tap, index_t first_run = 0) const {
    return starts[tap * runs + first_run];
  }
};

/// The pairs, cut at each new tap and at each multiple of `length`. A segment may be empty.
struct pair_segments {
  tap_pairs pairs;
  index_t length;

  struct range {
    index_t begin, end;
  };

  TENON_INLINE index_t count() const { return pairs.count / length + pairs.taps; }
  TENON_INLINE index_t first_of(int tap) const { return pairs.start(tap) / length + tap; }

  TENON_INLINE range operator[](index_t segment) const {
    int tap = 0;
    for (int left = pairs.taps; left > 1; left -= left / 2) {
      // first_of(next) <= segment, without its division.
      const int next = tap + left / 2;
      if (pairs.start(next) < (segment - next + 1) * length) tap = next;
    }
    const index_t begin = (segment - tap) * length;
    return {max(begin, pairs.start(tap)), min(begin + length, pairs.start(tap + 1))};
  }
};

}  // namespace detail
TENON_END_NAMESPACE
