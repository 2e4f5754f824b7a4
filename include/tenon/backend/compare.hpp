// Comparing a few numbers at once.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tenon/backend/target.hpp"
#include "tenon/core/utility.hpp"

#if defined(__SSE2__) && defined(TENON_CPU_PASS)
#include <emmintrin.h>
#endif

TENON_BEGIN_NAMESPACE
namespace detail {

/// Bit i is set if values[i] <= bound. No compiler makes a movemask from the plain loop.
template <class T, int Count>
TENON_INLINE std::uint32_t mask_at_most(const T (&values)[Count], T bound) {
  static_assert(Count % 4 == 0 && Count <= 32);
  std::uint32_t mask = 0;
#if defined(__SSE2__) && defined(TENON_CPU_PASS)
  if constexpr (std::is_same_v<T, float>) {
    for (int i = 0; i < Count; i += 4)
      mask |= _mm_movemask_ps(_mm_cmple_ps(_mm_loadu_ps(values + i), _mm_set1_ps(bound))) << i;
  } else {
    for (int i = 0; i < Count; i += 2)
      mask |= _mm_movemask_pd(_mm_cmple_pd(_mm_loadu_pd(values + i), _mm_set1_pd(bound))) << i;
  }
#else
  TENON_UNROLL
  for (int i = 0; i < Count; ++i) mask |= std::uint32_t{values[i] <= bound} << i;
#endif
  return mask;
}

/// Bit i is set if values[i] < bound. `count` is from 1 to 32.
TENON_INLINE std::uint32_t mask_below(const std::int32_t* values, int count, std::int32_t bound) {
  std::uint32_t mask = 0;
#if defined(__SSE2__) && defined(TENON_CPU_PASS)
  if (count >= 4) {
    // The last four may overlap those before.
    for (int next = 0; next < count; next += 4) {
      const int i = min(next, count - 4);
      const __m128i four = _mm_loadu_si128(reinterpret_cast<const __m128i*>(values + i));
      const int below =
          _mm_movemask_ps(_mm_castsi128_ps(_mm_cmplt_epi32(four, _mm_set1_epi32(bound))));
      mask |= static_cast<std::uint32_t>(below) << i;
    }
    return mask;
  }
#endif
  TENON_UNROLL_BY_FOUR
  for (int i = 0; i < count; ++i) mask |= std::uint32_t{values[i] < bound} << i;
  return mask;
}

}  // namespace detail
TENON_END_NAMESPACE
