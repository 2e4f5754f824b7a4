// A GEMM's result. Tiles, cluster and alignment are accepted, and left to Tenon.
#pragma once

#include <type_traits>

#include "tenon/dropin/cutlass/layout/matrix.h"
#include "tenon/dropin/detail/cutlass_epilogue.hpp"

namespace cutlass::epilogue::collective {

struct EpilogueTileAuto {};
struct EpilogueScheduleAuto {};

/// C may be void.
template <class Arch, class OpClass, class Tile, class Cluster, class EpilogueTile,
          class Accumulator, class Compute, class C, class LayoutC, int AlignmentC, class D,
          class LayoutD, int AlignmentD, class Schedule,
          class Fusion = fusion::LinearCombination<D, Compute, C>>
struct CollectiveBuilder {
  static_assert(::tenon::detail::covers_target<Arch, OpClass>,
                "Tenon's drop-in for sycl-tla does not cover this architecture or operator class: "
                "use arch::Agnostic with arch::OpMultiplyAdd.");
  static_assert(
      std::is_same_v<Schedule, EpilogueScheduleAuto>,
      "Tenon's drop-in for sycl-tla does not cover this schedule: use EpilogueScheduleAuto.");

  using CollectiveOp =
      ::tenon::detail::cutlass_epilogue<C, ::cutlass::detail::TagToStrideC_t<LayoutC>, D,
                                        ::cutlass::detail::TagToStrideC_t<LayoutD>, Fusion,
                                        Accumulator>;
};

}  // namespace cutlass::epilogue::collective
