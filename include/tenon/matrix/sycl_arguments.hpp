// SYCL's pointers, cache hints and short arrays, as arguments of the tile calls.
#pragma once

#include <cstddef>
#include <sycl/ext/oneapi/experimental/annotated_ptr/annotated_ptr.hpp>
#include <sycl/ext/oneapi/experimental/prefetch.hpp>
#include <sycl/marray.hpp>
#include <sycl/multi_ptr.hpp>
#include <sycl/vector.hpp>

#include "tenon/backend/sycl/lane.hpp"
#include "tenon/matrix/ldg.hpp"
#include "tenon/matrix/load_store.hpp"
#include "tenon/matrix/prefetch.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

template <class T, ::sycl::access::address_space Space, ::sycl::access::decorated Decorated>
struct pointer_in<::sycl::multi_ptr<T, Space, Decorated>> {
  static_assert(Space != ::sycl::access::address_space::private_space,
                "tenon: a tile's memory is shared by a sub-group, so it cannot be private.");
  TENON_INLINE static T* get(::sycl::multi_ptr<T, Space, Decorated> pointer) {
    return pointer.get();
  }
};

template <class T, class Properties>
struct pointer_in<::sycl::ext::oneapi::experimental::annotated_ptr<T, Properties>> {
  TENON_INLINE static T* get(
      ::sycl::ext::oneapi::experimental::annotated_ptr<T, Properties> pointer) {
    return pointer.get();
  }
};

#ifdef TENON_SPIRV_PASS
template <class Properties>
struct hinted_stride {
  index_t elements;
  TENON_INLINE operator index_t() const { return elements; }

  template <class T>
  TENON_INLINE static T* annotate(T* pointer) {
    return ::sycl::ext::oneapi::experimental::annotated_ptr<T, Properties>(pointer).get();
  }
};

template <class T, class Properties, class Bounds>
struct stride_for<::sycl::ext::oneapi::experimental::annotated_ptr<T, Properties>, Bounds> {
  using type = hinted_stride<Properties>;
};
#endif

template <class List>
struct level_in<::sycl::ext::oneapi::experimental::properties<List>> {
  using hints = ::sycl::ext::oneapi::experimental::properties<List>;
  using key = ::sycl::ext::oneapi::experimental::prefetch_hint_key;

  TENON_INLINE static cache_level get(hints /*given*/) {
    if constexpr (hints::template has_property<key>()) {
      return level_of(hints::template get_property<key>());
    } else {
      return cache_level::L1;
    }
  }

 private:
  /// SYCL numbers its levels from 0.
  template <class Level, class Kind>
  TENON_INLINE static cache_level level_of(
      ::sycl::ext::oneapi::experimental::property_value<key, Level, Kind> /*hint*/) {
    return static_cast<cache_level>(static_cast<int>(Level::value) + 1);
  }
};

template <class T, int N>
inline constexpr std::size_t element_bytes<::sycl::vec<T, N>> = element_bytes<T> * N;
template <class T, std::size_t N>
inline constexpr std::size_t element_bytes<::sycl::marray<T, N>> = element_bytes<T> * N;

}  // namespace detail
TENON_END_NAMESPACE
