// The pipelines that a build of the conformance suite runs on: TENON_TEST_PIPELINE names them.
#pragma once

#include <gtest/gtest.h>

#include <tenon/tenon.hpp>

#ifdef TENON_TEST_PTX
#include "sycl/run_kernel.hpp"
#endif

namespace tenon::test {

#ifdef TENON_GPU_COMPILER
/// The generic pipeline as on a GPU with little local memory. A CPU always gets this form.
struct compact_pipeline {
  template <class Call>
  static void run(const queue& q, const Call& call) {
    using tiles = detail::default_tiles<detail::generic_form::compact>;
    detail::run_generic_pipeline<tiles, detail::gpu_launcher>(q, call);
  }
};
#endif

using pipelines = testing::Types<TENON_TEST_PIPELINE>;

}  // namespace tenon::test
