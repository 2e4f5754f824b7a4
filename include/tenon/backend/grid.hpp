// The shape of a launch.
#pragma once

#include <cstddef>

#include "tenon/backend/device.hpp"
#include "tenon/core/utility.hpp"

namespace tenon {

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
TENON_API index_t check_launch(const device_info& device, const grid& groups,
                               const launch_options& options);
[[noreturn]] TENON_API void throw_not_compiled_for(const device_info& device, const char* call);
}  // namespace detail

}  // namespace tenon
