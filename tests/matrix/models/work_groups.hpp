// Whole work-groups on a model, so that a GPU's pipelines can run on the host.
#pragma once

#include <algorithm>

#include "matrix/models/lanes.hpp"
#include "tenon/backend/grid.hpp"

namespace tenon::test {

template <class Tiles>
struct model_work_item : model_item<Tiles, Tiles::lanes>, detail::plain_memory {
  struct meeting {
    int size, arrived = 0, round = 0;
  }* all;

  static std::byte* local_memory() { return the_model().local.data(); }
  static int count_arrival(int* counter) { return (*counter)++; }
  static void device_fence() {}

  /// The fibers take turns, so those that wait only pass theirs on.
  void work_group_barrier() const {
    const int round = all->round;
    if (++all->arrived == all->size) *all = {all->size, 0, round + 1};
    do the_model().scheduler.barrier();
    while (all->round == round);
  }
};

template <class Tiles>
struct model_launcher {
  template <class Kernel>
  static void launch(const queue& /*q*/, const grid& groups, const Kernel& kernel,
                     const launch_options& options) {
    using item = model_work_item<Tiles>;
    if (options.local_memory_bytes > the_model().local.size())
      throw std::logic_error("the model has too little local memory");
    for (index_t number = 0; number < groups.size[0]; ++number) {
      // A read of local memory that nothing wrote gives NaN.
      std::ranges::fill(the_model().local, std::byte{0xFF});
      typename item::meeting all{options.sub_groups * Tiles::lanes};
      the_model().scheduler.run(all.size, [&](int id) {
        const item own{{id % Tiles::lanes, id / Tiles::lanes}, {}, &all};
        kernel(basic_work_group<item>(own, {number, 0, 0}, groups.size));
      });
    }
  }
};

}  // namespace tenon::test
