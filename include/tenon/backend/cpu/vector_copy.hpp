// Loops over runs of elements in a CPU's memory, and the copies that convert, interleave or
// transpose them.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tenon/backend/cpu/simd.hpp"
#include "tenon/backend/generic/fragment.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

/// For a loop that is short or strided, whose vector forms would only slow the compiler down.
template <class F>
TENON_HOST_INLINE void scalar_loop(int first, int end, F f) {
  TENON_NO_UNROLL
  for (; first < end; ++first) {
    f(index_t{first});
#ifndef TENON_SYCL_COMPILER
    asm volatile("");
#endif
  }
}

/// Calls f(i) for i from `first` to `end` - 1; no call may read what another writes. It goes in
/// blocks of a fixed length, the only loops that g++ vectorises at -O2.
template <class F>
TENON_HOST_INLINE void vector_loop(int first, int end, F f) {
  constexpr int block = 16;
  // Not `first + block <= end`: Intel's CPU compiler for SYCL can run such a loop once too often
  // when it vectorises it for AVX-512.
  for (; first <= end - block; first += block) {
    TENON_INDEPENDENT_ITERATIONS
    for (int i = 0; i < block; ++i) f(index_t{first} + i);
  }
  scalar_loop(first, end, f);
}

/// How many lines of Words are transposed at once.
template <class Word>
inline constexpr int transposed_lines = min(simd_bytes, 32) / int{sizeof(Word)};

/// to[i * to_stride + line] = from[line][i], for transposed_lines<Word> lines.
template <class Word, class T>
TENON_HOST_INLINE void transpose_lines(T* to, index_t to_stride, const T* const* sources,
                                       int count) {
  constexpr int lines = transposed_lines<Word>;
  constexpr int length = int{sizeof(Word)} / int{sizeof(T)};
  // A copy, which no store can change.
  const T* from[lines];
  static_for<lines>([&](auto line) TENON_INLINE_LAMBDA { from[line] = sources[line]; });
  int i = 0;
#if defined(TENON_AVX2) || defined(TENON_AVX512)
  // Each half of a register transposes a square of its own.
  const auto halves = [&](int line) TENON_INLINE_LAMBDA {
    return _mm256_set_m128(read_as<__m128>(from[line + lines / 2] + i * length),
                           read_as<__m128>(from[line] + i * length));
  };
  const auto write_pair = [&](int at, __m256 a, __m256 b) TENON_INLINE_LAMBDA {
    write_as(to + at * to_stride, _mm256_shuffle_ps(a, b, 0x44));
    write_as(to + (at + 1) * to_stride, _mm256_shuffle_ps(a, b, 0xEE));
  };
  for (; i + lines / 2 <= count; i += lines / 2) {
    const __m256 a = halves(0), b = halves(1);
    if constexpr (lines == 4) {
      write_pair(i, a, b);
    } else {
      const __m256 c = halves(2), d = halves(3);
      write_pair(i, _mm256_unpacklo_ps(a, b), _mm256_unpacklo_ps(c, d));
      write_pair(i + 2, _mm256_unpackhi_ps(a, b), _mm256_unpackhi_ps(c, d));
    }
  }
#else
  if constexpr (lines == 4) {
    using four = float __attribute__((vector_size(16)));
    for (; i + 4 <= count; i += 4) {
      const auto a = read_as<four>(from[0] + i * length);
      const auto b = read_as<four>(from[1] + i * length);
      const auto c = read_as<four>(from[2] + i * length);
      const auto d = read_as<four>(from[3] + i * length);
      const four low_ab = {a[0], b[0], a[1], b[1]};
      const four low_cd = {c[0], d[0], c[1], d[1]};
      const four high_ab = {a[2], b[2], a[3], b[3]};
      const four high_cd = {c[2], d[2], c[3], d[3]};
      write_as(to + i * to_stride, four{low_ab[0], low_ab[1], low_cd[0], low_cd[1]});
      write_as(to + (i + 1) * to_stride, four{low_ab[2], low_ab[3], low_cd[2], low_cd[3]});
      write_as(to + (i + 2) * to_stride, four{high_ab[0], high_ab[1], high_cd[0], high_cd[1]});
      write_as(to + (i + 3) * to_stride, four{high_ab[2], high_ab[3], high_cd[2], high_cd[3]});
    }
  }
#endif
  for (; i < count; ++i) {
    for (int line = 0; line < lines; ++line) {
      write_as(to + i * to_stride + line * length, read_as<Word>(from[line] + i * length));
    }
  }
}

