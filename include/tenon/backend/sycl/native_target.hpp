// Which of Intel's matrix hardware this compilation has code for.
#pragma once

#include <cstdint>
#include <sycl/ext/oneapi/experimental/device_architecture.hpp>

#include "tenon/backend/device.hpp"

// A pass that compiles ahead of time for a CPU would fail on a GPU's instructions.
#if defined(TENON_SPIRV_PASS) && !__SYCL_TARGET_INTEL_X86_64__
#define TENON_XMX_PASS 1
#endif

TENON_BEGIN_NAMESPACE
namespace detail {

/// The matrix hardware of one of SYCL's architectures. Each vendor's architectures are numbered by
/// age, so a range also covers those that an older compiler has no name for.
constexpr architecture hardware_of(::sycl::ext::oneapi::experimental::architecture arch) {
  using named = decltype(arch);
  const auto from = [arch](named first, named last) { return first <= arch && arch <= last; };
  const auto from_here_on = [arch](named first) {
    return first <= arch &&
           static_cast<std::uint64_t>(arch) >> 56 == static_cast<std::uint64_t>(first) >> 56;
  };
  if (from_here_on(named::intel_cpu_spr)) return architecture::amx;
  if (from(named::intel_gpu_acm_g10, named::intel_gpu_acm_g12) || arch == named::intel_gpu_arl_h)
    return architecture::intel_xmx8;
  if (arch == named::intel_gpu_pvc || from_here_on(named::intel_gpu_bmg_g21))
    return architecture::intel_xmx16;
  if (from_here_on(named::nvidia_gpu_sm_90)) return architecture::nvidia_gpu_sm_90;
  if (arch == named::nvidia_gpu_sm_89) return architecture::nvidia_gpu_sm_89;
  if (from_here_on(named::nvidia_gpu_sm_80)) return architecture::nvidia_gpu_sm_80;
  if (arch == named::amd_gpu_gfx90a) return architecture::amd_gpu_gfx90a;
  if (from(named::amd_gpu_gfx940, named::amd_gpu_gfx942)) return architecture::amd_gpu_gfx942;
  return architecture::sycl_emulated;
}

namespace native_target {

// The values of TENON_SYCL_NATIVE_MATRIX. Without one, the compiler defines it as 1.
enum choice : int { none = 0, xmx16 = 1, xmx8 = 2, amx = 4 };

/// Of a device's own ahead-of-time target. The host's pass sees one of them all.
constexpr bool names(architecture hardware) {
  const auto named = ::sycl::detail::get_current_architecture_aot();
  return named && hardware_of(*named) == hardware;
}

constexpr bool names_xmx() {
  return names(architecture::intel_xmx16) || names(architecture::intel_xmx8);
}

// SYCL's headers define the other targets' macros as 0. Not inline: files may differ in their
// flags.
/// The hardware of the kernels that a program launches itself.
constexpr int chosen =
#if defined(TENON_SYCL_NATIVE_MATRIX)
    TENON_SYCL_NATIVE_MATRIX |
#else
    (names(architecture::intel_xmx16) ? xmx16 : none) |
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
              "tenon: TENON_SYCL_NATIVE_MATRIX is xmx16 (the default), xmx8, amx or none.");

/// The hardware that Tenon's own launches can choose from when they run.
#if defined(TENON_SYCL_NATIVE_MATRIX)
constexpr int offered = chosen;
#else
constexpr int offered = chosen | xmx16 | xmx8;
#endif

}  // namespace native_target

/// The architecture that this pass's SPIR-V is for.
constexpr architecture spirv_architecture =
    (native_target::chosen & native_target::xmx16) != 0  ? architecture::intel_xmx16
    : (native_target::chosen & native_target::xmx8) != 0 ? architecture::intel_xmx8
    : (native_target::chosen & native_target::amx) != 0  ? architecture::amx
                                                         : architecture::sycl_emulated;

}  // namespace detail
TENON_END_NAMESPACE
