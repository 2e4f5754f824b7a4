// Parallel loops, for work that needs no tiles.
#pragma once

#include "tenon/backend/launch.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

/// For every kind of device that this compiler serves.
struct any_launcher {
  template <class Kernel>
  static void launch(const queue& q, const grid& groups, const Kernel& kernel,
                     const launch_options& options) {
#ifdef TENON_SYCL_COMPILER
    if (q.kind() == device_kind::sycl) return sycl_launcher::launch(q, groups, kernel, options);
    throw_not_compiled_for(q.info(), "tenon::launch");
#else
    ::tenon::launch(q, groups, kernel, options);
#endif
  }
};

template <class Step>
struct index_kernel {
  Step step;
  index_t count, per_group;

  template <class Item>
  TENON_INLINE void operator()(const basic_work_group<Item>& group) const {
    const index_t first = static_cast<index_t>(group.get_group_id(0)) * per_group;
    if constexpr (Item::lanes == 1) {
      // A copy, which the step's stores cannot alias.
      const Step own = step;
      for (index_t i = first, end = min(count, first + per_group); i < end; ++i) own(i);
    } else if (first + group.get_local_id() < count) {
      step(first + group.get_local_id());
    }
  }
};

/// Calls step(i) for i from 0 to count - 1. `cost` is about how many elements each call touches.
template <class Launcher = any_launcher, class Step>
void for_each_index(const queue& q, index_t count, const Step& step, index_t cost = 1) {
  const bool on_cpu = q.kind() == device_kind::cpu;
  const int sub_groups = on_cpu ? 1 : 8;
  const index_t per_group =
      on_cpu ? 1 + 16384 / (1 + cost) : index_t{sub_groups} * q.info().sub_group_size;
  Launcher::launch(q, grid{ceil_div(count, per_group)}, index_kernel<Step>{step, count, per_group},
                   {sub_groups, 0});
}

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
