// Prefetching what a CPU will read next, in short bursts between its products.
#pragma once

#include "tenon/core/utility.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// Lines of `bytes` each to bring into the cache. A long burst would fill the line fill buffers,
/// and stall the products.
struct prefetch_range {
  const void* line = nullptr;
  index_t stride_bytes = 0;
  int lines = 0;
  int bytes = 0;
  /// Cache lines in a burst.
  int burst = 0;
  int offset = 0;

  TENON_INLINE int cache_lines() const { return lines * ceil_div(bytes, 64); }

  TENON_HOST_INLINE void fetch_burst() {
    for (int left = burst; left > 0 && lines > 0;) {
      const char* const first = static_cast<const char*>(line);
      int at = offset;
      for (const int end = bytes; at < end && left > 0; at += 64, --left)
        __builtin_prefetch(first + at, 0, 2);
      offset = at;
      if (at < bytes) return;
      line = first + stride_bytes;
      offset = 0;
      --lines;
    }
  }
};

/// What to fetch of both operands, and how many steps of a panel lie between two bursts.
struct prefetch_plan {
  prefetch_range a, b;
  int steps_apart;

  /// Fetches a burst of each, and returns how many of the steps should follow it.
  TENON_HOST_INLINE int fetch_before(int steps_left) {
    a.fetch_burst();
    b.fetch_burst();
    return min(steps_apart, steps_left);
  }
};

}  // namespace detail
TENON_END_NAMESPACE
