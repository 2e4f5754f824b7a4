// Relaxed atomics on global or local memory. Each is atomic across the device, orders no other
// access, and returns the value that it found.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tenon/backend/target.hpp"
#include "tenon/core/utility.hpp"

#ifdef TENON_SYCL_COMPILER
#include <sycl/atomic_ref.hpp>
#endif

TENON_BEGIN_NAMESPACE
namespace detail {

/// Checks T. As a parameter's type it is not deduced, so that an operand converts to T.
template <class T>
struct atomic_type {
  static_assert(std::is_arithmetic_v<T> && (sizeof(T) == 4 || sizeof(T) == 8) &&
                    !std::is_const_v<T>,
                "tenon: an atomic operation needs a pointer to a writable float, double, or "
                "integer of 32 or 64 bits.");
  using value = T;
  /// The types of CUDA's overloads: one for T's bits, and one that compares as T does.
  using word = std::conditional_t<sizeof(T) == 8, unsigned long long, unsigned_of_size<sizeof(T)>>;
  using ordered = std::conditional_t<std::is_signed_v<T>, std::make_signed_t<word>, word>;
};

template <class T>
using atomic_value = typename atomic_type<T>::value;
template <class T>
using atomic_word = typename atomic_type<T>::word;

#ifdef __SYCL_DEVICE_ONLY__
template <class T>
using relaxed_ref =
    ::sycl::atomic_ref<T, ::sycl::memory_order::relaxed, ::sycl::memory_scope::device>;
#endif

}  // namespace detail

template <class T>
TENON_INLINE T atomic_load(const T* at) {
  using word = detail::atomic_word<T>;
  const auto* const bits = reinterpret_cast<const word*>(at);
#if defined(TENON_CUDA_PASS)
  const word found = *static_cast<const volatile word*>(bits);
#elif defined(TENON_HIP_PASS)
  const word found = __hip_atomic_load(bits, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
#elif defined(__SYCL_DEVICE_ONLY__)
  const word found = detail::relaxed_ref<word>(*const_cast<word*>(bits)).load();
#else
  const word found = __atomic_load_n(bits, __ATOMIC_RELAXED);
#endif
  return detail::bit_cast<T>(found);
}

/// Writes `desired` if it finds the bits of `expected`. It never fails spuriously.
template <class T>
TENON_INLINE T atomic_compare_exchange(T* at, detail::atomic_value<T> expected,
                                       detail::atomic_value<T> desired) {
  using word = detail::atomic_word<T>;
  auto* const bits = reinterpret_cast<word*>(at);
  auto found = detail::bit_cast<word>(expected);
  const auto next = detail::bit_cast<word>(desired);
#if defined(TENON_CUDA_PASS)
  found = atomicCAS(bits, found, next);
#elif defined(TENON_HIP_PASS)
  __hip_atomic_compare_exchange_strong(bits, &found, next, __ATOMIC_RELAXED, __ATOMIC_RELAXED,
                                       __HIP_MEMORY_SCOPE_AGENT);
#elif defined(__SYCL_DEVICE_ONLY__)
  detail::relaxed_ref<word>(*bits).compare_exchange_strong(found, next);
#else
  __atomic_compare_exchange_n(bits, &found, next, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
#endif
  return detail::bit_cast<T>(found);
}

namespace detail {

/// Replaces *at by f(*at), for what has no instruction. It compares bits, or a NaN would keep it
/// looping, and it does not write a value that is already there.
template <class T, class F>
TENON_INLINE T atomic_update(T* at, F f) {
  const auto same = [](T a, T b) TENON_INLINE_LAMBDA {
    return detail::bit_cast<atomic_word<T>>(a) == detail::bit_cast<atomic_word<T>>(b);
  };
  T seen = ::tenon::atomic_load(at);
  while (true) {
    const T next = f(seen);
    if (same(next, seen)) return seen;
    const T found = ::tenon::atomic_compare_exchange(at, seen, next);
    if (same(found, seen)) return seen;
    seen = found;
  }
}

template <bool Larger, class T>
TENON_INLINE T atomic_extreme(T* at, T value) {
  if constexpr (std::is_integral_v<T>) {
#if defined(TENON_CUDA_PASS)
    using ordered = typename atomic_type<T>::ordered;
    auto* const own = reinterpret_cast<ordered*>(at);
    return static_cast<T>(Larger ? atomicMax(own, static_cast<ordered>(value))
                                 : atomicMin(own, static_cast<ordered>(value)));
#elif defined(TENON_HIP_PASS)
    return Larger ? __hip_atomic_fetch_max(at, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT)
                  : __hip_atomic_fetch_min(at, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
#elif defined(__SYCL_DEVICE_ONLY__)
    return Larger ? relaxed_ref<T>(*at).fetch_max(value) : relaxed_ref<T>(*at).fetch_min(value);
#endif
  }
  return atomic_update(at, [value](T seen) TENON_INLINE_LAMBDA {
    return Larger ? detail::max(seen, value) : detail::min(seen, value);
  });
}

}  // namespace detail

/// Integers wrap. A GPU may flush a subnormal float to 0.
template <class T>
TENON_INLINE T atomic_add(T* at, detail::atomic_value<T> value) {
#if defined(TENON_CUDA_PASS)
  using own = std::conditional_t<std::is_integral_v<T>, detail::atomic_word<T>, T>;
  return static_cast<T>(atomicAdd(reinterpret_cast<own*>(at), static_cast<own>(value)));
#elif defined(TENON_HIP_PASS)
  return __hip_atomic_fetch_add(at, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
#elif defined(__SYCL_DEVICE_ONLY__)
  return detail::relaxed_ref<T>(*at).fetch_add(value);
#else
  if constexpr (std::is_integral_v<T>) {
    return __atomic_fetch_add(at, value, __ATOMIC_RELAXED);
  } else {
    return detail::atomic_update(at, [value](T seen) { return seen + value; });
  }
#endif
}

/// These two write `value` only if it compares greater, or less. So a NaN neither enters nor
/// leaves.
template <class T>
TENON_INLINE T atomic_max(T* at, detail::atomic_value<T> value) {
  return detail::atomic_extreme<true>(at, value);
}

template <class T>
TENON_INLINE T atomic_min(T* at, detail::atomic_value<T> value) {
  return detail::atomic_extreme<false>(at, value);
}

template <class T>
TENON_INLINE T atomic_or(T* at, detail::atomic_value<T> bits) {
  static_assert(std::is_integral_v<T>, "tenon::atomic_or takes an integer of 32 or 64 bits.");
  if constexpr (std::is_integral_v<T>) {
#if defined(TENON_CUDA_PASS)
    using word = detail::atomic_word<T>;
    return static_cast<T>(atomicOr(reinterpret_cast<word*>(at), static_cast<word>(bits)));
#elif defined(TENON_HIP_PASS)
    return __hip_atomic_fetch_or(at, bits, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
#elif defined(__SYCL_DEVICE_ONLY__)
    return detail::relaxed_ref<T>(*at).fetch_or(bits);
#else
    return __atomic_fetch_or(at, bits, __ATOMIC_RELAXED);
#endif
  } else {
    return bits;
  }
}

TENON_END_NAMESPACE
