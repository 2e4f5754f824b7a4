// Launch on a CPU: work-groups spread over threads.
#pragma once

#include <cstddef>
#include <optional>

#include "tenon/backend/cpu/threads.hpp"
#include "tenon/backend/grid.hpp"
#include "tenon/backend/groups.hpp"
#include "tenon/backend/scratch.hpp"

#ifdef TENON_CPU_PASS
TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

struct cpu_launcher {
  template <class Kernel>
  static void launch(const queue& q, const grid& groups, const Kernel& kernel,
                     const launch_options& options);
};

template <class Kernel>
void cpu_launcher::launch(const queue& q, const grid& groups, const Kernel& kernel,
                          const launch_options& options) {
  const index_t count = check_launch(q.info(), groups, options);
  if (count == 0) return;
  const auto threads = static_cast<int>(min<index_t>(q.info().compute_units, count));
  const std::size_t local_bytes = round_up(options.local_memory_bytes, 64);
  scratch memory(q);
  std::byte* const all_local =
      local_bytes == 0 ? nullptr : memory.allocate<std::byte>(local_bytes * threads);
  if (!device_of(q).runs_kernels()) return;
  work_counter work(count, threads);

  run_on_threads(threads, [&](int thread) {
    [[maybe_unused]] const matrix_unit_scope matrix_unit;
    std::byte* const local = all_local + local_bytes * thread;
    std::optional<sub_group_scheduler> scheduler;
    if (options.sub_groups > 1) scheduler.emplace();
    work.drain(thread, [&](index_t number) {
      const index_t z = divmod(number, groups.size[2]);
      const index_t y = divmod(number, groups.size[1]);
      const index_t id[3] = {number, y, z};
      const auto run = [&](int index) {
        const work_item item(index, options.sub_groups, local, scheduler ? &*scheduler : nullptr);
        kernel(work_group(item, id, groups.size));
      };
      if (scheduler) {
        scheduler->run(options.sub_groups, run);
      } else {
        run(0);
      }
    });
  });
}

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
#endif
