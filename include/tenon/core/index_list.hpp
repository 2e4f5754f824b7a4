#pragma once

#include <cstdint>
#include <type_traits>

#include "tenon/core/utility.hpp"

TENON_BEGIN_NAMESPACE

/// Row numbers of 32 or 64 bits, in memory that someone else owns.
struct index_list {
  const void* data = nullptr;
  index_t size = 0;
  int index_bytes = 4;

  index_list() = default;

  template <class Index, class Size>
  TENON_INLINE index_list(const Index* first, Size count)
      : data(first), size(static_cast<index_t>(count)), index_bytes(sizeof(Index)) {
    static_assert(detail::is_one_of<Index, std::int32_t, std::int64_t>,
                  "tenon::index_list: the indices must be int32_t or int64_t.");
  }

  TENON_INLINE index_t operator[](index_t i) const {
    // By halves, low first, so that a GPU needs no branch.
    const auto* const low = static_cast<const unsigned char*>(data) + i * index_bytes;
    const auto first = detail::read_aligned<std::int32_t>(low);
    const auto last = detail::read_aligned<std::int32_t>(low + index_bytes - 4);
    return (index_bytes == 4 ? first >> 31 : last) * (index_t{1} << 32) +
           static_cast<std::uint32_t>(first);
  }
};

TENON_END_NAMESPACE
