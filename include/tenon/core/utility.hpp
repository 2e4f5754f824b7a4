// Small helpers that device code cannot take from the standard library.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "tenon/core/macros.hpp"

TENON_BEGIN_NAMESPACE

/// Sizes, strides and positions. Signed, because strides may be negative.
using index_t = std::int64_t;

namespace detail {

template <class T>
TENON_INLINE constexpr T min(T a, T b) {
  return b < a ? b : a;
}

template <class T>
TENON_INLINE constexpr T max(T a, T b) {
  return a < b ? b : a;
}

template <class T, class U>
TENON_INLINE constexpr T ceil_div(T value, U step) {
  return (value + static_cast<T>(step) - 1) / static_cast<T>(step);
}

template <class T, class U>
TENON_INLINE constexpr T round_up(T value, U step) {
  return ceil_div(value, step) * static_cast<T>(step);
}

/// Divides `number` by `base` and returns the remainder.
TENON_INLINE index_t divmod(index_t& number, index_t base) {
  if (base == 1) return 0;
  const index_t digit = number % base;
  number /= base;
  return digit;
}

TENON_INLINE bool is_aligned(const void* pointer, std::size_t bytes) {
  return reinterpret_cast<std::uintptr_t>(pointer) % bytes == 0;
}

/// Reads a T from memory of any type and alignment.
template <class T>
TENON_INLINE T read_as(const void* from) {
  T value;
  __builtin_memcpy(static_cast<void*>(&value), from, sizeof(T));
  return value;
}

template <class T>
TENON_INLINE void write_as(void* to, const T& value) {
  __builtin_memcpy(to, static_cast<const void*>(&value), sizeof(T));
}

#ifdef TENON_SPIRV_PASS
/// Intel's GPU compiler keeps both sides of a 16-byte memcpy in memory.
using chunk_vector = std::uint32_t __attribute__((ext_vector_type(4), may_alias));
template <class T>
inline constexpr bool is_chunk = sizeof(T) == 16 && alignof(T) == 16;
#endif

/// The same for memory that is aligned as T is, which a GPU can then reach in one access.
template <class T>
TENON_INLINE T read_aligned(const void* from) {
#ifdef __CUDA_ARCH__
  // nvcc splits a memcpy into bytes, whatever it is told about the alignment.
  return *static_cast<const T*>(from);
#else
#ifdef TENON_SPIRV_PASS
  if constexpr (is_chunk<T>) {
    const chunk_vector words = *static_cast<const chunk_vector*>(from);
    return read_as<T>(&words);
  }
#endif
  return read_as<T>(__builtin_assume_aligned(from, alignof(T)));
#endif
}

template <class T>
TENON_INLINE void write_aligned(void* to, const T& value) {
#ifdef __CUDA_ARCH__
  *static_cast<T*>(to) = value;
#else
#ifdef TENON_SPIRV_PASS
  if constexpr (is_chunk<T>) {
    *static_cast<chunk_vector*>(to) = read_as<chunk_vector>(&value);
    return;
  }
#endif
  write_as(__builtin_assume_aligned(to, alignof(T)), value);
#endif
}

template <class To, class From>
TENON_INLINE To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  return read_as<To>(&from);
}

template <int Bytes>
using unsigned_of_size = std::conditional_t<
    Bytes == 1, std::uint8_t,
    std::conditional_t<Bytes == 2, std::uint16_t,
                       std::conditional_t<Bytes == 4, std::uint32_t, std::uint64_t>>>;

template <class T, class... Candidates>
inline constexpr bool is_one_of = (std::is_same_v<T, Candidates> || ...);

/// Whether Expression<Args...> is well formed.
template <class Void, template <class...> class Expression, class... Args>
struct detector : std::false_type {};
template <template <class...> class Expression, class... Args>
struct detector<std::void_t<Expression<Args...>>, Expression, Args...> : std::true_type {};
template <template <class...> class Expression, class... Args>
inline constexpr bool is_detected = detector<void, Expression, Args...>::value;

/// std::integral_constant, with a conversion that device code may call.
template <int Value>
struct constant {
  static constexpr int value = Value;
  TENON_INLINE constexpr operator int() const { return Value; }
};

template <class F, int... Values>
TENON_INLINE void static_for(F& f, std::integer_sequence<int, Values...> /*values*/) {
  // An array, since clang caps the length of a fold expression at 256.
  [[maybe_unused]] const int in_order[] = {0, (f(constant<Values>{}), 0)...};
}

/// Calls f(constant<0>) to f(constant<Count - 1>): a loop that no compiler can leave rolled.
template <int Count, class F>
TENON_INLINE void static_for(F f) {
  static_for(f, std::make_integer_sequence<int, Count>{});
}

#ifdef TENON_SPIRV_PASS
inline constexpr bool in_spirv_pass = true;
#else
inline constexpr bool in_spirv_pass = false;
#endif

/// pair[i]. Under SPIR-V, one run-time index would move all of a kernel's arguments to private
/// memory, where nothing is known to be uniform.
template <class T>
TENON_INLINE std::conditional_t<in_spirv_pass, T, const T&> one_of_two(const T (&pair)[2], int i) {
  if constexpr (in_spirv_pass) {
    const T first = pair[0], second = pair[1];
    return i == 0 ? first : second;
  } else {
    return pair[i];
  }
}

/// Intel's GPU compiler tests the address space at each access through a pointer that was a member
/// of a kernel.
template <class T>
TENON_INLINE T* as_global(T* pointer) {
#ifdef TENON_SPIRV_PASS
  return reinterpret_cast<__attribute__((opencl_global)) T*>(
      reinterpret_cast<std::uintptr_t>(pointer));
#else
  return pointer;
#endif
}

template <class T>
struct type_tag {
  using type = T;
};

}  // namespace detail
TENON_END_NAMESPACE
