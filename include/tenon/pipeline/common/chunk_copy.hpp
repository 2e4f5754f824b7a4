// Copying a slab of an operand into local memory, by the work-items of a group.
#pragma once

#include <cstddef>

#include "tenon/backend/generic/plain_memory.hpp"
#include "tenon/backend/generic/transfer.hpp"
#include "tenon/pipeline/common/operand.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

inline constexpr int chunk_bytes = 16;

/// How Workers share a slab. Neighbours take neighbouring chunks of a line. Each keeps its offset
/// in the line, and goes `down` lines on in each round. A long line takes several sweeps.
template <class T, int Workers, int LineCount, int Length>
struct chunk_plan {
  static constexpr int per_chunk = chunk_bytes / int{sizeof(T)};
  static constexpr int chunks = Length / per_chunk;
  static constexpr int across = min(chunks & -chunks, Workers);
  static constexpr int sweeps = chunks / across;
  static constexpr int down = Workers / across;
  static constexpr int rounds = ceil_div(LineCount, down);
  /// Whether every worker has a line in the last round.
  static constexpr bool is_even = LineCount % down == 0;
  static_assert(Length % per_chunk == 0 && Workers % across == 0);

  TENON_INLINE static int first_line(int worker) { return worker / across; }
  TENON_INLINE static int offset(int worker) { return worker % across * per_chunk; }
  /// How much of a chunk exists, if `left` elements of its line do.
  TENON_INLINE static int valid(int left) { return max(0, min(int{per_chunk}, left)); }
  /// cp.async may read all 16 bytes of a partial chunk, which can lie beyond the operand.
  TENON_INLINE static bool is_partial(int valid_count) { return valid_count % per_chunk != 0; }
};

/// The slow way to fill a chunk: for values that are computed, strided or not aligned.
template <class Lines>
TENON_INLINE void stage_elements(void* to, const Lines& lines, index_t line, index_t offset,
                                 int count) {
  using T = typename Lines::value_type;
  TENON_NO_UNROLL
  for (int i = 0; i < chunk_bytes / int{sizeof(T)}; ++i) {
    static_cast<T*>(to)[i] = i < count ? element_of(lines, line, offset + i) : T{};
  }
}

/// Fills LineCount lines of Length elements in chunks, with zeros beyond `bounds`. The chunk that
/// starts at an offset in a line goes to place(line, offset). Copies may still be in flight on
/// return.
template <class Item, int Workers, int LineCount, int Length, class Lines, class Place>
TENON_INLINE void stage_slab(int worker, const Lines& lines, const slab_bounds& bounds,
                             Place place) {
  using T = typename Lines::value_type;
  using plan = chunk_plan<T, Workers, LineCount, Length>;
  constexpr int down = plan::down;
  constexpr int rounds = plan::rounds;
  const int first_line = plan::first_line(worker);

  for (int sweep = 0; sweep < Length; sweep += plan::across * plan::per_chunk) {
    const int offset = sweep + plan::offset(worker);
    const int count = plan::valid(bounds.length - offset);
    const index_t from = bounds.offset + offset;
    int copied_rounds = 0;

    if constexpr (has_address<Lines>) {
      const bool copyable =
          !plan::is_partial(count) && step_of(lines) == 1 && run_from(lines, from, count) == count;
      // Addresses first and copies after, so that the loads of an index list overlap.
      constexpr int batch = min(rounds & -rounds, 8);
      for (; copyable && copied_rounds < rounds; copied_rounds += batch) {
        const int start = first_line + copied_rounds * down;
        const T* addresses[batch];
        bool aligned = true;
        TENON_UNROLL_ON_GPU
        for (int i = 0; i < batch; ++i) {
          const int line = start + i * down;
          addresses[i] =
              line < bounds.lines && count > 0 ? lines.address(bounds.line + line, from) : nullptr;
          aligned &= is_aligned(addresses[i], chunk_bytes);
        }
        if (!aligned) break;
        TENON_UNROLL_ON_GPU
        for (int i = 0; i < batch; ++i) {
          if (!plan::is_even && start + i * down >= LineCount) break;
          Item::template copy_async<chunk_bytes>(
              place(start + i * down, offset), addresses[i],
              addresses[i] != nullptr ? count * int{sizeof(T)} : 0);
        }
      }
    }
    TENON_NO_UNROLL
    for (int line = first_line + copied_rounds * down; line < LineCount; line += down) {
      stage_elements(place(line, offset), lines, bounds.line + line, from,
                     line < bounds.lines ? count : 0);
    }
  }
}

}  // namespace detail
TENON_END_NAMESPACE
