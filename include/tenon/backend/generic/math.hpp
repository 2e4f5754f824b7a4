// The elementary functions behind epilogues. A CPU's are plain arithmetic, so that loops over
// them vectorise, and give the same bits in a vector as in its tail.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tenon/backend/target.hpp"
#include "tenon/core/float_formats.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// Adding this to a float below 2²² rounds it to a whole number, ties to even, in the low bits.
inline constexpr float rounding_anchor = 0x1.8p23F;

TENON_INLINE std::int32_t nearest_integer(float x) {
  return static_cast<std::int32_t>(bit_cast<std::uint32_t>(x + rounding_anchor) -
                                   bit_cast<std::uint32_t>(float{rounding_anchor}));
}

/// `first ? a : b`, by bit masks: g++ may compile the conditional to a branch, which it does not
/// vectorise.
template <class T>
TENON_INLINE T select(bool first, T a, T b) {
#ifdef TENON_CPU_PASS
  if constexpr (sizeof(T) == 4) {
    const std::uint32_t mask = 0U - static_cast<std::uint32_t>(first);
    return bit_cast<T>((bit_cast<std::uint32_t>(a) & mask) | (bit_cast<std::uint32_t>(b) & ~mask));
  }
#endif
  return first ? a : b;
}

/// max(x, bound) and min(x, bound). A NaN in x propagates.
template <class T>
TENON_INLINE T at_least(T x, T bound) {
  return select(x < bound, bound, x);
}

template <class T>
TENON_INLINE T at_most(T x, T bound) {
  return select(x > bound, bound, x);
}

#if defined(TENON_PTX_PASS) && TENON_PTX_PASS >= 800
TENON_INLINE float at_least(float x, float bound) {
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(bound));
  return x;
}

TENON_INLINE float at_most(float x, float bound) {
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(bound));
  return x;
}
#endif

template <class T>
TENON_INLINE T clamp(T x, T least, T most) {
  return at_most(at_least(x, least), most);
}

/// Converts x to an fp8 format, and saturates at its largest finite value.
template <class Format>
TENON_INLINE std::uint8_t saturated_bits(float x) {
#if defined(TENON_PTX_PASS) && TENON_PTX_PASS >= 890
  std::uint16_t two;
  if constexpr (std::is_same_v<Format, e4m3_format>) {
    asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %1;" : "=h"(two) : "f"(x));
  } else {
    asm("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %1;" : "=h"(two) : "f"(x));
  }
  return static_cast<std::uint8_t>(two);
#else
  const float largest = Format::widen(Format::overflow_code - 1);
  return Format::narrow(clamp(x, -largest, largest));
#endif
}

/// x / y to two units in the last place, for y of at least 1. Beyond 2¹²⁶ it may give 0.
TENON_INLINE float quotient(float x, float y) {
#ifdef TENON_PTX_PASS
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(y));
  return x * y;
#else
  return x / y;
#endif
}

}  // namespace detail

/// 2ˣ to a few units in the last place, and exactly 0 for -infinity. A result below 2⁻¹²⁶ may be 0,
/// and one above 2¹²⁷ infinity.
TENON_INLINE float fast_exp2(float x) {
#ifdef TENON_PTX_PASS
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
#else
  x = detail::clamp(x, -127.0F, 128.0F);
  const std::int32_t whole = detail::nearest_integer(x);
  const float r = x - static_cast<float>(whole);
  // Minimax from -0.5 to 0.5, with a relative error of 1e-7.
  const float rest =
      0.693146978F +
      r * (0.24022242F + r * (0.0555073376F + r * (0.00967151798F + r * 0.00132647423F)));
  return (1 + r * rest) * detail::bit_cast<float>((static_cast<std::uint32_t>(whole) + 127) << 23);
#endif
}

TENON_END_NAMESPACE
