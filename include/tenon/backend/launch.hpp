// Running a kernel on a queue.
#pragma once

#include <type_traits>

#include "tenon/backend/cpu/launch.hpp"
#include "tenon/backend/gpu/launch.hpp"
#include "tenon/backend/grid.hpp"
#include "tenon/backend/groups.hpp"
#include "tenon/backend/queue.hpp"

namespace tenon {
inline namespace TENON_TARGET {

/// Calls kernel(work_group) in every work-item of every work-group of the grid.
template <class Kernel>
void launch(const queue& q, const grid& groups, const Kernel& kernel,
            const launch_options& options = {}) {
  static_assert(
      std::is_trivially_copy_constructible_v<Kernel>,
      "tenon::launch: a kernel is copied to the device as bytes, so it may hold pointers, "
      "views and numbers, but no container or buffer.");
#ifdef TENON_GPU_COMPILER
  if (q.kind() == detail::gpu_kind) return detail::gpu_launcher::launch(q, groups, kernel, options);
#endif
  if (q.kind() != device_kind::cpu) detail::throw_not_compiled_for(q.info(), "tenon::launch");
#ifndef TENON_GPU_PASS
  detail::cpu_launcher::launch(q, groups, kernel, options);
#endif
}

}  // namespace TENON_TARGET
}  // namespace tenon
