// Whether this compilation uses SPIR-V's matrix instructions, and for which hardware.
#pragma once

#include "tenon/backend/device.hpp"

TENON_BEGIN_NAMESPACE
namespace detail::native_target {

// The values of TENON_SYCL_NATIVE_MATRIX. Without one, the compiler defines it as 1.
enum choice : int { none = 0, xmx16 = 1, xmx8 = 2, amx = 4 };

// A device's pass sees its own ahead-of-time target, and the host's pass sees them all. SYCL's
// headers define the other targets' macros as 0. Not inline: files may differ in their flags.
constexpr int chosen =
#if defined(TENON_SYCL_NATIVE_MATRIX)
    TENON_SYCL_NATIVE_MATRIX |
#else
#if __SYCL_TARGET_INTEL_GPU_PVC__ || __SYCL_TARGET_INTEL_GPU_BMG_G21__ ||   \
    __SYCL_TARGET_INTEL_GPU_BMG_G31__ || __SYCL_TARGET_INTEL_GPU_LNL_M__ || \
    __SYCL_TARGET_INTEL_GPU_PTL_H__ || __SYCL_TARGET_INTEL_GPU_PTL_U__ ||   \
    __SYCL_TARGET_INTEL_GPU_WCL__
    xmx16 |
#endif
#if __SYCL_TARGET_INTEL_GPU_ACM_G10__ || __SYCL_TARGET_INTEL_GPU_ACM_G11__ || \
    __SYCL_TARGET_INTEL_GPU_ACM_G12__ || __SYCL_TARGET_INTEL_GPU_ARL_H__
    xmx8 |
#endif
#if __SYCL_TARGET_INTEL_X86_64__ && (defined(__AMX_BF16__) || defined(__AMXBF16__))
    amx |
#endif
#endif
    none;

static_assert(chosen >= 0 && chosen < 8,
              "tenon: TENON_SYCL_NATIVE_MATRIX is xmx16 (the default), xmx8 or amx.");

}  // namespace detail::native_target
TENON_END_NAMESPACE

TENON_BEGIN_NAMESPACE
namespace detail {

/// The architecture that this pass's SPIR-V is for.
constexpr architecture spirv_architecture =
    (native_target::chosen & native_target::xmx16) != 0  ? architecture::intel_xmx16
    : (native_target::chosen & native_target::xmx8) != 0 ? architecture::intel_xmx8
    : (native_target::chosen & native_target::amx) != 0  ? architecture::amx
                                                         : architecture::sycl_emulated;

}  // namespace detail
TENON_END_NAMESPACE