/// Interleaves as many runs of 16 elements as this CPU has shuffles for, and returns their length.
template <class To, class From, int Lines>
TENON_HOST_INLINE int interleave_by_shuffles([[maybe_unused]] To* to,
                                             [[maybe_unused]] const From* const (&from)[Lines],
                                             [[maybe_unused]] int first,
                                             [[maybe_unused]] int count) {
  [[maybe_unused]] const int whole = count / 16 * 16;
#if defined(TENON_AVX2) || defined(TENON_AVX512)
  if constexpr (std::is_same_v<To, std::int16_t> && is_one_of<From, std::int8_t, std::uint8_t>) {
    const auto widened = [](__m128i bytes) TENON_INLINE_LAMBDA {
      return std::is_signed_v<From> ? _mm256_cvtepi8_epi16(bytes) : _mm256_cvtepu8_epi16(bytes);
    };
    for (int i = 0; i < whole; i += 16) {
      const auto even = read_as<__m128i>(from[0] + first + i);
      const auto odd = read_as<__m128i>(from[1] + first + i);
      write_as(to + 2 * i, widened(_mm_unpacklo_epi8(even, odd)));
      write_as(to + 2 * i + 16, widened(_mm_unpackhi_epi8(even, odd)));
    }
    return whole;
  }
#endif
#if defined(TENON_AVX512) && defined(__AVX512BW__)
  // The masked forms, since the others trip -Wmaybe-uninitialized in g++ 12.
  if constexpr (std::is_same_v<To, From>) {
    for (int i = 0; i < whole; i += 16) {
      __m512i words;
      if constexpr (Lines == 2) {
        constexpr word_vector places = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
        const auto half = [&](int line) TENON_INLINE_LAMBDA {
          return _mm512_castsi256_si512(read_as<__m256i>(from[line] + first + i));
        };
        words = _mm512_permutex2var_epi16(half(0), __m512i(places | (places + 32) << 16), half(1));
      } else {
        words = _mm512_maskz_broadcast_i32x4(0xFFFF, read_as<__m128i>(from[0] + first + i));
        static_for<3>([&](auto line) TENON_INLINE_LAMBDA {
          words = _mm512_mask_broadcast_i32x4(words, 0xF0 << 4 * line,
                                              read_as<__m128i>(from[line + 1] + first + i));
        });
        // Transposes the square of words, and then each quarter's square of bytes.
        constexpr word_vector transposed = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
        words = _mm512_maskz_permutexvar_epi32(0xFFFF, __m512i(transposed), words);
        words = _mm512_shuffle_epi8(
            words, _mm512_set4_epi32(0x0F0B0703, 0x0E0A0602, 0x0D090501, 0x0C080400));
      }
      write_as(to + i * Lines, words);
    }
    return whole;
  }
#endif
  return 0;
}

/// to[i * Lines + line] = from[line][first + i], converted, where Lines of To fill a word.
template <class To, class From, int Lines>
TENON_HOST_INLINE void interleave_lines(To* to, const From* const (&from)[Lines], int first,
                                        int count) {
  static_assert(Lines * sizeof(To) == 4);
  vector_loop(interleave_by_shuffles(to, from, first, count), count,
              [&](index_t at) TENON_INLINE_LAMBDA {
                std::uint32_t joined = 0;
                static_for<Lines>([&](auto line) TENON_INLINE_LAMBDA {
                  const To element = convert<To>(from[line][first + at]);
                  joined |= std::uint32_t{bit_cast<unsigned_of_size<sizeof(To)>>(element)}
                            << 32 / Lines * line;
                });
                write_as(to + at * Lines, joined);
              });
}

/// Whether this CPU has an instruction that rounds floats to T.
template <class T>
inline constexpr bool narrows_in_hardware =
#if defined(TENON_BF16_DOT) && defined(__AVX512DQ__)
    is_one_of<T, half, bfloat16>;
#elif defined(TENON_AVX512) || (defined(TENON_AVX2) && defined(__F16C__))
    std::is_same_v<T, half>;
#else
    false;
#endif

