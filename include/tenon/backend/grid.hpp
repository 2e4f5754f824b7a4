// The shape of a launch.
#pragma once

#include <cstddef>

#include "tenon/backend/device.hpp"
#include "tenon/core/message.hpp"
#include "tenon/core/utility.hpp"

TENON_BEGIN_NAMESPACE

/// How many work-groups to run along each dimension. Any size is allowed, zero too.
struct grid {
  /// A template, so that braces accept sizes of any integer type.
  template <class X, class Y = int, class Z = int>
  constexpr grid(X x, Y y = 1, Z z = 1)
      : size{static_cast<index_t>(x), static_cast<index_t>(y), static_cast<index_t>(z)} {}

  index_t size[3];
};

struct launch_options {
  int sub_groups = 1;  ///< In each work-group: up to 32, or 16 on HIP.
  std::size_t local_memory_bytes = 0;
};

namespace detail {

/// Throws unless the device can run this launch. Returns the number of work-groups.
inline index_t check_launch(const device_info& device, const grid& groups,
                            const launch_options& options) {
  index_t count = 1;
  for (const index_t size : groups.size) {
    if (size < 0 || __builtin_mul_overflow(count, size, &count)) {
      reject("tenon::launch: the grid is ", groups.size[0], " x ", groups.size[1], " x ",
             groups.size[2],
             ", but its sizes must not be negative, and their product must fit 63 bits.");
    }
  }
  const int most_sub_groups = min(32, 1024 / device.sub_group_size);
  if (options.sub_groups < 1 || options.sub_groups > most_sub_groups) {
    reject("tenon::launch: sub_groups is ", options.sub_groups, ", but must be from 1 to ",
           most_sub_groups, " on ", device.id, ".");
  }
  if (options.local_memory_bytes > device.local_memory_bytes) {
    reject("tenon::launch: local_memory_bytes is ", options.local_memory_bytes,
           ", but a work-group on ", device.id, " can have at most ", device.local_memory_bytes,
           ".");
  }
  return count;
}

[[noreturn]] inline void throw_not_compiled_for(const device_info& device, const char* call) {
  // In the order of device_kind.
  constexpr const char* compilers[] = {"a compiler that is not given -fsycl", "nvcc",
                                       "a HIP compiler", "icpx -fsycl"};
  throw error(error_kind::unavailable,
              message(call, ": this kernel has no code for ", device.id, ". Compile its file with ",
                      compilers[static_cast<int>(device.kind)], "."));
}

}  // namespace detail

TENON_END_NAMESPACE
