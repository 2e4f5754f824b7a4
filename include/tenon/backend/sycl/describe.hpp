// A SYCL device in Tenon's terms.
#pragma once

#include <algorithm>
#include <string>
#include <sycl/device.hpp>
#include <sycl/exception.hpp>
#include <vector>

#include "tenon/backend/device.hpp"
#include "tenon/backend/sycl/native_target.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

inline architecture hardware_of(const ::sycl::device& device) {
  namespace experimental = ::sycl::ext::oneapi::experimental;
  try {
    return hardware_of(device.get_info<experimental::info::device::architecture>());
  } catch (const ::sycl::exception&) {
    return architecture::sycl_emulated;  // DPC++ has no name for this device.
  }
}

/// NVIDIA's and AMD's GPUs, whose sub-groups have one size.
inline bool has_waves(const ::sycl::device& device) {
  return device.get_backend() == ::sycl::backend::ext_oneapi_cuda ||
         device.get_backend() == ::sycl::backend::ext_oneapi_hip;
}

/// The instructions that kernels built with these native targets use on a device.
inline architecture architecture_in_use(const ::sycl::device& device, int targets) {
  const architecture hardware = hardware_of(device);
  if (has_waves(device)) return hardware;
  if (!device.has(::sycl::aspect::ext_intel_matrix)) return architecture::sycl_emulated;
  if (hardware == architecture::intel_xmx8 && (targets & native_target::xmx8) != 0) return hardware;
  if (hardware == architecture::amx && (targets & native_target::amx) != 0) return hardware;
  if (hardware == architecture::intel_xmx16 && (targets & native_target::xmx16) != 0)
    return hardware;
  return architecture::sycl_emulated;
}

/// `chosen` and `offered` are native_target's.
inline device_info describe_sycl_device(const ::sycl::device& device, int chosen, int offered) {
  namespace about = ::sycl::info::device;
  device_info info;
  static const std::vector<::sycl::device> all = ::sycl::device::get_devices();
  info.ordinal = static_cast<int>(std::find(all.begin(), all.end(), device) - all.begin());
  info.id = "sycl:" + std::to_string(info.ordinal);
  info.name = device.get_info<about::name>();
  info.kind = device_kind::sycl;
  info.arch = architecture_in_use(device, offered);
  info.instruction_set = name_of(info.arch);
  info.compute_units = static_cast<int>(device.get_info<about::max_compute_units>());
  // Intel's GPUs count their vector engines, of which about eight share a work-group.
  if (info.arch == architecture::intel_xmx16 || info.arch == architecture::intel_xmx8)
    info.compute_units = std::max(1, info.compute_units / 8);
  info.sub_group_size = has_waves(device)
                            ? static_cast<int>(device.get_info<about::sub_group_sizes>().back())
                        : architecture_in_use(device, chosen) == architecture::intel_xmx8 ? 8
                                                                                          : 16;
  info.memory_bytes = device.get_info<about::global_mem_size>();
  info.local_memory_bytes = device.get_info<about::local_mem_size>();
  info.l2_cache_bytes = device.get_info<about::global_mem_cache_size>();
  info.has_double = device.has(::sycl::aspect::fp64);
  return info;
}

}  // namespace detail
TENON_END_NAMESPACE