/// Rounds floats with that instruction. Returns false, having done nothing, where it would differ
/// from `convert`: it keeps a NaN's payload, and takes bfloat16's subnormals for zero.
template <class T>
TENON_HOST_INLINE bool try_to_narrow([[maybe_unused]] T* to, [[maybe_unused]] float_vector first,
                                     [[maybe_unused]] float_vector second) {
#if defined(TENON_BF16_DOT) && defined(__AVX512DQ__)
  if constexpr (std::is_same_v<T, bfloat16>) {
    constexpr int nans_and_subnormals = 0xA1;
    if (_kortestz_mask16_u8(_mm512_fpclass_ps_mask(first, nans_and_subnormals),
                            _mm512_fpclass_ps_mask(second, nans_and_subnormals)) == 0)
      return false;
    write_as(to, _mm512_cvtne2ps_pbh(second, first));
    return true;
  }
#endif
#if defined(TENON_AVX512)
  if (_mm512_cmp_ps_mask(first, second, _CMP_UNORD_Q) != 0) return false;
  write_as(to, _mm512_maskz_cvtps_ph(0xFFFF, first, _MM_FROUND_TO_NEAREST_INT));
  write_as(to + 16, _mm512_maskz_cvtps_ph(0xFFFF, second, _MM_FROUND_TO_NEAREST_INT));
  return true;
#elif defined(TENON_AVX2) && defined(__F16C__)
  if (_mm256_movemask_ps(_mm256_cmp_ps(first, second, _CMP_UNORD_Q)) != 0) return false;
  write_as(to, _mm256_cvtps_ph(first, _MM_FROUND_TO_NEAREST_INT));
  write_as(to + 8, _mm256_cvtps_ph(second, _MM_FROUND_TO_NEAREST_INT));
  return true;
#else
  return false;
#endif
}

template <class T>
TENON_NO_INLINE void narrow_by_arithmetic(T* to, float_vector first, float_vector second) {
  constexpr int width = simd_width<float>;
  for (int i = 0; i < width; ++i) {
    to[i] = convert<T>(first[i]);
    to[width + i] = convert<T>(second[i]);
  }
}

/// to[i] = f(i), converted. As in vector_loop, no call may read another's result.
template <class T, class F>
TENON_HOST_INLINE void store_run(T* to, int count, F f) {
  int done = 0;
  if constexpr (narrows_in_hardware<T> && std::is_same_v<decltype(f(index_t{})), float>) {
    constexpr int width = simd_width<float>;
    for (; done + 2 * width <= count; done += 2 * width) {
      float results[2 * width];
      TENON_INDEPENDENT_ITERATIONS
      for (int i = 0; i < 2 * width; ++i) results[i] = f(index_t{done} + i);
      const float_vector first = simd_load(results);
      const float_vector second = simd_load(results + width);
      if (!try_to_narrow(to + done, first, second)) narrow_by_arithmetic(to + done, first, second);
    }
  }
  vector_loop(done, count, [&](index_t i) TENON_INLINE_LAMBDA { to[i] = convert<T>(f(i)); });
}

/// to[i] = from[i], converted. The ranges do not overlap.
template <class To, class From>
TENON_HOST_INLINE void convert_run(To* to, const From* from, int count) {
  int i = 0;
  if constexpr (std::is_same_v<To, From>) {
    // By hand, or the loop becomes a call of memcpy, which costs more than a short run.
    TENON_UNROLL_BY_FOUR
    for (; i + simd_width<To> <= count; i += simd_width<To>) {
      simd_store(to + i, simd_load(from + i));
    }
    if constexpr (has_masks && sizeof(To) >= 4) {
      const simd_part rest((count - i) * int{sizeof(To)});
      if (i < count) rest.store(to + i, rest.load(from + i));
      return;
    }
  } else if constexpr (std::is_same_v<To, float> && std::is_same_v<From, half>) {
#if defined(TENON_AVX512)
    for (; i + 16 <= count; i += 16) {
      // The unmasked form trips -Wmaybe-uninitialized in g++ 12.
      simd_store(to + i, _mm512_maskz_cvtph_ps(0xFFFF, read_as<__m256i>(from + i)));
    }
#elif defined(TENON_AVX2) && defined(__F16C__)
    for (; i + 8 <= count; i += 8) simd_store(to + i, _mm256_cvtph_ps(read_as<__m128i>(from + i)));
#elif defined(TENON_NEON)
    for (; i + 4 <= count; i += 4) simd_store(to + i, vcvt_f32_f16(read_as<float16x4_t>(from + i)));
#endif
  }
  vector_loop(i, count, [&](index_t at) TENON_INLINE_LAMBDA { to[at] = convert<To>(from[at]); });
}

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
