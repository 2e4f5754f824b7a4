// How many CPUs this process may use.
#pragma once

#include <filesystem>
#include <optional>

#include "tenon/core/macros.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// The tightest limit on CPU time among this process's control groups, in whole CPUs, rounded up.
/// `root` is where /proc and /sys are found.
TENON_API std::optional<int> cpu_quota(const std::filesystem::path& root);

/// TENON_NUM_THREADS, or else the least of the affinity mask, the quota and OpenMP's own setting.
int default_thread_count();

inline constexpr int most_threads = 1024;

}  // namespace detail
TENON_END_NAMESPACE
