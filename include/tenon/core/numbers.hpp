// The narrow floating types, and conversion between all element types.
#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>

#include "tenon/core/float_formats.hpp"

TENON_BEGIN_NAMESPACE

/// A floating type narrower than float. Arithmetic and comparisons happen in float.
template <class Format>
class narrow_float {
 public:
  using bits_type = typename Format::bits_type;

  narrow_float() = default;

  /// Rounds once, to nearest even.
  template <class T, std::enable_if_t<std::is_arithmetic_v<T>, int> = 0>
  TENON_INLINE narrow_float(T value) : bits_(Format::narrow(to_float(value))) {}

  template <class Other>
  TENON_INLINE explicit narrow_float(narrow_float<Other> value)
      : narrow_float(static_cast<float>(value)) {}

  TENON_INLINE operator float() const { return Format::widen(bits_); }

  TENON_INLINE static constexpr narrow_float from_bits(bits_type bits) { return {bits, Format{}}; }
  TENON_INLINE constexpr bits_type bits() const { return bits_; }

  TENON_INLINE constexpr narrow_float operator-() const {
    return from_bits(static_cast<bits_type>(bits_ ^ (1U << Format::sign_position)));
  }
  TENON_INLINE narrow_float& operator+=(float other) { return *this = *this + other; }
  TENON_INLINE narrow_float& operator-=(float other) { return *this = *this - other; }
  TENON_INLINE narrow_float& operator*=(float other) { return *this = *this * other; }
  TENON_INLINE narrow_float& operator/=(float other) { return *this = *this / other; }

 private:
  TENON_INLINE constexpr narrow_float(bits_type bits, Format /*tag*/) : bits_(bits) {}

  template <class T>
  TENON_INLINE static float to_float(T value) {
    if constexpr (std::is_same_v<T, float> || sizeof(T) <= 2) {
      return static_cast<float>(value);
    } else if constexpr (std::is_integral_v<T>) {
      return detail::round_integer_to_odd(value);
    } else {
      return detail::round_to_odd(static_cast<double>(value));
    }
  }

  bits_type bits_;
};

using half = narrow_float<detail::half_format>;
using bfloat16 = narrow_float<detail::bfloat16_format>;
/// Has no infinity: whatever rounds to more than 448 in magnitude becomes NaN.
using fp8_e4m3 = narrow_float<detail::e4m3_format>;
using fp8_e5m2 = narrow_float<detail::e5m2_format>;

namespace precision {
/// Tags tiles that hold floats and multiply only their top 19 bits.
class tf32 {};
}  // namespace precision

/// Rounds to 10 mantissa bits, ties away from zero. NaN stays NaN.
TENON_INLINE float round_to_tf32(float value) {
  const auto bits = detail::bit_cast<std::uint32_t>(value);
  const bool is_nan = (bits & detail::float_magnitude_mask) > detail::float_infinity_bits;
  return detail::bit_cast<float>((is_nan ? bits | 0x400000U : bits + 0x1000U) & 0xFFFFE000U);
}

namespace detail {

template <class T>
inline constexpr bool is_narrow_float = is_one_of<T, half, bfloat16, fp8_e4m3, fp8_e5m2>;

/// Tenon's type with the same bits as another library's T, such as SYCL's half; or else T.
template <class T>
struct counterpart {
  using type = T;
};
template <class T>
using own_type = typename counterpart<std::remove_cv_t<T>>::type;

/// The pairs of types that a product takes.
template <class A, class B>
inline constexpr bool multiplies =
    is_one_of<A, std::int8_t, std::uint8_t> ? is_one_of<B, std::int8_t, std::uint8_t>
    : is_one_of<A, fp8_e4m3, fp8_e5m2>
        ? is_one_of<B, fp8_e4m3, fp8_e5m2>
        : std::is_same_v<A, B> && is_one_of<A, double, float, precision::tf32, half, bfloat16>;

/// The type in which products of T are summed.
template <class T>
using sum_type = std::conditional_t<std::is_integral_v<T>, std::int32_t,
                                    std::conditional_t<std::is_same_v<T, double>, double, float>>;

template <class T>
inline constexpr T lowest_value = std::numeric_limits<T>::lowest();
template <class T>
inline constexpr T highest_value = std::numeric_limits<T>::max();

}  // namespace detail

/// static_cast, with one answer on every device where C++ leaves it open: a floating value that an
/// integer type cannot hold saturates, and NaN gives 0.
template <class To, class From>
TENON_INLINE To convert(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (!std::is_same_v<From, detail::own_type<From>>) {
    return ::tenon::convert<To>(detail::bit_cast<detail::own_type<From>>(value));
  } else if constexpr (!std::is_same_v<std::remove_cv_t<To>, detail::own_type<To>>) {
    return detail::bit_cast<To>(::tenon::convert<detail::own_type<To>>(value));
  } else if constexpr (detail::is_narrow_float<From>) {
    return convert<To>(static_cast<float>(value));
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    if (value >= static_cast<From>(detail::highest_value<To>)) return detail::highest_value<To>;
    if (value > static_cast<From>(detail::lowest_value<To>)) return static_cast<To>(value);
    return value < 0 ? detail::lowest_value<To> : To{0};
  } else {
    return static_cast<To>(value);
  }
}

namespace detail {

/// Converts to two neighbouring elements, which some hardware does in one step.
template <class To, class From>
TENON_INLINE void convert_two(To* to, From first, From second) {
  if constexpr (std::is_same_v<From, float> && std::is_same_v<To, bfloat16>) {
    write_as(to, narrow_two<bfloat16_format>(first, second));
  } else if constexpr (std::is_same_v<From, float> && std::is_same_v<To, half>) {
    write_as(to, narrow_two<half_format>(first, second));
  } else {
    to[0] = convert<To>(first);
    to[1] = convert<To>(second);
  }
}

}  // namespace detail
TENON_END_NAMESPACE

template <class Format>
class std::numeric_limits<tenon::narrow_float<Format>> {
  using number = tenon::narrow_float<Format>;

 public:
  static constexpr bool is_specialized = true;
  static constexpr bool is_signed = true;
  static constexpr bool is_integer = false;
  static constexpr bool is_exact = false;
  static constexpr bool has_infinity = Format::has_infinity;
  static constexpr bool has_quiet_NaN = true;
  static constexpr int radix = 2;
  static constexpr int digits = Format::mantissa_bits + 1;

  TENON_INLINE static constexpr number denorm_min() { return number::from_bits(1); }
  TENON_INLINE static constexpr number min() { return number::from_bits(1U << (digits - 1)); }
  TENON_INLINE static constexpr number max() {
    return number::from_bits(Format::overflow_code - 1);
  }
  TENON_INLINE static constexpr number lowest() { return -max(); }
  TENON_INLINE static constexpr number epsilon() {
    return number::from_bits((Format::bias - Format::mantissa_bits) << Format::mantissa_bits);
  }
  TENON_INLINE static constexpr number infinity() {
    return number::from_bits(has_infinity ? Format::overflow_code : 0);
  }
  TENON_INLINE static constexpr number quiet_NaN() { return number::from_bits(Format::nan_code); }
};
