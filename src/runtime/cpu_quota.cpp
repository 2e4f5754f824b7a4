#include "runtime/cpu_quota.hpp"

#include <omp.h>
#include <sched.h>

#include <algorithm>
#include <fstream>
#include <string>

#include "runtime/environment.hpp"
#include "tenon/core/message.hpp"
#include "tenon/core/utility.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
namespace {

/// One group's own limit, from version 2's cpu.max or version 1's pair of files.
std::optional<int> quota_in(const std::filesystem::path& group) {
  long long quota = 0;
  long long period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::min<long long>(ceil_div(quota, period), most_threads));
}

int cpus_in_mask() {
  cpu_set_t mask;
  // If OpenMP binds threads, this one's mask is only its own place, and OpenMP remembers the whole.
  if (omp_get_proc_bind() != omp_proc_bind_false || sched_getaffinity(0, sizeof(mask), &mask) != 0)
    return omp_get_num_procs();
  return CPU_COUNT(&mask);
}

}  // namespace

std::optional<int> cpu_quota(const std::filesystem::path& root) {
  std::optional<int> tightest;
  const auto consider = [&](const std::filesystem::path& group) {
    if (const auto quota = quota_in(group)) tightest = std::min(*quota, tightest.value_or(*quota));
  };
  std::ifstream groups(root / "proc/self/cgroup");
  // Each line is "number:controllers:path"; version 2 lists no controllers.
  for (std::string line; std::getline(groups, line);) {
    const std::size_t first = line.find(':');
    const std::size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string controllers = line.substr(first + 1, second - first - 1);
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos)
      continue;
    // A container may see its own group as the root, so every level counts.
    std::filesystem::path group = root / "sys/fs/cgroup" / (controllers.empty() ? "" : "cpu");
    consider(group);
    for (const auto& level : std::filesystem::path(line.substr(second + 1)).relative_path()) {
      consider(group /= level);
    }
  }
  return tightest;
}

int default_thread_count() {
  if (const auto text = read_environment("TENON_NUM_THREADS")) {
    const auto count = parse_count(*text);
    if (!count || *count == 0 || *count > most_threads) {
      reject("tenon: TENON_NUM_THREADS is \"", *text, "\", but must be a number from 1 to ",
             most_threads, ".");
    }
    return *count;
  }
  static const int quota = cpu_quota("/").value_or(most_threads);
  return std::min({cpus_in_mask(), omp_get_max_threads(), quota});
}

}  // namespace detail
TENON_END_NAMESPACE
