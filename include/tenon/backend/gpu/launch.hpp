// Launch on CUDA or HIP.
#pragma once

#include <atomic>
#include <cstddef>
#include <type_traits>

#include "tenon/backend/gpu/runtime.hpp"
#include "tenon/backend/grid.hpp"
#include "tenon/backend/groups.hpp"
#include "tenon/backend/queue.hpp"

#ifdef TENON_HIP_COMPILER
#include "tenon/backend/gpu/device.hpp"
#endif

#ifdef TENON_GPU_COMPILER
TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

#ifdef TENON_HIP_COMPILER
// The compiled library holds no HIP code, so a HIP program brings its own queues.
inline const bool hip_registered = register_driver(make_gpu_driver());
#define TENON_KERNEL_ARGUMENT const
#else
// Without __grid_constant__, taking the argument's address copies it to each thread's stack.
#define TENON_KERNEL_ARGUMENT const __grid_constant__
#endif

/// The part of a grid that one launch covers.
struct grid_part {
  index_t first[3];
  index_t whole[3];
};

template <class Kernel>
TENON_INLINE void run_work_group([[maybe_unused]] const Kernel& kernel,
                                 [[maybe_unused]] const grid_part& part) {
#if defined(TENON_CUDA_PASS)
  const index_t id[3] = {part.first[0] + blockIdx.x, part.first[1] + blockIdx.y,
                         part.first[2] + blockIdx.z};
#elif defined(TENON_HIP_PASS)
  const index_t id[3] = {part.first[0] + __builtin_amdgcn_workgroup_id_x(),
                         part.first[1] + __builtin_amdgcn_workgroup_id_y(),
                         part.first[2] + __builtin_amdgcn_workgroup_id_z()};
#endif
#ifdef TENON_GPU_PASS
  kernel(work_group(work_item(), id, part.whole));
#endif
}

template <class Kernel>
__global__ void kernel_entry(TENON_KERNEL_ARGUMENT Kernel kernel, const grid_part part) {
  run_work_group(kernel, part);
}

/// For kernels that say how large their groups are, and how many should share a multiprocessor.
template <class Kernel, int WorkItems, int Resident>
__global__ void __launch_bounds__(WorkItems, Resident)
    bounded_kernel_entry(TENON_KERNEL_ARGUMENT Kernel kernel, const grid_part part) {
  run_work_group(kernel, part);
}

template <class Kernel>
using launch_bounds_of =
    std::integer_sequence<int, Kernel::max_sub_groups, Kernel::resident_groups>;

template <class Kernel>
const void* entry_for() {
  if constexpr (is_detected<launch_bounds_of, Kernel>) {
    constexpr int work_items = Kernel::max_sub_groups * (gpu_kind == device_kind::hip ? 64 : 32);
    return reinterpret_cast<const void*>(
        &bounded_kernel_entry<Kernel, work_items, Kernel::resident_groups>);
  } else {
    return reinterpret_cast<const void*>(&kernel_entry<Kernel>);
  }
}

/// What a loaded kernel may be launched with.
struct alignas(8) kernel_limits {
  int work_items;
  int local_memory_bytes;  ///< What its own __shared__ variables leave.
};

/// Also opts the kernel in to all that memory, so that threads which launch it with different
/// amounts cannot undercut each other. The device must be current.
///
/// Asking takes a tenth of a small product's time, so the answer is kept for each Kernel. The
/// function is static because each file has its own copy of a kernel, whereas the loader merges an
/// inline function's variables even across libraries.
template <class Kernel>
static kernel_limits prepare_kernel([[maybe_unused]] const void* entry, const device_info& device) {
#ifdef TENON_CUDA_COMPILER
  static std::atomic<kernel_limits> known[most_gpus];
  kernel_limits limits = known[device.ordinal];
  if (limits.work_items != 0) return limits;
  const relaxed_capture relaxed;
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, entry), "loading a kernel");
  limits = {attributes.maxThreadsPerBlock,
            static_cast<int>(device.local_memory_bytes - attributes.sharedSizeBytes)};
  check(cudaFuncSetAttribute(entry, cudaFuncAttributeMaxDynamicSharedMemorySize,
                             limits.local_memory_bytes),
        "reserving local memory");
  return known[device.ordinal] = limits;
#else
  return {1024, static_cast<int>(device.local_memory_bytes)};
#endif
}

struct gpu_launcher {
  template <class Kernel>
  static void launch(const queue& q, const grid& groups, const Kernel& kernel,
                     const launch_options& options);
};

template <class Kernel>
void gpu_launcher::launch(const queue& q, const grid& groups, const Kernel& kernel,
                          const launch_options& options) {
  if (check_launch(q.info(), groups, options) == 0) return;
  const device_scope scope(q.info().ordinal);
  const void* const entry = entry_for<Kernel>();
  const std::size_t room = prepare_kernel<Kernel>(entry, q.info()).local_memory_bytes;
  if (options.local_memory_bytes > room) {
    reject("tenon::launch: local_memory_bytes is ", options.local_memory_bytes,
           ", but the kernel's own __shared__ variables leave ", room, " on ", q.info().id, ".");
  }
  if (!device_of(q).runs_kernels()) return;
  const dim3 block(static_cast<unsigned>(options.sub_groups * q.info().sub_group_size));

  // The hardware's limits; HIP counts work-items, in 32 bits. A larger grid takes several launches.
  constexpr index_t most[3] = {gpu_kind == device_kind::hip ? 1 << 21 : 1 << 30, 65535, 65535};
  grid_part part{{0, 0, 0}, {groups.size[0], groups.size[1], groups.size[2]}};
  const auto extent = [&](int i) {
    return static_cast<unsigned>(min(most[i], part.whole[i] - part.first[i]));
  };
  for (part.first[2] = 0; part.first[2] < part.whole[2]; part.first[2] += most[2]) {
    for (part.first[1] = 0; part.first[1] < part.whole[1]; part.first[1] += most[1]) {
      for (part.first[0] = 0; part.first[0] < part.whole[0]; part.first[0] += most[0]) {
        void* arguments[] = {const_cast<Kernel*>(&kernel), &part};
        check(TENON_GPU(LaunchKernel)(entry, dim3(extent(0), extent(1), extent(2)), block,
                                      arguments, options.local_memory_bytes,
                                      static_cast<gpu_stream>(q.stream())),
              "a launch");
      }
    }
  }
}

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
#endif
