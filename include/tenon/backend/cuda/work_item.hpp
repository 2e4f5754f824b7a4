// A work-item on CUDA: one thread of a warp.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>

#include "tenon/backend/cuda/memory.hpp"
#include "tenon/backend/cuda/tiles.hpp"

#ifdef TENON_CUDA_PASS
TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

// Hopper's swizzled stages need this alignment.
extern __shared__ __align__(1024) std::byte dynamic_shared_memory[];

class work_item : public ptx_memory {
 public:
  using tiles = warp_tiles<ptx_instructions>;
  static constexpr int lanes = 32;

  // The shuffle tells ptxas that the index is warp-uniform.
  TENON_INLINE work_item() : index_(shuffle(static_cast<int>(threadIdx.x / lanes), 0)) {}

  TENON_INLINE static int lane() { return static_cast<int>(threadIdx.x % lanes); }
  TENON_INLINE int sub_group_index() const { return index_; }
  TENON_INLINE static int sub_group_count() { return static_cast<int>(blockDim.x / lanes); }
  TENON_INLINE static std::byte* local_memory() { return dynamic_shared_memory; }

  template <class T>
  TENON_INLINE static T shuffle(T value, int lane) {
    return by_words(value, [lane](std::uint32_t word) { return __shfl_sync(~0U, word, lane); });
  }

  TENON_INLINE static bool vote_any(bool own) { return __any_sync(~0U, own) != 0; }

  TENON_INLINE static void sub_group_barrier() { __syncwarp(); }
  TENON_INLINE static void work_group_barrier() { __syncthreads(); }

  // Acquire and release are cumulative over __syncwarp, so these two order the whole warp's
  // accesses, and device_fence has nothing to do.
  TENON_INLINE static int count_arrival(int* counter) {
    int earlier;
    asm volatile("atom.acq_rel.gpu.add.s32 %0, [%1], 1;" : "=r"(earlier) : "l"(counter) : "memory");
    return earlier;
  }
  TENON_INLINE static int arrivals_so_far(const int* counter) {
    int count;
    asm volatile("ld.acquire.gpu.s32 %0, [%1];" : "=r"(count) : "l"(counter) : "memory");
    return count;
  }
  TENON_INLINE static void device_fence() {}

  TENON_INLINE static void fail(const char* message) {
    if (lane() == 0) printf("%s\n", message);
    __trap();
  }

#if TENON_CUDA_PASS >= 900
  TENON_INLINE static void let_next_kernel_start() {
    asm volatile("griddepcontrol.launch_dependents;");
  }
#endif

 private:
  int index_;
};

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
#endif
