// Bit counts, which each compiler spells in its own way.
#pragma once

#include <cstdint>

#include "tenon/backend/target.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// The index of the lowest set bit. `bits` must not be 0.
TENON_INLINE int lowest_bit(std::uint64_t bits) {
#ifdef TENON_CUDA_PASS
  return __ffsll(static_cast<long long>(bits)) - 1;
#else
  return __builtin_ctzll(bits);
#endif
}

TENON_INLINE int count_bits(std::uint32_t bits) {
#if defined(TENON_CUDA_PASS)
  return __popc(bits);
#elif defined(__x86_64__) && !defined(__POPCNT__)
  // The builtin would call a library function.
  bits -= bits >> 1 & 0x55555555;
  bits = (bits & 0x33333333) + (bits >> 2 & 0x33333333);
  return static_cast<int>(((bits + (bits >> 4)) & 0x0F0F0F0F) * 0x01010101 >> 24);
#else
  return __builtin_popcount(bits);
#endif
}

}  // namespace detail
TENON_END_NAMESPACE
