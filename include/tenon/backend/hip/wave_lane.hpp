// A lane of an AMD wavefront of 64, under HIP or SYCL.
#pragma once

#include <cstdint>

#include "tenon/backend/generic/plain_memory.hpp"
#include "tenon/backend/hip/instructions.hpp"
#include "tenon/backend/hip/tiles.hpp"

#ifdef TENON_AMD_PASS
TENON_BEGIN_NAMESPACE
namespace detail {

/// Built on the compiler's own built-ins, so that it needs none of ROCm's device libraries.
struct wave_lane : plain_memory {
  using tiles = wave_tiles<mfma_instructions>;
  static constexpr int lanes = 64;

  TENON_INLINE static int lane() {
    const unsigned below = __builtin_amdgcn_mbcnt_hi(~0U, __builtin_amdgcn_mbcnt_lo(~0U, 0));
    return static_cast<int>(below % lanes);
  }

  template <class T>
  TENON_INLINE static T shuffle(T value, int lane) {
    return by_words(value, [lane](std::uint32_t word) {
      return static_cast<std::uint32_t>(
          __builtin_amdgcn_ds_bpermute(4 * lane, static_cast<int>(word)));
    });
  }

  TENON_INLINE static void fail(const char* /*message*/) { __builtin_trap(); }
};

}  // namespace detail
TENON_END_NAMESPACE
#endif
