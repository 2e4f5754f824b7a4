// Running a kernel on a queue.
#pragma once

#include <type_traits>

#include "tenon/backend/cpu/launch.hpp"
#include "tenon/backend/gpu/launch.hpp"
#include "tenon/backend/grid.hpp"
#include "tenon/backend/groups.hpp"
#include "tenon/backend/queue.hpp"

#ifdef TENON_SYCL_COMPILER
#include "tenon/backend/sycl/launch.hpp"
#endif

TENON_BEGIN_NAMESPACE
inline namespace TENON_TARGET {

/// Calls kernel(work_group) in every work-item of every work-group of the grid.
template <class Kernel>
void launch(const queue& q, const grid& groups, const Kernel& kernel,
            const launch_options& options = {}) {
  static_assert(
      std::is_trivially_copy_constructible_v<Kernel>,
      "tenon::launch: a kernel is copied to the device as bytes, so it may hold pointers, "
      "views and numbers, but no container or buffer.");
#ifdef TENON_SYCL_COMPILER
  if (q.kind() == device_kind::sycl)
    return detail::sycl_launcher::launch_with_tiles(q, groups, kernel, options);
#endif
#ifdef TENON_GPU_COMPILER
  if (q.kind() == detail::gpu_kind) return detail::gpu_launcher::launch(q, groups, kernel, options);
#endif
#ifdef TENON_CPU_PASS
  if (q.kind() == device_kind::cpu) return detail::cpu_launcher::launch(q, groups, kernel, options);
#endif
  detail::throw_not_compiled_for(q.info(), "tenon::launch");
}

}  // namespace TENON_TARGET
TENON_END_NAMESPACE
