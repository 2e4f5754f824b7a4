// A work-item on CUDA: one thread of a warp.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>

#include "tenon/backend/cuda/instructions.hpp"
#include "tenon/backend/cuda/tiles.hpp"
#include "tenon/backend/generic/plain_memory.hpp"

#ifdef TENON_CUDA_PASS
namespace tenon::detail {
inline namespace TENON_TARGET {

// Hopper's swizzled stages need this alignment.
extern __shared__ __align__(1024) std::byte dynamic_shared_memory[];

class work_item : public plain_memory {
 public:
  using tiles = warp_tiles<ptx_instructions>;
  static constexpr int lanes = 32;

  // Through a shuffle, so that ptxas knows that the whole warp has one index.
  TENON_INLINE work_item() : index_(shuffle(static_cast<int>(threadIdx.x / lanes), 0)) {}

  TENON_INLINE static int lane() { return static_cast<int>(threadIdx.x % lanes); }
  TENON_INLINE int sub_group_index() const { return index_; }
  TENON_INLINE static int sub_group_count() { return static_cast<int>(blockDim.x / lanes); }
  TENON_INLINE static std::byte* local_memory() { return dynamic_shared_memory; }

  template <class T>
  TENON_INLINE static T shuffle(T value, int lane) {
    return by_words(value, [lane](std::uint32_t word) { return __shfl_sync(~0U, word, lane); });
  }

  TENON_INLINE static void sub_group_barrier() { __syncwarp(); }
  TENON_INLINE static void work_group_barrier() { __syncthreads(); }
  TENON_INLINE static int count_arrival(int* counter) { return atomicAdd(counter, 1); }
  TENON_INLINE static void device_fence() { __threadfence(); }

  TENON_INLINE static void fail(const char* message) {
    if (lane() == 0) printf("%s\n", message);
    __trap();
  }

#if TENON_CUDA_PASS >= 800
  template <int Bytes>
  TENON_INLINE static void copy_async(void* to, const void* from, int valid) {
    if constexpr (Bytes == 16) {
      // Only this size can bypass L1.
      asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                   :
                   : "r"(shared_address(to)), "l"(from), "r"(valid));
    } else {
      asm volatile("cp.async.ca.shared.global [%0], [%1], %3, %2;"
                   :
                   : "r"(shared_address(to)), "l"(from), "r"(valid), "n"(Bytes));
    }
  }

  TENON_INLINE static void commit_copies() { asm volatile("cp.async.commit_group;"); }

  template <int Pending>
  TENON_INLINE static void wait_for_copies() {
    asm volatile("cp.async.wait_group %0;" : : "n"(Pending) : "memory");
  }
#endif

#if TENON_CUDA_PASS >= 900
  TENON_INLINE static void let_next_kernel_start() {
    asm volatile("griddepcontrol.launch_dependents;");
  }
#endif

  TENON_INLINE static void pin(float& value) { asm volatile("" : "+f"(value)); }
  TENON_INLINE static void pin(double& value) { asm volatile("" : "+d"(value)); }
  TENON_INLINE static void pin(std::int32_t& value) { asm volatile("" : "+r"(value)); }

  // Said outright: of a pointer from a table, the compiler cannot tell that it is not local.
  TENON_INLINE static void global_store(void* to, const aligned_bytes<16>& chunk) {
    asm volatile("st.global.v4.b32 [%0], {%1, %2, %3, %4};"
                 :
                 : "l"(to), "r"(chunk.units[0]), "r"(chunk.units[1]), "r"(chunk.units[2]),
                   "r"(chunk.units[3])
                 : "memory");
  }

  template <int Bytes>
  TENON_INLINE static aligned_bytes<Bytes> read_only_load(const void* from) {
    using loaded = std::conditional_t<
        Bytes == 16, uint4,
        std::conditional_t<Bytes == 8, uint2, typename aligned_bytes<Bytes>::unit>>;
    return bit_cast<aligned_bytes<Bytes>>(__ldg(static_cast<const loaded*>(from)));
  }

 private:
  int index_;
};

}  // namespace TENON_TARGET
}  // namespace tenon::detail
#endif
