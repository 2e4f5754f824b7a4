#include "tenon/backend/cpu/threads.hpp"

#include <omp.h>
#include <pthread.h>

#include <atomic>
#include <exception>
#include <thread>

TENON_BEGIN_NAMESPACE
namespace detail {
namespace {

// A forked child inherits libgomp's record of its threads but not the threads, and its first
// parallel region then waits for ever. So end them before the fork; each side starts new ones when
// it needs them.
[[maybe_unused]] const int fork_handler =
    pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);

}  // namespace

void run_on_threads(int threads, function_ref<int> task) {
  // A caller inside a parallel region has already spread the work.
  if (threads <= 1 || omp_in_parallel() != 0) return task(0);

  std::exception_ptr failure;
  std::atomic_flag failed;
#pragma omp parallel num_threads(threads)
  {
    try {
      task(omp_get_thread_num());
    } catch (...) {
      if (!failed.test_and_set()) failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

void yield_thread() { std::this_thread::yield(); }

}  // namespace detail
TENON_END_NAMESPACE
