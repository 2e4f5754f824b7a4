// A SYCL device in Tenon's terms.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <sycl/device.hpp>
#include <sycl/exception.hpp>
#include <vector>

#include "tenon/backend/device.hpp"
#include "tenon/backend/sycl/native_target.hpp"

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

inline architecture hardware_of(const ::sycl::device& device) {
  namespace experimental = ::sycl::ext::oneapi::experimental;
  try {
    return hardware_of(device.get_info<experimental::info::device::architecture>());
  } catch (const ::sycl::exception&) {
    return architecture::sycl_emulated;  // DPC++ has no name for this device.
  }
}

/// The instructions that kernels built with these native targets use on a device.
inline architecture architecture_in_use(const ::sycl::device& device, int targets) {
  const architecture hardware = hardware_of(device);
  if (device.get_backend() == ::sycl::backend::ext_oneapi_cuda) return hardware;
  if (hardware == architecture::intel_xmx8 && (targets & native_target::xmx8) != 0) return hardware;
  if (hardware == architecture::amx && (targets & native_target::amx) != 0) return hardware;
  if (hardware == architecture::intel_xmx16 && (targets & native_target::xmx16) != 0)
    return hardware;
  return architecture::sycl_emulated;
}

inline device_info describe_sycl_device(const ::sycl::device& device, int targets) {
  namespace about = ::sycl::info::device;
  device_info info;
  static const std::vector<::sycl::device> all = ::sycl::device::get_devices();
  info.ordinal = static_cast<int>(std::find(all.begin(), all.end(), device) - all.begin());
  info.id = "sycl:" + std::to_string(info.ordinal);
  info.name = device.get_info<about::name>();
  info.kind = device_kind::sycl;
  info.arch = architecture_in_use(device, targets);
  info.instruction_set = name_of(info.arch);
  info.compute_units = static_cast<int>(device.get_info<about::max_compute_units>());
  info.sub_group_size = device.get_backend() == ::sycl::backend::ext_oneapi_cuda ? 32
                        : info.arch == architecture::intel_xmx8                  ? 8
                                                                                 : 16;
  info.memory_bytes = device.get_info<about::global_mem_size>();
  info.local_memory_bytes = device.get_info<about::local_mem_size>();
  info.l2_cache_bytes = device.get_info<about::global_mem_cache_size>();
  info.has_double = device.has(::sycl::aspect::fp64);
  return info;
}

}  // namespace detail
TENON_END_NAMESPACE
