// Operations on single words, which each compiler spells in its own way. The atomic ones order no
// other access.
#pragma once

#include <cstdint>

#include "tenon/backend/target.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

TENON_INLINE std::int32_t atomic_read(const std::int32_t* at) {
#ifdef TENON_CUDA_PASS
  return *static_cast<const volatile std::int32_t*>(at);
#else
  return __atomic_load_n(at, __ATOMIC_RELAXED);
#endif
}

/// Writes `desired` if it finds `expected`, and returns what it found.
TENON_INLINE std::int32_t atomic_replace(std::int32_t* at, std::int32_t expected,
                                         std::int32_t desired) {
#ifdef TENON_CUDA_PASS
  return atomicCAS(at, expected, desired);
#else
  __atomic_compare_exchange_n(at, &expected, desired, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  return expected;
#endif
}

TENON_INLINE void atomic_maximum(std::int32_t* at, std::int32_t value) {
#ifdef TENON_CUDA_PASS
  atomicMax(at, value);
#else
  while (true) {
    const std::int32_t seen = atomic_read(at);
    if (seen >= value || atomic_replace(at, seen, value) == seen) return;
  }
#endif
}

TENON_INLINE void atomic_add(std::int32_t* at, std::int32_t value) {
#ifdef TENON_CUDA_PASS
  atomicAdd(at, value);
#else
  __atomic_fetch_add(at, value, __ATOMIC_RELAXED);
#endif
}

TENON_INLINE void atomic_set_bits(std::uint32_t* at, std::uint32_t bits) {
#ifdef TENON_CUDA_PASS
  atomicOr(at, bits);
#else
  __atomic_fetch_or(at, bits, __ATOMIC_RELAXED);
#endif
}

/// Starts to bring a word into a CPU's cache. A GPU hides the wait behind its other work-items.
TENON_INLINE void fetch_word([[maybe_unused]] const void* at) {
#ifndef TENON_CUDA_PASS
  __builtin_prefetch(at);
#endif
}

/// The number of the lowest bit that is set, of which there must be one.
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
