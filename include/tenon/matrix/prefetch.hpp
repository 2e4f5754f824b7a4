// Prefetching a tile's memory.
#pragma once

#include <cstddef>
#include <cstdint>

#include "tenon/matrix/joint_matrix.hpp"

TENON_BEGIN_NAMESPACE

enum class cache_level : int { L1 = 1, L2, L3, L4 };

namespace detail {

/// The level that a hint names. Specialised for SYCL's properties.
template <class Hint>
struct level_in {
  TENON_INLINE static cache_level get(cache_level hint) { return hint; }
};

}  // namespace detail

/// Prefetches a Rows×Cols tile's memory. It changes nothing and never faults.
template <std::size_t Rows, std::size_t Cols, class Group, class T, class Hint = cache_level>
TENON_INLINE void joint_matrix_prefetch(Group group, const T* first, index_t stride, layout order,
                                        Hint hint = cache_level::L1) {
  constexpr int line_bytes = 64;
  const int interleaved = order == layout::ext_intel_packed ? detail::per_word<T> : 1;
  const auto lines =
      static_cast<int>(order == layout::col_major ? Cols : detail::ceil_div(Rows, interleaved));
  const auto bytes =
      static_cast<int>((order == layout::col_major ? Rows : Cols * interleaved) * sizeof(T));
  // One more request than a line's length suggests, since it may start anywhere in a cache line.
  const int requests = detail::ceil_div(bytes, line_bytes) + 1;
  const auto& item = detail::access::item(group);
  for (int i = item.lane(); i < lines * requests; i += detail::lane_count(item)) {
    // On integers, because the address need not point into any object.
    const std::uintptr_t address =
        reinterpret_cast<std::uintptr_t>(first) +
        static_cast<std::uintptr_t>(stride) * sizeof(T) * (i / requests) +
        detail::min(i % requests * line_bytes, bytes - 1);
    detail::tiles_of<Group>::prefetch(reinterpret_cast<const void*>(address),
                                      static_cast<int>(detail::level_in<Hint>::get(hint)));
  }
}

TENON_END_NAMESPACE
