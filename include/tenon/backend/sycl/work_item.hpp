// A work-item under SYCL: as a lane of any sycl::sub_group, and in a kernel that Tenon launched.
#pragma once

#include <cstddef>
#include <cstdint>
#include <sycl/atomic_fence.hpp>
#include <sycl/atomic_ref.hpp>
#include <sycl/ext/oneapi/experimental/builtins.hpp>
#include <sycl/group_algorithm.hpp>
#include <sycl/group_barrier.hpp>
#include <sycl/nd_item.hpp>
#include <sycl/sub_group.hpp>
#include <type_traits>

#include "tenon/backend/sycl/native_target.hpp"
#include "tenon/backend/sycl/numbers.hpp"
#include "tenon/backend/sycl/ptx_lane.hpp"
#include "tenon/backend/sycl/spirv_tiles.hpp"
#include "tenon/backend/target.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

#ifdef TENON_PTX_PASS

using sycl_lane = ptx_lane;
inline constexpr int launched_lanes = 32;

#else

class sycl_lane : public plain_memory {
 public:
#if defined(__SYCL_DEVICE_ONLY__) && defined(__SPIR__)
  using tiles = std::conditional_t<spirv_architecture == architecture::sycl_emulated, column_tiles,
                                   spirv_tiles<spirv_architecture>>;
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

  /// SPIR-V can neither end a kernel nor print a string from a variable.
  TENON_INLINE void fail(const char* /*message*/) const {
    if (lane() == 0)
      ::sycl::ext::oneapi::experimental::printf("tenon: skipped a call with layout::dynamic.\n");
  }

 private:
  ::sycl::sub_group group_;
};

constexpr int launched_lanes = spirv_architecture == architecture::intel_xmx8 ? 8 : 16;

#endif

template <>
struct item_behind<::sycl::sub_group> {
  using type = sycl_lane;
};

#ifdef TENON_SYCL_COMPILER
inline namespace TENON_TARGET {

/// The counter and fence with which work-groups pass results to each other.
struct device_atomics {
  TENON_INLINE static int count_arrival(int* counter) {
    using atomic =
        ::sycl::atomic_ref<int, ::sycl::memory_order::relaxed, ::sycl::memory_scope::device>;
    return atomic(*counter).fetch_add(1);
  }
  TENON_INLINE static void device_fence() {
    ::sycl::atomic_fence(::sycl::memory_order::acq_rel, ::sycl::memory_scope::device);
  }
};

/// A work-item that is a whole work-group. It never uses a sub-group, or Intel's CPU compiler would
/// vectorise across work-items, and not along its loops.
struct sycl_cpu_item : device_atomics {
  using tiles = column_tiles;
  static constexpr int lanes = 1;

  TENON_INLINE static int lane() { return 0; }
  template <class T>
  TENON_INLINE static T shuffle(T value, int /*lane*/) {
    return value;
  }
  TENON_INLINE static void sub_group_barrier() {}
  TENON_INLINE static void fail(const char* /*message*/) {
    ::sycl::ext::oneapi::experimental::printf("tenon: a kernel broke a rule of the manual.\n");
  }
};

class work_item : public sycl_lane, public device_atomics {
 public:
  static constexpr int lanes = launched_lanes;

  // The broadcast tells the compiler that the index is uniform across the sub-group.
  TENON_INLINE work_item(const ::sycl::nd_item<1>& item, std::byte* memory)
      : sycl_lane(item.get_sub_group()),
        item_(item),
        index_(broadcast(static_cast<int>(item.get_sub_group().get_group_linear_id()), 0)),
        memory_(memory) {}

  TENON_INLINE int sub_group_index() const { return index_; }
  TENON_INLINE int sub_group_count() const {
    return static_cast<int>(item_.get_local_range(0) / lanes);
  }
  TENON_INLINE std::byte* local_memory() const { return memory_; }

  TENON_INLINE void work_group_barrier() const { ::sycl::group_barrier(item_.get_group()); }

 private:
  ::sycl::nd_item<1> item_;
  int index_;
  std::byte* memory_;
};

}  // namespace TENON_TARGET
#endif

}  // namespace detail
TENON_END_NAMESPACE
