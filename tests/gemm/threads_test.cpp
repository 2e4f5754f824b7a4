// The CPU's threads: forks, concurrent callers, and results that do not depend on their number.
#include <gtest/gtest.h>
#include <omp.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <filesystem>
#include <set>
#include <thread>

#include "support/expect.hpp"
#include "tenon/backend/cpu/threads.hpp"
#include "tenon/gemm_plan.hpp"

namespace tenon::test {
namespace {

// The sanitizers multiply a hundred times as slowly.
#ifdef TENON_TEST_SANITIZED
constexpr int repeats = 1;
#else
constexpr int repeats = 100;
#endif

/// Whether a square of `value` times a square of ones comes out right.
bool multiplies(const queue& q, index_t size, float value) {
  const auto count = static_cast<std::size_t>(size * size);
  std::vector<float> a(count, value), ones(count, 1), d(count);
  gemm(q, matrix_view<float>{a.data(), size, size}, matrix_view<float>{ones.data(), size, size},
       matrix_view<float>{d.data(), size, size});
  return std::ranges::count(d, value * static_cast<float>(size)) == size * size;
}

TEST(gemm_threads, work_on_both_sides_of_a_fork) {
  const queue q("cpu", {.threads = 3});
  ASSERT_TRUE(multiplies(q, 512, 1));
  const pid_t child = fork();
  if (child == 0) {
    alarm(120);
    _exit(multiplies(q, 512, 1) ? 0 : 1);
  }
  EXPECT_TRUE(multiplies(q, 512, 1));
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

thread_local int own_mark = 0;

/// Whether the host's team, after each kind of product and a fork, is the one that it marked.
void expect_a_lasting_team(int team) {
  omp_set_dynamic(0);
  omp_set_num_threads(team);
#pragma omp parallel
  own_mark = 100 + omp_get_thread_num();
  std::set<std::string> ever;
  const auto count_threads = [&] {
    for (const auto& task : std::filesystem::directory_iterator("/proc/self/task"))
      ever.insert(task.path());
    return ever.size();
  };
  const std::size_t at_first = count_threads();
  for (int round = 0; round < 3; ++round) {
    for (const int threads : {2, team, team + 3}) {
      for (const index_t size : {96, 300})
        EXPECT_TRUE(multiplies(queue("cpu", {threads}), size, 1));
      count_threads();
    }
    if (fork() == 0) _exit(0);
    wait(nullptr);
    std::atomic<int> marked = 0;
#pragma omp parallel
    marked += own_mark == 100 + omp_get_thread_num() ? 1 : 0;
    EXPECT_EQ(marked, team);
  }
  EXPECT_LE(count_threads(), at_first + 3);
}

TEST(gemm_threads, leave_the_hosts_team_as_it_is) {
#ifdef KMP_VERSION_MAJOR
  GTEST_SKIP() << "LLVM's OpenMP does not keep a thread's number from region to region";
#endif
  std::jthread(expect_a_lasting_team, 6).join();
}

/// Whether the child of a fork can open a region, of the size that the parent had set.
bool child_gets_a_team_of(int size) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(120);
    std::atomic<int> count = 0;
#pragma omp parallel
    ++count;
    _exit(count == size && multiplies(queue("cpu", {.threads = 7}), 512, 1) ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

TEST(gemm_threads, leave_openmp_usable_in_a_forked_child) {
  std::jthread([] {
    ASSERT_TRUE(multiplies(queue("cpu", {.threads = 3}), 512, 1));
    EXPECT_TRUE(child_gets_a_team_of(omp_get_max_threads()));
#ifndef KMP_VERSION_MAJOR  // LLVM's OpenMP itself drops its settings in a child.
    omp_set_num_threads(5);
    ASSERT_TRUE(multiplies(queue("cpu", {.threads = 3}), 512, 1));
    EXPECT_TRUE(child_gets_a_team_of(5));
#endif
  }).join();
}

TEST(gemm_threads, serve_many_callers_at_once) {
  const queue q("cpu", {.threads = 2});
  std::atomic<int> right = 0;
  const auto call = [&](int caller) {
    for (int i = 0; i < repeats; ++i)
      right += multiplies(q, 200, static_cast<float>(caller)) ? 1 : 0;
  };
  {
    std::vector<std::jthread> callers;
    callers.reserve(16);
    for (int caller = 0; caller < 16; ++caller) callers.emplace_back(call, caller);
  }
#pragma omp parallel for num_threads(16)
  for (int caller = 0; caller < 16; ++caller) call(caller);
  EXPECT_EQ(right, 2 * 16 * repeats);
}

/// The odd depth and the split take scratch memory, and the group takes tables.
TEST(gemm_threads, share_the_device_on_one_queue) {
  constexpr index_t size = 72, k = 301;
  const matrix<half> ones(k, size, all(1));
  const auto call = [&](int caller) {
    const matrix<half> a(size, k, all(caller));
    matrix<float> d(size, size, all(0));
    for (int i = 0; i < 5; ++i) {
      gemm(test_queue(), a.view(), ones.view(), d.view(), {.beta = 1, .c = d.view(), .splits = 2});
      grouped_gemm(test_queue(), {{a.view(), ones.view(), d.view(), d.view()}}, {.beta = 1});
    }
    EXPECT_TRUE(holds(d, all(10.0 * caller * k)));
  };
  std::vector<std::jthread> callers;
  callers.reserve(4);
  for (int caller = 1; caller <= 4; ++caller) callers.emplace_back(call, caller);
}

/// They share a packed B, and each call's threads share slabs and the parts of a split K.
TEST(gemm_threads, share_a_packed_matrix_among_callers) {
  const queue q("cpu", {.threads = 3});
  constexpr index_t m = 100, n = 700, k = 600;
  const std::vector<bfloat16> ones(k * n, 1);
  const packed_matrix b(q, matrix_view<const bfloat16>{ones.data(), k, n});
  std::atomic<index_t> right = 0;
  const auto call = [&](int caller) {
    const std::vector<bfloat16> a(m * k, caller);
    std::vector<float> d(m * n);
    const matrix_view<float> result{d.data(), m, n};
    gemm_plan plan(q, matrix_view<const bfloat16>{a.data(), m, k}, b, result,
                   {.beta = 1, .c = result, .splits = caller % 3});
    plan.initialize();
    for (int i = 0; i < 3; ++i) plan.run();
    right += std::ranges::count(d, static_cast<float>(3 * caller * k));
  };
  {
    std::vector<std::jthread> callers;
    callers.reserve(6);
    for (int caller = 1; caller <= 6; ++caller) callers.emplace_back(call, caller);
  }
  EXPECT_EQ(right, 6 * m * n);
}

TEST(work_counter, gives_each_number_once_however_few_callers_come) {
  for (const index_t count : {0, 1, 5, 64, 1001}) {
    for (const int threads : {1, 2, 7, 40}) {
      for (const int absent : {0, threads / 2, threads - 1}) {
        detail::work_counter work(count, threads);
        std::vector<std::atomic<int>> visits(count);
        {
          std::vector<std::jthread> callers;
          callers.reserve(threads);
          for (int thread = absent; thread < threads; ++thread)
            callers.emplace_back(
                [&, thread] { work.drain(thread, [&](index_t i) { ++visits.at(i); }); });
        }
        EXPECT_TRUE(std::ranges::all_of(visits, [](int times) { return times == 1; }))
            << count << " numbers for " << threads << " threads, of which " << absent
            << " are absent";
      }
    }
  }
}

TEST(work_counter, starts_a_thread_on_its_own_range) {
  detail::work_counter work(7, 3);
  std::vector<index_t> order;
  work.drain(1, [&](index_t i) { order.push_back(i); });
  EXPECT_EQ(order, (std::vector<index_t>{3, 4, 5, 6, 0, 1, 2}));
}

template <class T>
void expect_same_bits(index_t m, index_t n, index_t k) {
  const auto inexact = [](index_t row, index_t col) {
    return std::sin(static_cast<double>(row * 7 + col * 13));
  };
  const matrix<T> a(m, k, inexact), b(k, n, inexact);
  const matrix<float> c(m, n, inexact);
  std::vector<float> first;
  for (const int threads : {1, 2, 3, 8, 8}) {
    matrix<float> d(m, n, all(0));
    const queue q =
        test_queue().kind() == device_kind::cpu ? queue("cpu", {.threads = threads}) : test_queue();
    gemm(q, a.view(), b.view(), d.view(),
         {.alpha = 0.3, .beta = 0.7, .c = c.view(), .activation = activation::gelu});
    if (first.empty()) first = d.fetch().allocation();
    EXPECT_TRUE(d.fetch().allocation() == first)
        << m << " x " << n << " x " << k << " on " << threads << " threads";
  }
}

TEST(gemm_threads, never_change_the_bits) {
  expect_same_bits<float>(8, 8, 50000);
  expect_same_bits<float>(128, 128, 128);
  expect_same_bits<float>(150, 530, 300);
  expect_same_bits<float>(500, 500, 500);
  expect_same_bits<float>(5, 1301, 700);
  expect_same_bits<bfloat16>(70, 60, 9000);
}

}  // namespace
}  // namespace tenon::test
