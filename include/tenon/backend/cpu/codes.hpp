// Vector instructions on codes of 4 and 8 bits.
#pragma once

#include <cstdint>

#include "tenon/backend/cpu/dot_products.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

/// Whether look_up_nibbles is one instruction, and so faster than a mask and a conversion.
inline constexpr bool has_quick_lookup = simd_width<float> == 16;

/// table[the low 4 bits of each word].
TENON_HOST_INLINE float_vector look_up_nibbles(const float* table, word_vector codes) {
#if defined(TENON_AVX512)
  // The masked form, since g++ 12 warns of the other's undefined operand.
  return _mm512_maskz_permutexvar_ps(0xFFFF, __m512i(codes), simd_load(table));
#elif defined(TENON_AVX2)
  return _mm256_blendv_ps(_mm256_permutevar8x32_ps(simd_load(table), __m256i(codes)),
                          _mm256_permutevar8x32_ps(simd_load(table + 8), __m256i(codes)),
                          __m256(codes << 28));
#else
  float_vector values;
  for (int i = 0; i < simd_width<float>; ++i) values[i] = table[codes[i] & 15];
  return values;
#endif
}

/// One byte for each word.
TENON_HOST_INLINE word_vector load_bytes_as_words(const std::uint8_t* from) {
#if defined(TENON_AVX512)
  return word_vector(_mm512_maskz_cvtepu8_epi32(0xFFFF, read_as<__m128i>(from)));
#elif defined(TENON_AVX2)
  return word_vector(_mm256_cvtepu8_epi32(_mm_cvtsi64_si128(read_as<long long>(from))));
#else
  return word_vector{from[0], from[1], from[2], from[3]};
#endif
}

/// Stores each as the nearest byte, which it must fit, and returns those.
TENON_HOST_INLINE int_vector store_nearest_bytes(std::int8_t* to, float_vector values) {
  // Add 0.5 with the value's sign, and truncate. The caller's rounding mode could give 128.
  const word_vector half = (word_vector(values) & 0x80000000) | bit_cast<std::uint32_t>(0.5F);
  const auto whole = __builtin_convertvector(values + float_vector(half), int_vector);
#if defined(TENON_AVX2)
  const __m128i halves = _mm_packs_epi32(_mm256_castsi256_si128(__m256i(whole)),
                                         _mm256_extracti128_si256(__m256i(whole), 1));
  write_as(to, _mm_cvtsi128_si64(_mm_packs_epi16(halves, halves)));
#else
  using bytes = std::int8_t __attribute__((vector_size(simd_width<float>)));
  write_as(to, __builtin_convertvector(whole, bytes));
#endif
  return whole;
}

/// Dot products of unsigned codes, one to a byte, and signed bytes. Up to eight of them are added
/// to a partial sum that starts at zero, and `total` then gives the sum in each word.
template <int Bits>
struct code_dot_product {
  TENON_HOST_INLINE static word_vector mad(word_vector partial, word_vector codes, word_vector a) {
    // NEON has no instruction for mixed signs, and 4 bits fit either.
#if defined(TENON_NEON)
    if constexpr (Bits == 4) return dot_bytes<std::int8_t, std::int8_t>(partial, codes, a);
#endif
    return dot_bytes<std::uint8_t, std::int8_t>(partial, codes, a);
  }
  TENON_HOST_INLINE static word_vector total(word_vector partial) { return partial; }
};

#if !defined(TENON_INT8_DOT) && (defined(TENON_AVX2) || defined(TENON_AVX512))
/// vpmaddubsw sums in 16 bits, which hold 8 × 2 × 15 × 127.
template <>
struct code_dot_product<4> {
  TENON_HOST_INLINE static word_vector mad(word_vector partial, word_vector codes, word_vector a) {
    word_vector products;
    // In assembly, for the same reason as add_in_place.
    asm("vpmaddubsw %3, %2, %1; vpaddw %1, %0, %0"
        : "+v"(partial), "=&v"(products)
        : "v"(codes), "v"(a));
    return partial;
  }
  TENON_HOST_INLINE static word_vector total(word_vector partial) {
    return dot_halves(partial, word_vector{} + 0x10001);
  }
};
#endif

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
