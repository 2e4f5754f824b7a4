// Vector instructions that add a short dot product to each 32-bit element.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tenon/backend/cpu/simd.hpp"
#include "tenon/backend/generic/multiply.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

/// dot_product<A, B>::mad(sums, a, b) adds per_word<A> products to each sum. It exists for the
/// types that this CPU multiplies as they are; others are widened to float first.
template <class A, class B, class = void>
struct dot_product {
  static constexpr bool exists = false;
};

template <class T>
struct dot_product<T, T, std::enable_if_t<is_one_of<T, float, double>>> {
  static constexpr bool exists = true;
  TENON_HOST_INLINE static simd<T> mad(simd<T> sums, simd<T> a, simd<T> b) {
    return simd_fma(a, b, sums);
  }
};

#ifdef TENON_BF16_DOT
template <>
struct dot_product<bfloat16, bfloat16> {
  static constexpr bool exists = true;
  TENON_HOST_INLINE static float_vector mad(float_vector sums, word_vector a, word_vector b) {
    return _mm512_dpbf16_ps(sums, __m512bh(a), __m512bh(b));
  }
};
#endif

/// pmaddwd: the sum of two products of signed 16-bit numbers, in each element.
TENON_HOST_INLINE word_vector dot_halves(word_vector a, word_vector b) {
#if defined(TENON_AVX512) && defined(__AVX512BW__)
  return word_vector(_mm512_madd_epi16(__m512i(a), __m512i(b)));
#elif defined(TENON_AVX2)
  return word_vector(_mm256_madd_epi16(__m256i(a), __m256i(b)));
#else
  const auto high = [](word_vector x) { return word_vector(int_vector(x) >> 16); };
  return high(a << 16) * high(b << 16) + high(a) * high(b);
#endif
}

/// In assembly, or compilers reassociate an unrolled loop's integer sums, which needs more
/// registers than the micro-kernel has free.
TENON_HOST_INLINE word_vector add_in_place(word_vector sums, word_vector more) {
#if defined(TENON_AVX2) || defined(TENON_AVX512)
  asm("vpaddd %1, %0, %0" : "+v"(sums) : "v"(more));
  return sums;
#else
  return sums + more;
#endif
}

#if defined(TENON_INT8_DOT) && defined(TENON_NEON)

template <class A, class B>
TENON_HOST_INLINE word_vector dot_bytes(word_vector sums, word_vector a, word_vector b) {
  if constexpr (!std::is_same_v<A, B>) {
    const word_vector flip = word_vector{} + top_bit_of_each_byte;
    return dot_bytes<B, B>(sums, a ^ flip, b) - dot_bytes<B, B>(word_vector{}, flip, b);
  } else if constexpr (std::is_signed_v<A>) {
    return word_vector(vdotq_s32(int32x4_t(sums), int8x16_t(a), int8x16_t(b)));
  } else {
    return word_vector(vdotq_u32(uint32x4_t(sums), uint8x16_t(a), uint8x16_t(b)));
  }
}

#elif defined(TENON_INT8_DOT)

/// vpdpbusd multiplies unsigned bytes by signed ones.
template <class A, class B>
TENON_HOST_INLINE word_vector dot_bytes(word_vector sums, word_vector a, word_vector b) {
  if constexpr (std::is_same_v<A, B>) {
    using flipped = std::conditional_t<std::is_signed_v<A>, std::uint8_t, std::int8_t>;
    const word_vector flip = word_vector{} + top_bit_of_each_byte;
    return dot_bytes<flipped, B>(sums, a ^ flip, b) - dot_bytes<flipped, B>(word_vector{}, flip, b);
  } else if constexpr (std::is_signed_v<A>) {
    return dot_bytes<B, A>(sums, b, a);
  } else {
#ifdef TENON_AVX512
    return word_vector(_mm512_dpbusd_epi32(__m512i(sums), __m512i(a), __m512i(b)));
#else
    return word_vector(_mm256_dpbusd_avx_epi32(__m256i(sums), __m256i(a), __m256i(b)));
#endif
  }
}

#elif defined(TENON_AVX2) || (defined(TENON_AVX512) && defined(__AVX512BW__))

/// The low (Odd false) or high byte of each 16 bits, widened in place.
template <class T, bool Odd>
TENON_HOST_INLINE word_vector widen_bytes(word_vector bytes) {
  using signed_halves = std::int16_t __attribute__((vector_size(simd_bytes)));
  using halves = std::uint16_t __attribute__((vector_size(simd_bytes)));
  const halves on_top = Odd ? halves(bytes) : halves(bytes) << 8;
  return std::is_signed_v<T> ? word_vector(signed_halves(on_top) >> 8) : word_vector(on_top >> 8);
}

/// Widens to 16 bits first, because vpmaddubsw saturates: 2 × 255 × 127 does not fit its result.
template <class A, class B>
TENON_HOST_INLINE word_vector dot_bytes(word_vector sums, word_vector a, word_vector b) {
  return sums + dot_halves(widen_bytes<A, false>(a), widen_bytes<B, false>(b)) +
         dot_halves(widen_bytes<A, true>(a), widen_bytes<B, true>(b));
}

#else

template <class T>
TENON_HOST_INLINE word_vector widen_byte(word_vector bytes, int position) {
  const word_vector on_top = bytes << (24 - 8 * position);
  return std::is_signed_v<T> ? word_vector(int_vector(on_top) >> 24) : on_top >> 24;
}

template <class A, class B>
TENON_HOST_INLINE word_vector dot_bytes(word_vector sums, word_vector a, word_vector b) {
  TENON_UNROLL
  for (int i = 0; i < 4; ++i) sums += widen_byte<A>(a, i) * widen_byte<B>(b, i);
  return sums;
}

#endif

/// For bytes that were widened beforehand.
template <>
struct dot_product<std::int16_t, std::int16_t> {
  static constexpr bool exists = true;
  TENON_HOST_INLINE static word_vector mad(word_vector sums, word_vector a, word_vector b) {
    return add_in_place(sums, dot_halves(a, b));
  }
};

/// The type that one instruction multiplies by the 8-bit B, or else int16_t.
#if defined(TENON_INT8_DOT) && defined(TENON_NEON)
template <class B>
using byte_partner = B;
#elif defined(TENON_INT8_DOT)
template <class B>
using byte_partner = std::conditional_t<std::is_signed_v<B>, std::uint8_t, std::int8_t>;
#else
template <class B>
using byte_partner = std::int16_t;
#endif

template <class A, class B>
struct dot_product<A, B, std::enable_if_t<is_one_of<A, std::int8_t, std::uint8_t>>> {
  static constexpr bool exists = true;
  TENON_HOST_INLINE static word_vector mad(word_vector sums, word_vector a, word_vector b) {
    return dot_bytes<A, B>(sums, a, b);
  }
};

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
