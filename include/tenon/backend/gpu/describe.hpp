// Which GPUs there are.
#pragma once

#include <string>

#include "tenon/backend/gpu/runtime.hpp"

#ifdef TENON_GPU_COMPILER
TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

inline int count_gpus(std::string& reason) {
  int count = 0;
  const gpu_status status = TENON_GPU(GetDeviceCount)(&count);
  if (succeeded(status)) return count < most_gpus ? count : most_gpus;
  reason = std::string("its runtime says: ") + TENON_GPU(GetErrorString)(status);
  return 0;
}

inline device_info describe_gpu(int ordinal) {
  device_info info;
#ifdef TENON_HIP_COMPILER
  hipDeviceProp_t properties{};
  check(hipGetDeviceProperties(&properties, ordinal), "reading the device's properties");
  const std::string full_name = properties.gcnArchName;
  info.instruction_set = full_name.substr(0, full_name.find(':'));
  info.arch = info.instruction_set == "gfx90a"              ? architecture::amd_gpu_gfx90a
              : info.instruction_set.rfind("gfx94", 0) == 0 ? architecture::amd_gpu_gfx942
                                                            : architecture::portable;
  info.local_memory_bytes = properties.sharedMemPerBlock;
#else
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, ordinal), "reading the device's properties");
  const int capability = 10 * properties.major + properties.minor;
  info.instruction_set = "sm_" + std::to_string(capability);
  info.arch = capability >= 90   ? architecture::nvidia_gpu_sm_90
              : capability == 89 ? architecture::nvidia_gpu_sm_89
              : capability >= 80 ? architecture::nvidia_gpu_sm_80
                                 : architecture::portable;
  info.local_memory_bytes = properties.sharedMemPerBlockOptin;
#endif
  info.id = std::string(gpu_name) + ":" + std::to_string(ordinal);
  info.name = properties.name;
  info.kind = gpu_kind;
  info.ordinal = ordinal;
  info.compute_units = properties.multiProcessorCount;
  info.sub_group_size = properties.warpSize;
  info.memory_bytes = properties.totalGlobalMem;
  info.l2_cache_bytes = static_cast<std::size_t>(properties.l2CacheSize);
  return info;
}

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
#endif
