// Threads and fibers, which the compiled library provides to CPU kernels.
#pragma once

#include <memory>

#include "tenon/core/function_ref.hpp"
#include "tenon/core/utility.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// Calls task(0), task(1) and so on, each on its own thread, and rethrows the first exception.
/// There may be fewer than `threads` calls, so tasks take their work from a work_counter.
TENON_API void run_on_threads(int threads, function_ref<int> task);

/// Lets another thread run.
TENON_API void yield_thread();

/// Hands out the numbers from 0 to count - 1, a few at a time. Each thread starts on a range of its
/// own, so that repeated calls find their data in its cache, and then steals work from the others.
class work_counter {
 public:
  /// More portions balance uneven tasks better.
  work_counter(index_t count, int threads, index_t portions_a_thread = 16)
      : range_count_(min(threads, int{most_ranges})),
        portion_(threads == 1 ? count : max<index_t>(1, count / (portions_a_thread * threads))) {
    const index_t each = count / range_count_, longer = count % range_count_;
    const auto start_of = [&](int i) { return i * each + min<index_t>(i, longer); };
    for (int i = 0; i < range_count_; ++i) ranges_[i] = {start_of(i), start_of(i + 1)};
  }

  template <class F>
  TENON_HOST_INLINE void drain(int thread, F f) {
    for (int turn = 0; turn < range_count_; ++turn) {
      range& from = ranges_[(thread + turn) % range_count_];
      // Load first: a fetch-add on an exhausted range would take its cache line from the other
      // threads.
      while (__atomic_load_n(&from.next, __ATOMIC_RELAXED) < from.end) {
        const index_t first = __atomic_fetch_add(&from.next, portion_, __ATOMIC_RELAXED);
        for (index_t i = first, end = min(first + portion_, from.end); i < end; ++i) f(i);
      }
    }
  }

 private:
  struct alignas(64) range {
    index_t next, end;
  };
  static constexpr int most_ranges = 32;

  int range_count_;
  index_t portion_;
  range ranges_[most_ranges];
};

/// Calls job(thread, number) for each number below `count`.
inline void share_out(int threads, index_t count, function_ref<int, index_t> job) {
  work_counter work(count, threads, /*portions_a_thread=*/64);
  run_on_threads(threads,
                 [&](int thread) { work.drain(thread, [&](index_t i) { job(thread, i); }); });
}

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

}  // namespace detail
TENON_END_NAMESPACE
