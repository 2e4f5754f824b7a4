// Tenon's own threads, for where the program has no OpenMP team, or too small a one.
#pragma once

#include <atomic>
#include <memory>
#include <thread>
#include <vector>

#include "tenon/core/function_ref.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// Each calling thread has one.
class worker_pool {
 public:
  worker_pool() = default;
  worker_pool(const worker_pool&) = delete;
  worker_pool& operator=(const worker_pool&) = delete;
  ~worker_pool();

  /// Offers task(first) to task(end - 1) to the workers, calls own(), and waits for those that have
  /// started by then. Neither may throw.
  void run_beside(int first, int end, function_ref<int> task, function_ref<> own);

 private:
  enum state : int { idle, offered, running, ending };

  struct alignas(64) worker {
    std::atomic<int> status = idle;
    const function_ref<int>* task = nullptr;
    int number = 0;
    std::thread thread;
  };

  static void serve(worker& self);
  void grow_to(std::size_t count);

  std::vector<std::unique_ptr<worker>> workers_;
  bool is_busy_ = false;
};

}  // namespace detail
TENON_END_NAMESPACE
