// A work-item on HIP: one thread of a wavefront.
#pragma once

#include <cstddef>

#include "tenon/backend/hip/wave_lane.hpp"

#ifdef TENON_HIP_PASS
TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

extern __attribute__((shared, aligned(64))) std::byte dynamic_shared_memory[];

struct work_item : wave_lane {
#if !defined(__GFX9__)
  static_assert(lanes == 0, "tenon: HIP kernels need wavefronts of 64, as on gfx90a and gfx942.");
#endif

  TENON_INLINE static int sub_group_index() {
    return __builtin_amdgcn_readfirstlane(
        static_cast<int>(__builtin_amdgcn_workitem_id_x() / lanes));
  }
  TENON_INLINE static int sub_group_count() { return __builtin_amdgcn_workgroup_size_x() / lanes; }
  TENON_INLINE static std::byte* local_memory() { return dynamic_shared_memory; }

  TENON_INLINE static void sub_group_barrier() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
    __builtin_amdgcn_wave_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
  }

  TENON_INLINE static void work_group_barrier() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
  }

  TENON_INLINE static int count_arrival(int* counter) {
    return __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED);
  }
  TENON_INLINE static void device_fence() { __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "agent"); }
};

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
#endif
