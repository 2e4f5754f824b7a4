#include "runtime/worker_pool.hpp"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <exception>
#include <functional>
#include <span>

#include "runtime/per_thread.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

namespace {

/// A forked child has none of the workers, so it cannot even join them.
[[maybe_unused]] const int pool_fork_handler = pthread_atfork(nullptr, nullptr, [] {
  // NOLINTNEXTLINE(bugprone-unused-return-value)
  if (auto* const pool = slot_of_this_thread<worker_pool>()) static_cast<void>(pool->release());
});

/// Leaves the core to its other hardware thread for a moment.
void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// Waking a sleeper takes as long as a small product, so it first spins for a while.
void wait_while(const std::atomic<int>& status, int value) {
  using namespace std::chrono_literals;
  const auto start = std::chrono::steady_clock::now();
  for (; std::chrono::steady_clock::now() - start < 1ms; std::this_thread::yield()) {
    for (int spin = 0; spin < 1024; ++spin, relax()) {
      if (status.load(std::memory_order_acquire) != value) return;
    }
  }
  status.wait(value);
}

}  // namespace

worker_pool::~worker_pool() {
  for (auto& one : workers_) {
    if (is_busy_) {
      // The process is ending in the middle of a call, and a worker may be waiting for this thread.
      one.release()->thread.detach();
      continue;
    }
    one->status = ending;
    one->status.notify_all();
    one->thread.join();
  }
}

void worker_pool::serve(worker& self) {
  while (self.status != ending) {
    wait_while(self.status, idle);
    if (int expected = offered; !self.status.compare_exchange_strong(expected, running)) continue;
    (*self.task)(self.number);
    self.status = idle;
    self.status.notify_all();
  }
}

void worker_pool::grow_to(std::size_t count) {
  try {
    workers_.reserve(count);
    while (workers_.size() < count) {
      auto fresh = std::make_unique<worker>();
      fresh->thread = std::thread(serve, std::ref(*fresh));
      workers_.push_back(std::move(fresh));
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): fewer threads do the work.
  }
}

void worker_pool::run_beside(int first, int end, function_ref<int> task, function_ref<> own) {
  const auto wanted = static_cast<std::size_t>(end - first);
  grow_to(wanted);
  is_busy_ = true;
  const std::span called(workers_.data(), std::min(wanted, workers_.size()));
  for (int number = first; const auto& one : called) {
    one->task = &task;
    one->number = number++;
    one->status = offered;
    one->status.notify_all();
  }
  own();
  for (const auto& one : called) {
    if (int expected = offered; !one->status.compare_exchange_strong(expected, idle))
      wait_while(one->status, running);
  }
  is_busy_ = false;
}

}  // namespace detail
TENON_END_NAMESPACE
