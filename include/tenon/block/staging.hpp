// Copying a slab of an operand into local memory, by the work-items of a group.
#pragma once

#include <cstddef>

#include "tenon/backend/generic/plain_memory.hpp"
#include "tenon/backend/generic/transfer.hpp"
#include "tenon/block/operand.hpp"

namespace tenon::detail {

inline constexpr int chunk_bytes = 16;

/// The slow way to fill a chunk: for values that are computed, strided or not aligned.
template <class Lines>
TENON_INLINE void stage_elements(void* to, const Lines& lines, index_t line, index_t offset, int count) {
  using T = typename Lines::value_type;
  TENON_NO_UNROLL
  for (int i = 0; i < chunk_bytes / int{sizeof(T)}; ++i) {
    static_cast<T*>(to)[i] = i < count ? element_of(lines, line, offset + i) : T{};
  }
}

/// Fills LineCount lines of Length elements in chunks, with zeros beyond `bounds`. The chunk that
/// starts at an offset in a line goes to place(line, offset). Copies may still be in flight on return.
template <class Item, int Workers, int LineCount, int Length, class Lines, class Place>
TENON_INLINE void stage_slab(int worker, const Lines& lines, const slab_bounds& bounds, Place place) {
  using T = typename Lines::value_type;
  constexpr int per_chunk = chunk_bytes / int{sizeof(T)};
  constexpr int chunks = Length / per_chunk;
  // Neighbouring work-items take neighbouring chunks, and each keeps its place in the line.
  constexpr int across = min(chunks, Workers);
  constexpr int down = Workers / across;
  constexpr int rounds = LineCount / down;
  static_assert(chunks % across == 0 && Workers % across == 0 && LineCount % down == 0);
  const int first_line = worker / across;

  for (int sweep = 0; sweep < chunks / across; ++sweep) {
    const int offset = (sweep * across + worker % across) * per_chunk;
    const int count = max(0, min(int{per_chunk}, bounds.length - offset));
    const index_t from = bounds.offset + offset;
    int copied_rounds = 0;

    if constexpr (has_address<Lines>) {
      const bool copyable = step_of(lines) == 1 && run_from(lines, from, count) == count;
      if constexpr (is_dense<Lines>) {
        const index_t stride = lines.first.row_stride;
        if (copyable && count == per_chunk && bounds.lines == LineCount &&
            lines_aligned(lines.address(bounds.line, from), stride, chunk_bytes)) {
          const T* const first = lines.address(bounds.line + first_line, from);
          TENON_UNROLL_ON_GPU
          for (int i = 0; i < rounds; ++i) {
            Item::template copy_async<chunk_bytes>(place(first_line + i * down, offset),
                                                   first + i * down * stride, chunk_bytes);
          }
          continue;
        }
      }
      // Addresses first and copies after, so that the loads of an index list overlap.
      constexpr int batch = min(rounds, 8);
      for (; copyable && copied_rounds < rounds; copied_rounds += batch) {
        const int start = first_line + copied_rounds * down;
        const T* addresses[batch];
        bool aligned = true;
        TENON_UNROLL_ON_GPU
        for (int i = 0; i < batch; ++i) {
          const int line = start + i * down;
          addresses[i] = line < bounds.lines && count > 0 ? lines.address(bounds.line + line, from) : nullptr;
          aligned &= is_aligned(addresses[i], chunk_bytes);
        }
        if (!aligned) break;
        TENON_UNROLL_ON_GPU
        for (int i = 0; i < batch; ++i) {
          Item::template copy_async<chunk_bytes>(place(start + i * down, offset), addresses[i],
                                                 addresses[i] != nullptr ? count * int{sizeof(T)} : 0);
        }
      }
    }
    TENON_NO_UNROLL
    for (int line = first_line + copied_rounds * down; line < LineCount; line += down) {
      stage_elements(place(line, offset), lines, bounds.line + line, from, line < bounds.lines ? count : 0);
    }
  }
}

}  // namespace tenon::detail
