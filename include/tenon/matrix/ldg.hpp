// Loads through the read-only cache.
#pragma once

#include <cstddef>
#include <type_traits>

#include "tenon/backend/groups.hpp"
#include "tenon/core/vec.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

template <class T>
inline constexpr bool is_scalar_element = std::is_arithmetic_v<T> || is_narrow_float<own_type<T>>;

/// The bytes of T that hold elements, or 0 if ldg does not take T.
template <class T>
inline constexpr std::size_t element_bytes = is_scalar_element<T> ? sizeof(T) : 0;
template <class T, int N>
inline constexpr std::size_t element_bytes<vec<T, N>> = is_scalar_element<T> ? sizeof(T) * N : 0;
template <class T, std::size_t N>
inline constexpr std::size_t element_bytes<marray<T, N>> = is_scalar_element<T> ? sizeof(T) * N : 0;

/// Reads exactly Bytes, in the widest pieces that the alignment allows.
template <class Item, int Bytes, int Alignment>
TENON_INLINE void read_only_copy(unsigned char* to, const unsigned char* from) {
  if constexpr (Alignment > 16 || (Alignment > Bytes && Bytes > 0)) {
    read_only_copy<Item, Bytes, Alignment / 2>(to, from);
  } else if constexpr (Bytes > 0) {
    write_as(to, Item::template read_only_load<Alignment>(from));
    read_only_copy<Item, Bytes - Alignment, Alignment>(to + Alignment, from + Alignment);
  }
}

}  // namespace detail

inline namespace TENON_TARGET {

/// *pointer, for global memory that nothing writes during the kernel.
template <class T>
TENON_INLINE T ldg(const T* pointer) {
  static_assert(detail::element_bytes<T> != 0,
                "tenon::ldg reads a number, or a vec or marray of numbers. Load a struct's members "
                "one by one.");
  unsigned char bytes[sizeof(T)] = {};
  detail::read_only_copy<detail::work_item, detail::element_bytes<T>, alignof(T)>(
      bytes, reinterpret_cast<const unsigned char*>(pointer));
  return detail::read_as<T>(bytes);
}

}  // namespace TENON_TARGET
TENON_END_NAMESPACE
