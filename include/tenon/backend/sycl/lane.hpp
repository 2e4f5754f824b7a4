// A lane of any sycl::sub_group.
#pragma once

#include <cassert>
#include <cstddef>
#include <cstdint>
#include <sycl/group_algorithm.hpp>
#include <sycl/group_barrier.hpp>
#include <sycl/sub_group.hpp>
#include <type_traits>

#include "tenon/backend/hip/wave_lane.hpp"
#include "tenon/backend/sycl/native_target.hpp"
#include "tenon/backend/sycl/numbers.hpp"
#include "tenon/backend/sycl/ptx_lane.hpp"
#include "tenon/backend/sycl/spirv_instructions.hpp"
#include "tenon/backend/sycl/spirv_tiles.hpp"
#include "tenon/backend/target.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// Ends the kernel. SPIR-V has no trap, so there it is a failed assertion, also under NDEBUG.
TENON_INLINE void fail_on_sycl([[maybe_unused]] const char* message) {
#ifdef TENON_SPIRV_PASS
  __assert_fail(message, "tenon", 0, "a kernel");
#else
  __builtin_trap();
#endif
}

#ifdef TENON_PTX_PASS

using sycl_lane = ptx_lane;

#elif defined(TENON_AMD_PASS) && defined(__GFX9__)

class sycl_lane : public wave_lane {
 public:
  TENON_INLINE explicit sycl_lane(::sycl::sub_group group) : group_(group) {}

  template <class T>
  TENON_INLINE static T broadcast(T value, int lane) {
    return by_words(value, [lane](std::uint32_t word) {
      return static_cast<std::uint32_t>(__builtin_amdgcn_readlane(static_cast<int>(word), lane));
    });
  }

  TENON_INLINE void sub_group_barrier() const { ::sycl::group_barrier(group_); }

 private:
  ::sycl::sub_group group_;
};

#else

class sycl_lane : public plain_memory {
 public:
#ifdef TENON_SPIRV_PASS
  using tiles = std::conditional_t<spirv_architecture == architecture::sycl_emulated, column_tiles,
                                   spirv_tiles<spirv_instructions<spirv_architecture>>>;
#else
  using tiles = column_tiles;
#endif
  static constexpr int lanes = 0;
  static constexpr bool moves_chunks = false;

  TENON_INLINE explicit sycl_lane(::sycl::sub_group group) : group_(group) {}

  TENON_INLINE int lane() const { return static_cast<int>(group_.get_local_linear_id()); }
  TENON_INLINE int size() const { return static_cast<int>(group_.get_local_linear_range()); }
  TENON_INLINE int largest_size() const {
    return static_cast<int>(group_.get_max_local_range()[0]);
  }

  template <class T>
  TENON_INLINE T shuffle(T value, int lane) const {
    return by_words(value, [&](std::uint32_t word) {
      return ::sycl::select_from_group(group_, word, static_cast<std::size_t>(lane));
    });
  }

  /// A shuffle in which all lanes name the same one.
  template <class T>
  TENON_INLINE T broadcast(T value, int lane) const {
    if constexpr (std::is_arithmetic_v<T>) {
      return ::sycl::group_broadcast(group_, value, static_cast<std::uint32_t>(lane));
    } else {
      return by_words(value, [&](std::uint32_t word) { return broadcast(word, lane); });
    }
  }

  /// Tells the compiler that a value is uniform. Native builds skip this: their matrix instructions
  /// assume it, and the broadcast would lose a pointer's address space.
  template <class T>
  TENON_INLINE void make_uniform([[maybe_unused]] T& value) const {
    if constexpr (spirv_architecture == architecture::sycl_emulated && !std::is_empty_v<T>) {
      std::uint64_t words[sizeof(T) / 8];
      write_as(words, value);
      static_for<sizeof(T) / 8>([&](auto i)
                                    TENON_INLINE_LAMBDA { words[i] = broadcast(words[i], 0); });
      value = read_as<T>(words);
    }
  }

  TENON_INLINE void sub_group_barrier() const { ::sycl::group_barrier(group_); }

  TENON_INLINE static void fail(const char* message) { fail_on_sycl(message); }

 private:
  ::sycl::sub_group group_;
};

#endif

template <>
struct item_behind<::sycl::sub_group> {
  using type = sycl_lane;
};

}  // namespace detail
TENON_END_NAMESPACE
