// Calls at awkward times: before and after main, from many threads, and across a fork.
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <thread>
#include <vector>

#include "blas/calls.hpp"

namespace tenon::test {
namespace {

/// Whether a square of `value` times a square of ones comes out right.
bool multiplies(int size, float value) {
  const auto count = static_cast<std::size_t>(size) * size;
  std::vector<float> a(count, value), ones(count, 1), c(count);
  cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, size, size, size, 1, a.data(), size,
              ones.data(), size, 0, c.data(), size);
  return std::ranges::count(c, value * static_cast<float>(size)) == std::ssize(c);
}

/// Destroyed after the main thread's thread-local objects, and after statics made on first use.
const struct outside_main {
  bool multiplied = multiplies(100, 1);

  ~outside_main() {
    if (multiplies(100, 2) && multiplies(200, 3)) return;
    std::fputs("A product in a static destructor was wrong.\n", stderr);
    _exit(1);
  }
} static_object;

TEST(blas_lifetime, starts_before_main) { EXPECT_TRUE(static_object.multiplied); }

TEST(blas_lifetime, serves_many_threads_up_to_their_last_destructor) {
  static std::atomic<int> right;
  right = 0;
  struct last_call {
    ~last_call() { right += multiplies(100, 1) ? 1 : 0; }
  };
  const auto call = [](int caller) {
    thread_local const last_call at_exit;
    right += multiplies(100, static_cast<float>(caller)) ? 1 : 0;
  };
  std::vector<std::thread> callers(8);
  for (int caller = 0; caller < 8; ++caller) callers[caller] = std::thread(call, caller);
  for (std::thread& caller : callers) caller.join();
  EXPECT_EQ(right, 2 * 8);
}

TEST(blas_lifetime_of_a_process, continues_on_both_sides_of_a_fork) {
  ASSERT_TRUE(multiplies(512, 1));
  const pid_t child = fork();
  if (child == 0) {
    alarm(120);
    _exit(multiplies(512, 2) ? 0 : 1);
  }
  EXPECT_TRUE(multiplies(512, 3));
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace tenon::test
