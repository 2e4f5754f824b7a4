// Prefetching a tile's memory.
#pragma once

#include <cstddef>
#include <cstdint>

#include "tenon/backend/generic/transfer.hpp"
#include "tenon/matrix/joint_matrix.hpp"

TENON_BEGIN_NAMESPACE

enum class cache_level : int { L1 = 1, L2, L3, L4 };

namespace detail {

/// The level that a hint names. Specialised for SYCL's properties.
template <class Hint>
struct level_in {
  TENON_INLINE static cache_level get(cache_level hint) { return hint; }
};

template <int Lines, int Bytes, class Group, class T>
TENON_INLINE void prefetch_lines(const Group& group, const T* first, index_t stride, int level) {
  const auto& item = access::item(group);
  const std::uintptr_t pitch = static_cast<std::uintptr_t>(stride) * sizeof(T);
  if constexpr (is_detected<block_instructions_of, tiles_of<Group>>) {
    tiles_of<Group>::template prefetch_lines<Lines, Bytes>(
        item, reinterpret_cast<const std::byte*>(first), static_cast<index_t>(pitch), level);
  } else {
    constexpr int line_bytes = 64;
    // One more request than a line's length suggests, since it may start anywhere in a cache line.
    constexpr int requests = ceil_div(Bytes, line_bytes) + 1;
    for (int i = item.lane(); i < Lines * requests; i += lane_count(item)) {
      // On integers, because the address need not point into any object.
      const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(first) +
                                     pitch * (i / requests) +
                                     min(i % requests * line_bytes, Bytes - 1);
      tiles_of<Group>::prefetch(reinterpret_cast<const void*>(address), level);
    }
  }
}

}  // namespace detail

/// Prefetches a Rows×Cols tile's memory. It changes nothing.
template <std::size_t Rows, std::size_t Cols, class Group, class T, class Hint = cache_level>
TENON_INLINE void joint_matrix_prefetch(Group group, const T* first, index_t stride, layout order,
                                        Hint hint = cache_level::L1) {
  constexpr int rows = Rows, cols = Cols, size = sizeof(T), interleaved = detail::per_word<T>;
  const auto level = static_cast<int>(detail::level_in<Hint>::get(hint));
  if (order == layout::col_major) {
    detail::prefetch_lines<cols, rows * size>(group, first, stride, level);
  } else if (order == layout::ext_intel_packed) {
    detail::prefetch_lines<detail::ceil_div(rows, interleaved), cols * interleaved * size>(
        group, first, stride, level);
  } else {
    detail::prefetch_lines<rows, cols * size>(group, first, stride, level);
  }
}

TENON_END_NAMESPACE
