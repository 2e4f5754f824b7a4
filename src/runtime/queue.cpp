#include "tenon/backend/queue.hpp"

#include <algorithm>
#include <mutex>
#include <string>
#include <vector>

#include "runtime/cpu_device.hpp"
#include "runtime/cpu_quota.hpp"
#include "runtime/environment.hpp"
#include "tenon/core/message.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

#ifdef TENON_WITH_CUDA
gpu_driver cuda_driver();
#endif

namespace {

struct driver_list {
  std::mutex mutex;
  std::vector<gpu_driver> drivers{
#ifdef TENON_WITH_CUDA
      cuda_driver()
#endif
  };
};

driver_list& registry() {
  static driver_list list;
  return list;
}

std::vector<gpu_driver> known_drivers() {
  const std::scoped_lock lock(registry().mutex);
  return registry().drivers;
}

std::shared_ptr<device> open_gpu(std::string_view id, std::string_view family, int ordinal,
                                 const queue_options& options) {
  std::string reason = family == "cuda" ? "this build of Tenon has no CUDA (TENON_CUDA was off)"
                                        : "no part of this program was built by a HIP compiler";
  for (const gpu_driver& driver : known_drivers()) {
    if (family != driver.name) continue;
    reason.clear();
    const int count = driver.count(reason);
    if (ordinal < count) return driver.open(ordinal, options);
    if (reason.empty())
      reason = message("this machine has ", count, " of that kind, numbered from 0");
  }
  throw error(error_kind::unavailable,
              message("tenon::queue: there is no device \"", id, "\": ", reason, "."));
}

std::shared_ptr<device> open_device(std::string_view id, const queue_options& options) {
  if (options.threads < 0 || options.threads > most_threads) {
    reject("tenon::queue: threads is ", options.threads, ", but must be from 1 to ", most_threads,
           ", or 0 for the default.");
  }
  if (id == "cpu") return open_cpu(options);
  if (id.starts_with("sycl")) {
    reject(
        "tenon::queue: a SYCL queue has no name. Make it from a sycl::queue, in a file that is "
        "compiled with -fsycl.");
  }
  const std::size_t colon = id.find(':');
  const std::string_view family = id.substr(0, colon);
  const auto ordinal = colon == std::string_view::npos ? 0 : parse_count(id.substr(colon + 1));
  if ((family != "cuda" && family != "hip") || !ordinal) {
    reject("tenon::queue: \"", id, "\" names no device. Use cpu, cuda, cuda:N, hip or hip:N.");
  }
  return open_gpu(id, family, *ordinal, options);
}

}  // namespace

bool register_driver(const gpu_driver& driver) {
  const std::scoped_lock lock(registry().mutex);
  auto& drivers = registry().drivers;
  const auto same_name = [&](const gpu_driver& other) {
    return std::string_view(other.name) == driver.name;
  };
  if (std::ranges::none_of(drivers, same_name)) drivers.push_back(driver);
  return true;
}

}  // namespace detail

queue::queue(std::string_view device, const queue_options& options)
    : device_(detail::open_device(device, options)) {}

std::vector<device_info> devices() {
  std::vector<device_info> found{detail::open_cpu({})->info()};
  for (const detail::gpu_driver& driver : detail::known_drivers()) {
    std::string reason;
    const int count = driver.count(reason);
    for (int ordinal = 0; ordinal < count; ++ordinal) found.push_back(driver.describe(ordinal));
  }
  return found;
}

TENON_END_NAMESPACE
