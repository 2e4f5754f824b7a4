// A GEMM's result.
#pragma once

#include <type_traits>

#include "tenon/dropin/cutlass/epilogue/fusion/operations.hpp"
#include "tenon/dropin/cutlass/layout/matrix.h"
#include "tenon/dropin/detail/cutlass_elements.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// The type of alpha and beta, and whether the epilogue is covered at all.
template <class Fusion>
struct scalar_of : std::false_type {
  using type = float;
};

template <class Output, class Compute, class Source, class Scalar>
struct scalar_of<::cutlass::epilogue::fusion::LinearCombination<Output, Compute, Source, Scalar>>
    : std::true_type {
  using type = Scalar;
};

}  // namespace detail
TENON_END_NAMESPACE

namespace cutlass::epilogue::collective {

struct EpilogueTileAuto {};
struct EpilogueScheduleAuto {};

/// C may be void.
template <class Arch, class OpClass, class Tile, class Cluster, class EpilogueTile,
          class Accumulator, class Compute, class C, class LayoutC, int AlignmentC, class D,
          class LayoutD, int AlignmentD, class Schedule,
          class Fusion = fusion::LinearCombination<D, Compute, C>>
struct CollectiveBuilder {
  using Source = std::conditional_t<std::is_void_v<C>, D, C>;
  using Scalar = typename ::tenon::detail::scalar_of<Fusion>::type;

  static_assert(::tenon::detail::scalar_of<Fusion>::value,
                "Tenon's drop-in for sycl-tla does not cover this epilogue: use "
                "fusion::LinearCombination. tenon::gemm has bias and activations.");
  static_assert(::tenon::detail::covers_target<Arch, OpClass>,
                "Tenon's drop-in for sycl-tla does not cover this architecture or operator class: "
                "use arch::Agnostic with arch::OpMultiplyAdd.");
  static_assert(
      ::tenon::detail::covers_elements<Source, D, Compute, Scalar>,
      "Tenon's drop-in for sycl-tla does not cover these types: C, D, alpha and beta must "
      "be float, half_t, bfloat16_t or double.");
  static_assert(
      std::is_same_v<Schedule, EpilogueScheduleAuto>,
      "Tenon's drop-in for sycl-tla does not cover this schedule: use EpilogueScheduleAuto.");

  struct CollectiveOp {
    using ElementC = C;
    using ElementD = D;
    using ElementOutput = D;
    using ElementAccumulator = Accumulator;
    using ElementCompute = Compute;
    using ElementScalar = Scalar;
    using StrideC = ::cutlass::detail::TagToStrideC_t<LayoutC>;
    using StrideD = ::cutlass::detail::TagToStrideC_t<LayoutD>;

    struct Scalars {
      Scalar alpha = Scalar(1);
      Scalar beta = Scalar(0);
      /// In the device's memory. Each that is not null replaces its value.
      const Scalar* alpha_ptr = nullptr;
      const Scalar* beta_ptr = nullptr;
    };

    struct Arguments {
      Scalars thread{};
      const Source* ptr_C = nullptr;
      StrideC dC{};
      D* ptr_D = nullptr;
      StrideD dD{};
    };
  };
};

}  // namespace cutlass::epilogue::collective
