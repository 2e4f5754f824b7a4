// The CPU's vector registers.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tenon/backend/target.hpp"
#include "tenon/core/numbers.hpp"

#if defined(TENON_AVX2) || defined(TENON_AVX512)
#include <immintrin.h>
#elif defined(TENON_NEON)
#include <arm_neon.h>
#endif

namespace tenon::detail {
inline namespace TENON_TARGET {

// The register tile is as many sums as leave room for a row of B and an element of A.
#if defined(TENON_AVX512)
inline constexpr int simd_bytes = 64;
inline constexpr int register_tile_rows = 6;
inline constexpr int register_tile_vectors = 4;
#elif defined(TENON_AVX2)
inline constexpr int simd_bytes = 32;
inline constexpr int register_tile_rows = 6;
inline constexpr int register_tile_vectors = 2;
#elif defined(TENON_NEON)
inline constexpr int simd_bytes = 16;
inline constexpr int register_tile_rows = 8;
inline constexpr int register_tile_vectors = 3;
#else
inline constexpr int simd_bytes = 16;
inline constexpr int register_tile_rows = 4;
inline constexpr int register_tile_vectors = 2;
#endif

template <class T>
inline constexpr int simd_width = simd_bytes / int{sizeof(T)};

using float_vector = float __attribute__((vector_size(simd_bytes)));
using double_vector = double __attribute__((vector_size(simd_bytes)));
/// Unsigned, so that sums wrap. It also carries the packed bytes and halves of dot products.
using word_vector = std::uint32_t __attribute__((vector_size(simd_bytes)));
using int_vector = std::int32_t __attribute__((vector_size(simd_bytes)));

template <class T>
struct simd_traits {
  using type = word_vector;
  using element = std::uint32_t;
};
template <>
struct simd_traits<float> {
  using type = float_vector;
  using element = float;
};
template <>
struct simd_traits<double> {
  using type = double_vector;
  using element = double;
};

/// The register that holds elements of T.
template <class T>
using simd = typename simd_traits<T>::type;

template <class T>
TENON_HOST_INLINE simd<T> simd_load(const T* from) {
  simd<T> value;
  __builtin_memcpy(&value, static_cast<const void*>(from), simd_bytes);
  return value;
}

template <class T>
TENON_HOST_INLINE void simd_store(T* to, simd<T> value) {
  __builtin_memcpy(static_cast<void*>(to), &value, simd_bytes);
}

/// One float or double, or 32 bits of narrower elements, in every place.
template <class T>
TENON_HOST_INLINE simd<T> simd_broadcast(const T* from) {
  // Subtracting zero changes no value, not even -0, so compilers drop it.
  return read_as<typename simd_traits<T>::element>(from) - simd<T>{};
}

TENON_HOST_INLINE float_vector simd_fma(float_vector a, float_vector b, float_vector c) {
#if defined(TENON_AVX512)
  return _mm512_fmadd_ps(a, b, c);
#elif defined(TENON_AVX2)
  return _mm256_fmadd_ps(a, b, c);
#elif defined(TENON_NEON)
  return vfmaq_f32(c, a, b);
#else
  return a * b + c;
#endif
}

TENON_HOST_INLINE double_vector simd_fma(double_vector a, double_vector b, double_vector c) {
#if defined(TENON_AVX512)
  return _mm512_fmadd_pd(a, b, c);
#elif defined(TENON_AVX2)
  return _mm256_fmadd_pd(a, b, c);
#elif defined(TENON_NEON)
  return vfmaq_f64(c, a, b);
#else
  return a * b + c;
#endif
}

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
  for (; first + block <= end; first += block) {
    TENON_INDEPENDENT_ITERATIONS
    for (int i = 0; i < block; ++i) f(index_t{first} + i);
  }
  scalar_loop(first, end, f);
}

/// How many lines of Words are turned at once.
template <class Word>
inline constexpr int lines_turned = min(simd_bytes, 32) / int{sizeof(Word)};

/// to[i * to_stride + line] = from[line][i], for lines_turned<Word> lines.
template <class Word, class T>
TENON_HOST_INLINE void transpose_lines(T* to, index_t to_stride, const T* const* sources,
                                       int count) {
  constexpr int lines = lines_turned<Word>;
  constexpr int length = int{sizeof(Word)} / int{sizeof(T)};
  // A copy, which no store can change.
  const T* from[lines];
  static_for<lines>([&](auto line) TENON_INLINE_LAMBDA { from[line] = sources[line]; });
  int i = 0;
#if defined(TENON_AVX2) || defined(TENON_AVX512)
  // Each half of a register turns a square of its own.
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
}  // namespace tenon::detail
