// The CPU's vector registers.
#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

#include "tenon/backend/target.hpp"
#include "tenon/core/numbers.hpp"

#if defined(TENON_AVX2) || defined(TENON_AVX512)
#include <immintrin.h>
#elif defined(TENON_NEON)
#include <arm_neon.h>
#endif

TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

// The micro-kernel's accumulators take all registers but those for a row of B and an element of A.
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

#if defined(TENON_AVX512)
inline constexpr bool has_masks = true;
#else
inline constexpr bool has_masks = false;
#endif

/// Ones in the first `bytes` of a vector, a multiple of 4.
TENON_HOST_INLINE word_vector simd_first_bytes(int bytes) {
  int_vector places;
  for (int i = 0; i < simd_bytes / 4; ++i) places[i] = 4 * i;
  return word_vector(places < bytes);
}

/// Loads and stores only the first `bytes` of a vector, a multiple of 4. It is fast if has_masks.
class simd_part {
 public:
  TENON_HOST_INLINE explicit simd_part(int bytes)
      : size_(has_masks ? (1 << bytes / 4) - 1 : bytes) {}

  /// The other elements come from `value`.
  template <class T>
  TENON_HOST_INLINE simd<T> load(const T* from, simd<T> value = simd<T>{}) const {
#if defined(TENON_AVX512)
    return simd<T>(_mm512_mask_loadu_epi32(__m512i(value), static_cast<__mmask16>(size_), from));
#else
    __builtin_memcpy(&value, static_cast<const void*>(from), size_);
    return value;
#endif
  }

  /// Like load, but fast without masks too. A whole vector must be readable at `from`.
  template <class T>
  TENON_HOST_INLINE simd<T> load_padded(const T* from) const {
    if constexpr (has_masks) {
      return load(from);
    } else {
      return simd<T>(word_vector(simd_load(from)) & simd_first_bytes(size_));
    }
  }

  template <class T>
  TENON_HOST_INLINE void store(T* to, simd<T> value) const {
#if defined(TENON_AVX512)
    _mm512_mask_storeu_epi32(to, static_cast<__mmask16>(size_), __m512i(value));
#else
    __builtin_memcpy(static_cast<void*>(to), &value, size_);
#endif
  }

 private:
  int size_;  ///< As a mask of words, or else in bytes.
};

/// Broadcasts one float or double, or 32 bits of narrower elements.
template <class T>
TENON_HOST_INLINE simd<T> simd_broadcast(const T* from) {
  // Subtracting zero changes no value, not even -0, so compilers drop it.
  return read_as<typename simd_traits<T>::element>(from) - simd<T>{};
}

/// Combines the first 2·Half elements of a vector as a tree. `All` numbers all of its elements.
template <int Half, class Vector, class Operation, int... All>
TENON_HOST_INLINE auto simd_reduce(Vector v, Operation& operation,
                                   [[maybe_unused]] std::integer_sequence<int, All...> all) {
  if constexpr (Half == 0) {
    return v[0];
  } else {
    return simd_reduce<Half / 2>(operation(v, Vector{v[All ^ Half]...}), operation, all);
  }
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

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
