// Running a raw SYCL kernel on the test's device. conda-forge's DPC++ has no CUDA adapter, so with
// TENON_TEST_PTX the device's pass is assembled apart, and the host launches it by name.
#pragma once

#include <cstddef>
#include <sycl/sycl.hpp>
#include <tenon/pipeline/pipelines.hpp>
#include <tenon/tiles.hpp>
#include <typeinfo>

#include "support/device.hpp"
#include "sycl/cuda_module.hpp"

namespace tenon::test {

using local_lines = sycl::local_accessor<detail::local_line>;

/// All but the first of its parameters are 0, which is what lets the host launch it.
template <class Body>
struct entry {
  const Body* body;
  local_lines local;

  void operator()(sycl::nd_item<1> item) const { (*body)(item, local); }
};

/// Calls body(item, local memory) in `groups` work-groups of `size`, and waits.
template <class Body>
void run_kernel(const Body& body, std::size_t groups, std::size_t size, std::size_t local_bytes) {
  const queue& q = test_queue();
  const buffer<std::byte> copy(q, sizeof(Body));
  q.copy(copy.data(), reinterpret_cast<const std::byte*>(&body), sizeof(Body));
  q.wait();
  const auto* const on_device = reinterpret_cast<const Body*>(copy.data());
#if defined(TENON_TEST_PTX) && !defined(__SYCL_DEVICE_ONLY__)
  static const cuda_module module(TENON_TEST_PTX);
  module.launch(q, typeid(entry<Body>), {groups, 1, size, local_bytes}, {&on_device});
  q.wait();
#else
  sycl_queue(q)
      .submit([&](sycl::handler& handler) {
        const local_lines local(local_bytes / sizeof(detail::local_line) + 1, handler);
        handler.parallel_for(sycl::nd_range<1>(groups * size, size), entry<Body>{on_device, local});
      })
      .wait_and_throw();
#endif
}

template <class Kernel>
struct on_sycl_sub_group {
  Kernel kernel;
  int* size_seen;

  void operator()(sycl::nd_item<1> item, const local_lines& local) const {
    *size_seen = static_cast<int>(item.get_sub_group().get_local_linear_range());
    kernel(item.get_sub_group(), detail::bytes_of(local));
  }
};

/// Calls kernel(sub-group, local memory) on sub-groups of test_lanes(). Unless that is a whole one,
/// each is a work-group.
template <class Kernel>
void run_on_sub_groups(const Kernel& kernel, int count = 1, std::size_t local_bytes = 0) {
  const buffer<int> size_seen(test_queue(), 1);
  const int together = test_lanes() % 8 == 0 ? count : 1;
  run_kernel(on_sycl_sub_group<Kernel>{kernel, size_seen.data()}, count / together,
             together * test_lanes(), local_bytes);
  if (size_seen.to_host().front() != test_lanes())
    throw std::runtime_error("the device did not give the sub-group size under test");
}

template <class Kernel>
struct as_launched {
  Kernel kernel;
  grid groups;

  void operator()(sycl::nd_item<1> item, const local_lines& local) const {
    detail::sycl_entry<Kernel>{kernel, groups, 0, local}.run(item);
  }
};

/// SYCL's pipeline for NVIDIA's GPUs, on a CUDA queue.
struct ptx_pipeline {
  template <class Call>
  static void run(const queue& q, const Call& call) {
    using tiles = detail::default_tiles<detail::generic_form::sycl_warps>;
    detail::run_generic_pipeline<tiles, ptx_pipeline>(q, call);
  }

  template <class Kernel>
  static void launch(const queue& q, const grid& groups, const Kernel& kernel,
                     const launch_options& options) {
    run_kernel(as_launched<Kernel>{kernel, groups}, detail::check_launch(q.info(), groups, options),
               options.sub_groups * q.info().sub_group_size, options.local_memory_bytes);
  }
};

}  // namespace tenon::test
