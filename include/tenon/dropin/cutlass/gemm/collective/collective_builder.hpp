// A GEMM's operands. Tile, cluster, stages and alignment are accepted, and left to Tenon.
#pragma once

#include <type_traits>

#include "tenon/dropin/cutlass/gemm/collective/collective_mma.hpp"

namespace cutlass::gemm::collective {

struct StageCountAuto {};
template <int Count>
struct StageCount {};
template <int Bytes>
struct StageCountAutoCarveout {};
struct KernelScheduleAuto {};

template <class Arch, class OpClass, class A, class LayoutA, int AlignmentA, class B, class LayoutB,
          int AlignmentB, class Accumulator, class Tile, class Cluster, class Stages,
          class Schedule>
struct CollectiveBuilder {
  static_assert(::tenon::detail::covers_target<Arch, OpClass>,
                "Tenon's drop-in for sycl-tla does not cover this architecture or operator class: "
                "use arch::Agnostic with arch::OpMultiplyAdd.");
  static_assert(
      ::tenon::detail::is_one_of<Schedule, KernelScheduleAuto, KernelXe>,
      "Tenon's drop-in for sycl-tla does not cover this schedule: use KernelScheduleAuto.");

  using CollectiveOp = ::tenon::detail::cutlass_mainloop<Arch, Tile, A, TagToStrideA_t<LayoutA>, B,
                                                         TagToStrideB_t<LayoutB>, Accumulator>;
};

}  // namespace cutlass::gemm::collective
