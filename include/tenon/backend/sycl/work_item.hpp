// The work-items of the kernels that Tenon launches under SYCL.
#pragma once

#include <cstddef>
#include <sycl/atomic_fence.hpp>
#include <sycl/atomic_ref.hpp>
#include <sycl/nd_item.hpp>

#include "tenon/backend/sycl/lane.hpp"
#include "tenon/backend/xe/instructions.hpp"
#include "tenon/backend/xe/tiles.hpp"

#ifdef TENON_SYCL_COMPILER
TENON_BEGIN_NAMESPACE
namespace detail {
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
  TENON_INLINE static void fail(const char* message) { fail_on_sycl(message); }
};

template <int Lanes>
class launched_item : public sycl_lane, public device_atomics {
 public:
  static constexpr int lanes = Lanes;

  // The broadcast tells the compiler that the index is uniform across the sub-group.
  TENON_INLINE launched_item(const ::sycl::nd_item<1>& item, std::byte* memory)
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

#if defined(TENON_PTX_PASS) || (defined(TENON_AMD_PASS) && !defined(__GFX9__))
constexpr int launched_lanes = 32;
#elif defined(TENON_AMD_PASS)
constexpr int launched_lanes = 64;
#else
constexpr int launched_lanes = spirv_architecture == architecture::intel_xmx8 ? 8 : 16;
#endif

/// A kernel's types cannot depend on the device, so `on_xmx` is a value, which each of the two
/// entries gives as a constant.
class work_item : public launched_item<launched_lanes> {
 public:
  TENON_INLINE work_item(const ::sycl::nd_item<1>& item, std::byte* memory, bool on_xmx = false)
      : launched_item(item, memory), on_xmx_(on_xmx) {}

#ifdef TENON_XMX_PASS
  using tiles = std::conditional_t<spirv_architecture == architecture::amx, launched_item::tiles,
                                   xe_tiles<xe_instructions<lanes>>>;

  /// A function that is not inlined serves both entries, so it must not name the instructions.
  TENON_INLINE bool uses_xmx() const {
    return spirv_architecture != architecture::sycl_emulated ||
           (__builtin_constant_p(on_xmx_) && on_xmx_);
  }

  template <class T>
  TENON_INLINE void make_uniform(T& value) const {
    if (!uses_xmx()) launched_item::make_uniform(value);
  }
#endif

 private:
  [[maybe_unused]] bool on_xmx_;
};

#ifdef TENON_XMX_PASS
/// For kernels that are templates, as the pipelines' are.
template <int Lanes>
struct xmx_item : launched_item<Lanes> {
  using tiles = xe_tiles<xe_instructions<Lanes>>;
  static constexpr bool moves_chunks = true;
  using launched_item<Lanes>::launched_item;

  TENON_INLINE static constexpr bool uses_xmx() { return true; }
  TENON_INLINE static void pin(int& value) { asm volatile("" : "+rw"(value)); }
  template <class T>
  TENON_INLINE static void pin(T& /*value*/) {}
  /// Intel's GPU compiler finds uniform values by itself.
  template <class T>
  TENON_INLINE static void make_uniform(T& /*value*/) {}
};
#endif

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
#endif
