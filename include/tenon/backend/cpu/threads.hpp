// Threads and fibers, which the compiled library provides to CPU kernels.
#pragma once

#include <memory>

#include "tenon/core/function_ref.hpp"
#include "tenon/core/utility.hpp"

namespace tenon::detail {

/// Calls task(0), task(1) and so on, each on its own thread, and rethrows the first exception.
/// There may be fewer than `threads` calls, so tasks take their work from a work_counter.
TENON_API void run_on_threads(int threads, function_ref<int> task);

/// Lets another thread run.
TENON_API void yield_thread();

/// Hands out the numbers from 0 to count - 1, a few at a time, to whichever thread asks.
class work_counter {
 public:
  work_counter(index_t count, int threads)
      : count_(count),
        share_(threads == 1 ? count : max<index_t>(1, count / (16 * index_t{threads}))) {}

  template <class F>
  TENON_HOST_INLINE void drain(F f) {
    for (;;) {
      const index_t first = __atomic_fetch_add(&next_, share_, __ATOMIC_RELAXED);
      if (first >= count_) return;
      for (index_t i = first; i < min(first + share_, count_); ++i) f(i);
    }
  }

 private:
  index_t count_;
  index_t share_;
  index_t next_ = 0;
};

/// Runs the sub-groups of one work-group on the calling thread. They run one after another on its
/// stack until one waits at a barrier; only then do the rest get stacks of their own.
class TENON_API sub_group_scheduler {
 public:
  sub_group_scheduler();
  sub_group_scheduler(const sub_group_scheduler&) = delete;
  sub_group_scheduler& operator=(const sub_group_scheduler&) = delete;
  ~sub_group_scheduler();

  void run(int count, function_ref<int> sub_group);
  /// Returns when every sub-group that has not ended has called it.
  void barrier();

 private:
  struct state;
  std::unique_ptr<state> state_;
};

}  // namespace tenon::detail
