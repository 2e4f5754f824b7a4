#pragma once

#include <sycl/sycl.hpp>

namespace cutlass {

/// Tenon asks the queue's device instead.
struct KernelHardwareInfo {
  int device_id = 0;
  int sm_count = 0;
  int max_active_clusters = 0;

  static int query_device_multiprocessor_count(int device_id = 0) {
    const ::sycl::device device =
        device_id == 0 ? ::sycl::device() : ::sycl::device::get_devices().at(device_id);
    return static_cast<int>(device.get_info<::sycl::info::device::max_compute_units>());
  }
};

}  // namespace cutlass
