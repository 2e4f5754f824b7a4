// Rounding between float and the narrow floating formats, on their bits.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tenon/core/utility.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

inline constexpr std::uint32_t float_infinity_bits = 0x7F800000;
inline constexpr std::uint32_t float_magnitude_mask = 0x7FFFFFFF;

/// A binary floating format narrower than float. The conversions choose by masks, never by
/// branches, so that loops over them vectorise.
template <class Bits, int ExponentBits, int MantissaBits, bool HasInfinity>
struct float_format {
  using bits_type = Bits;
  static constexpr int mantissa_bits = MantissaBits;
  static constexpr bool has_infinity = HasInfinity;
  static constexpr int bias = (1 << (ExponentBits - 1)) - 1;
  static constexpr int sign_position = ExponentBits + MantissaBits;
  static constexpr std::uint32_t nan_code = (1U << sign_position) - 1;
  static constexpr std::uint32_t overflow_code =
      HasInfinity ? ((1U << ExponentBits) - 1) << MantissaBits : nan_code;

  /// Rounds to nearest, ties to even.
  TENON_INLINE static Bits narrow(float value) {
    const auto bits = bit_cast<std::uint32_t>(value);
    const std::uint32_t magnitude = bits & float_magnitude_mask;
    const std::uint32_t rounding = (1U << (dropped - 1)) - 1 + ((magnitude >> dropped) & 1);
    std::uint32_t code = (magnitude - rebias + rounding) >> dropped;
    if constexpr (rebias != 0) {
      // Adding a power of two whose last place is our least subnormal makes the hardware round.
      constexpr std::uint32_t anchor = rebias + ((dropped + 1U) << 23);
      const float sum = bit_cast<float>(magnitude) + bit_cast<float>(std::uint32_t{anchor});
      code = choose(magnitude < least_normal, bit_cast<std::uint32_t>(sum) - anchor,
                    min(code, std::uint32_t{overflow_code}));
    }
    code = choose(magnitude > float_infinity_bits, nan_code, code);
    return static_cast<Bits>(code | (bits >> 31 << sign_position));
  }

  TENON_INLINE static float widen(Bits bits) {
    if constexpr (rebias == 0) {
      return bit_cast<float>(std::uint32_t{bits} << dropped);
    } else {
      const std::uint32_t code = bits & nan_code;
      const std::uint32_t normal = (code << dropped) + rebias;
      const float subnormal =
          bit_cast<float>(normal + (1U << 23)) - bit_cast<float>(std::uint32_t{least_normal});
      std::uint32_t magnitude =
          choose(code < (1U << MantissaBits), bit_cast<std::uint32_t>(subnormal), normal);
      magnitude = choose(code >= overflow_code, float_infinity_bits | code << dropped, magnitude);
      return bit_cast<float>(magnitude | (std::uint32_t{bits} >> sign_position << 31));
    }
  }

 private:
  static constexpr int dropped = 23 - MantissaBits;
  static constexpr std::uint32_t rebias = (127U - bias) << 23;
  static constexpr std::uint32_t least_normal = rebias + (1U << 23);

  TENON_INLINE static std::uint32_t choose(bool first, std::uint32_t a, std::uint32_t b) {
    const std::uint32_t mask = 0U - static_cast<std::uint32_t>(first);
    return (a & mask) | (b & ~mask);
  }
};

struct half_format : float_format<std::uint16_t, 5, 10, true> {
#ifdef TENON_PTX_PASS
  // The only assembly outside backend/: a plain float(x) in a kernel must cost one instruction.
  TENON_INLINE static std::uint16_t narrow(float value) {
    std::uint16_t bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
  }
  TENON_INLINE static float widen(std::uint16_t bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
  }
#endif
};

struct bfloat16_format : float_format<std::uint16_t, 8, 7, true> {
#if defined(TENON_PTX_PASS) && TENON_PTX_PASS >= 800
  TENON_INLINE static std::uint16_t narrow(float value) {
    std::uint16_t bits;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
  }
#endif
};

struct e4m3_format : float_format<std::uint8_t, 4, 3, false> {};
struct e5m2_format : float_format<std::uint8_t, 5, 2, true> {};

/// Two floats in a 16-bit format, the first in the low half.
template <class Format>
TENON_INLINE std::uint32_t narrow_two(float first, float second) {
#if defined(TENON_PTX_PASS) && TENON_PTX_PASS >= 800
  std::uint32_t both;
  if constexpr (std::is_same_v<Format, half_format>) {
    asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(both) : "f"(first), "f"(second));
  } else {
    asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(both) : "f"(first), "f"(second));
  }
  return both;
#else
  return Format::narrow(first) | std::uint32_t{Format::narrow(second)} << 16;
#endif
}

/// Rounds an inexact value to its odd neighbour, so that rounding again, to a narrower format,
/// gives what one direct rounding would.
TENON_INLINE float round_to_odd(double value) {
  const auto nearest = static_cast<float>(value);
  const double back = nearest;
  auto bits = bit_cast<std::uint32_t>(nearest);
  if (back != value && (bits & float_magnitude_mask) <= float_infinity_bits) {
    const bool rounded_outwards = value > 0 ? back > value : back < value;
    bits = (bits - (rounded_outwards ? 1 : 0)) | 1;
  }
  return bit_cast<float>(bits);
}

/// The same for an integer, and without double, which some SYCL devices lack.
template <class Integer>
TENON_INLINE float round_integer_to_odd(Integer value) {
  const bool negative = value < Integer{1} && value != 0;
  auto magnitude = static_cast<std::uint64_t>(value);
  if (negative) magnitude = 0 - magnitude;
  float scale = negative ? -1.0F : 1.0F;
  while (magnitude >> 24 != 0) {
    magnitude = magnitude >> 1 | (magnitude & 1);
    scale *= 2;
  }
  return static_cast<float>(static_cast<std::int32_t>(magnitude)) * scale;
}

}  // namespace detail
TENON_END_NAMESPACE
