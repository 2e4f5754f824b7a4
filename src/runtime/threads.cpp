#include "tenon/backend/cpu/threads.hpp"

#include <omp.h>

#include <atomic>
#include <cfenv>
#include <exception>
#include <thread>

#include "runtime/host_openmp.hpp"
#include "runtime/per_thread.hpp"
#include "runtime/worker_pool.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

namespace {

thread_local bool is_in_task = false;

/// Makes a task on any thread behave as on the caller's: it has the caller's rounding, flushing and
/// traps, and the caller gets its floating-point flags and its exception.
class shared_task {
 public:
  explicit shared_task(function_ref<int> task) : task_(task) { fegetmode(&callers_mode_); }

  /// Number 0 is the caller. Changing flags is slow, and usually all threads have the same.
  void run(int number) noexcept {
    if (number == 0) return run_here(number);
    const int earlier = flags_that_caller_lacks();
    if (earlier != 0) std::feclearexcept(earlier);
    femode_t own_mode;
    fegetmode(&own_mode);
    fesetmode(&callers_mode_);
    run_here(number);
    if (const int fresh = flags_that_caller_lacks()) raised_ |= fresh;
    fesetmode(&own_mode);
    if (earlier != 0) fesetexcept(earlier);
  }

  void finish() const {
    if (raised_ != 0) fesetexcept(raised_);
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  int flags_that_caller_lacks() const { return std::fetestexcept(FE_ALL_EXCEPT & ~callers_flags_); }

  void run_here(int number) noexcept {
    is_in_task = true;
    try {
      task_(number);
    } catch (...) {
      if (!failed_.test_and_set()) failure_ = std::current_exception();
    }
    is_in_task = false;
  }

  function_ref<int> task_;
  femode_t callers_mode_{};
  int callers_flags_ = std::fetestexcept(FE_ALL_EXCEPT);
  std::atomic<int> raised_ = 0;
  std::atomic_flag failed_;
  std::exception_ptr failure_;
};

}  // namespace

void run_on_threads(int threads, function_ref<int> task) {
  // A caller inside a parallel region has already spread the work.
  if (threads <= 1 || is_in_task || omp_in_parallel() != 0) return task(0);

  shared_task shared(task);
  const int team = host_team_size(threads);
  const auto run_team = [&] {
    if (team == 1) return shared.run(0);
#pragma omp parallel num_threads(team)
    if (omp_get_thread_num() < threads) shared.run(omp_get_thread_num());
  };
  worker_pool* const others = team < threads ? of_this_thread<worker_pool>() : nullptr;
  if (others != nullptr) {
    others->run_beside(team, threads, [&](int number) { shared.run(number); }, run_team);
  } else {
    run_team();
  }
  shared.finish();
}

void yield_thread() { std::this_thread::yield(); }

}  // namespace detail
TENON_END_NAMESPACE
