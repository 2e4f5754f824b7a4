// The default queue of sycl-tla's compatibility library.
#pragma once

#include <sycl/sycl.hpp>

namespace compat {

/// In order, on SYCL's default device.
inline ::sycl::queue get_default_queue() {
  // Never destroyed, since a static DeviceAllocation needs it at exit.
  static const auto* const queue = new ::sycl::queue(::sycl::property::queue::in_order{});
  return *queue;
}

/// Another in-order queue, which can use the default queue's memory.
inline ::sycl::queue create_queue() {
  const ::sycl::queue first = get_default_queue();
  return {first.get_context(), first.get_device(), ::sycl::property::queue::in_order{}};
}

inline void wait(::sycl::queue queue = get_default_queue()) { queue.wait(); }
inline void wait_and_throw(::sycl::queue queue = get_default_queue()) { queue.wait_and_throw(); }

}  // namespace compat
