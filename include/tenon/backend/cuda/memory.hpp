// NVIDIA's special memory operations, for nvcc and for SYCL compilers.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tenon/backend/cuda/instructions.hpp"
#include "tenon/backend/generic/plain_memory.hpp"

#ifdef TENON_PTX_PASS
TENON_BEGIN_NAMESPACE
namespace detail {

struct ptx_memory : plain_memory {
#if TENON_PTX_PASS >= 800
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

  TENON_INLINE static void pin(float& value) { asm volatile("" : "+f"(value)); }
  TENON_INLINE static void pin(double& value) { asm volatile("" : "+d"(value)); }
  TENON_INLINE static void pin(std::uint32_t& value) { asm volatile("" : "+r"(value)); }
  TENON_INLINE static void pin(std::int32_t& value) { asm volatile("" : "+r"(value)); }

  // An explicit st.global: for a pointer loaded from memory, the compiler would emit a generic
  // store.
  TENON_INLINE static void global_store(void* to, const aligned_bytes<16>& chunk) {
    asm volatile("st.global.v4.b32 [%0], {%1, %2, %3, %4};"
                 :
                 : "l"(to), "r"(chunk.units[0]), "r"(chunk.units[1]), "r"(chunk.units[2]),
                   "r"(chunk.units[3])
                 : "memory");
  }

  template <int Bytes>
  TENON_INLINE static aligned_bytes<Bytes> read_only_load(const void* from) {
    using unit = typename aligned_bytes<Bytes>::unit;
#ifdef TENON_CUDA_PASS
    using loaded =
        std::conditional_t<Bytes == 16, uint4, std::conditional_t<Bytes == 8, uint2, unit>>;
    return bit_cast<aligned_bytes<Bytes>>(__ldg(static_cast<const loaded*>(from)));
#else
    using loaded = unit __attribute__((ext_vector_type(Bytes / sizeof(unit))));
    if constexpr (Bytes == 16) {
      return bit_cast<aligned_bytes<Bytes>>(__nvvm_ldg_ui4(static_cast<const loaded*>(from)));
    } else if constexpr (Bytes == 8) {
      return bit_cast<aligned_bytes<Bytes>>(__nvvm_ldg_ui2(static_cast<const loaded*>(from)));
    } else if constexpr (Bytes == 4) {
      return {{__nvvm_ldg_ui(static_cast<const unit*>(from))}};
    } else if constexpr (Bytes == 2) {
      return {{__nvvm_ldg_us(static_cast<const unit*>(from))}};
    } else {
      return {{__nvvm_ldg_uc(static_cast<const unit*>(from))}};
    }
#endif
  }
};

}  // namespace detail
TENON_END_NAMESPACE
#endif
