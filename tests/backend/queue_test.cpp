#include "tenon/backend/queue.hpp"

#include <gtest/gtest.h>
#include <sched.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "runtime/cpu_quota.hpp"
#include "support/device.hpp"
#include "support/errors.hpp"
#include "tenon/backend/launch.hpp"

namespace tenon::test {
namespace {

TEST(queue, copies_to_the_device_within_it_and_back) {
  const queue& q = test_queue();
  const std::vector<int> values{1, 2, 3, 4};
  buffer<int> first(q, values);
  const buffer<int> second(q, 4);
  q.copy(second.data(), first.data(), 4);
  EXPECT_EQ(second.to_host(), values);
  EXPECT_TRUE(detail::is_aligned(first.data(), 64));
  const buffer<int> moved = std::move(first);
  EXPECT_EQ(moved.to_host(), values);
  EXPECT_TRUE(buffer<int>(q, 0).to_host().empty());
}

TEST(queue, stays_usable_when_memory_runs_out) {
  const queue& q = test_queue();
  EXPECT_TRUE(fails_with(
      "allocating", [&] { q.allocate<char>(std::size_t{1} << 60); }, error_kind::out_of_memory));
  EXPECT_TRUE(fails_with(
      "exceed any memory", [&] { q.allocate<double>(~std::size_t{0}); },
      error_kind::out_of_memory));
  EXPECT_EQ(buffer<int>(q, std::vector<int>{7}).to_host().front(), 7);
}

TEST(queue, tells_a_bad_name_from_a_missing_device) {
  for (const char* name : {"", "gpu", "cpu:0", "cuda:", "cuda:-1", "cuda:1x"}) {
    EXPECT_TRUE(fails_with("names no device", [&] { queue{name}; })) << name;
  }
  EXPECT_TRUE(
      fails_with("no device \"cuda:99\"", [] { queue{"cuda:99"}; }, error_kind::unavailable));
  EXPECT_TRUE(fails_with("HIP compiler", [] { queue{"hip"}; }, error_kind::unavailable));
  EXPECT_TRUE(fails_with("threads is -1", [] { queue("cpu", {.threads = -1}); }));
  EXPECT_TRUE(fails_with("a stream was given", [] { queue("cpu", {.stream = nullptr}); }));
}

TEST(queue, refuses_a_kernel_that_was_not_compiled_for_its_device) {
  if (test_queue().kind() == device_kind::cpu) GTEST_SKIP() << "needs a GPU";
  EXPECT_TRUE(fails_with(
      "nvcc", [] { launch(test_queue(), grid{1}, [](work_group) {}); }, error_kind::unavailable));
}

TEST(threads, follow_the_environment) {
  setenv("TENON_NUM_THREADS", "5", 1);
  EXPECT_EQ(queue().info().compute_units, 5);
  EXPECT_EQ(queue("cpu", {.threads = 3}).info().compute_units, 3);
  setenv("TENON_NUM_THREADS", "many", 1);
  EXPECT_TRUE(fails_with("TENON_NUM_THREADS is \"many\"", [] { queue{}; }));
  unsetenv("TENON_NUM_THREADS");
}

TEST(threads, stay_within_the_affinity_mask) {
  cpu_set_t before;
  cpu_set_t one;
  sched_getaffinity(0, sizeof(before), &before);
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  sched_setaffinity(0, sizeof(one), &one);
  EXPECT_EQ(queue().info().compute_units, 1);
  sched_setaffinity(0, sizeof(before), &before);
}

std::optional<int> quota_of(std::initializer_list<std::pair<const char*, const char*>> files) {
  const std::filesystem::path root =
      testing::TempDir() + "tenon-cgroup-" + std::to_string(getpid());
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  }
  const std::optional<int> quota = detail::cpu_quota(root);
  std::filesystem::remove_all(root);
  return quota;
}

TEST(threads, stay_within_the_control_groups_quota) {
  EXPECT_EQ(
      quota_of({{"proc/self/cgroup", "0::/\n"}, {"sys/fs/cgroup/cpu.max", "200000 100000\n"}}), 2);
  EXPECT_EQ(quota_of({{"proc/self/cgroup", "0::/\n"}, {"sys/fs/cgroup/cpu.max", "max 100000\n"}}),
            std::nullopt);
  EXPECT_EQ(quota_of({{"proc/self/cgroup", "0::/a/b\n"},
                      {"sys/fs/cgroup/a/cpu.max", "250000 100000\n"},
                      {"sys/fs/cgroup/a/b/cpu.max", "800000 100000\n"}}),
            3);
  EXPECT_EQ(quota_of({{"proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/job\n"},
                      {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n"},
                      {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}}),
            1);
  EXPECT_EQ(quota_of({}), std::nullopt);
}

}  // namespace
}  // namespace tenon::test
