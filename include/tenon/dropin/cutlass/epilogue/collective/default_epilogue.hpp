// A GEMM's result, spelt out for any device.
#pragma once

#include <type_traits>

#include "tenon/dropin/cutlass/epilogue/thread/linear_combination.h"
#include "tenon/dropin/cutlass/gemm/dispatch_policy.hpp"
#include "tenon/dropin/cutlass/layout/matrix.h"

namespace cutlass::epilogue::collective {

template <class C, class StrideC, class StrideD, class ThreadOp, class Schedule>
struct DefaultEpilogue
    : ::tenon::detail::cutlass_epilogue<
          C, StrideC, typename ThreadOp::ElementOutput, StrideD, typename ThreadOp::Operation,
          typename ThreadOp::ElementAccumulator, typename ThreadOp::Params> {
  static_assert(
      std::is_same_v<Schedule, gemm::EpilogueDefault>,
      "Tenon's drop-in for sycl-tla does not cover this schedule: use gemm::EpilogueDefault.");

  using ThreadEpilogueOp = ThreadOp;
};

}  // namespace cutlass::epilogue::collective
