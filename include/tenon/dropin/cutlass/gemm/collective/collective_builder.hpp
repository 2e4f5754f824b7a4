// A GEMM's operands. Tile, cluster, stages and alignment are accepted, and left to Tenon.
#pragma once

#include <type_traits>

#include "tenon/dropin/cutlass/layout/matrix.h"
#include "tenon/dropin/detail/cutlass_elements.hpp"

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
  static_assert(::tenon::detail::covers_elements<A, Accumulator> &&
                    std::is_same_v<::tenon::detail::own_type<A>, ::tenon::detail::own_type<B>>,
                "Tenon's drop-in for sycl-tla does not cover these types: A and B must both be "
                "float, half_t, bfloat16_t, tfloat32_t or double, with floating sums. tenon::gemm "
                "has the 8-bit types.");
  static_assert(!std::is_same_v<Accumulator, double> || std::is_same_v<A, double>,
                "Tenon's drop-in for sycl-tla does not cover sums in double of narrower operands.");
  static_assert(
      std::is_same_v<Schedule, KernelScheduleAuto>,
      "Tenon's drop-in for sycl-tla does not cover this schedule: use KernelScheduleAuto.");

  struct CollectiveOp {
    using ArchTag = Arch;
    using TileShape = Tile;
    using ElementA = A;
    using ElementB = B;
    using ElementAccumulator = Accumulator;
    using StrideA = TagToStrideA_t<LayoutA>;
    using StrideB = TagToStrideB_t<LayoutB>;

    struct Arguments {
      const A* ptr_A = nullptr;
      StrideA dA{};
      const B* ptr_B = nullptr;
      StrideB dB{};
    };
  };
};

}  // namespace cutlass::gemm::collective
