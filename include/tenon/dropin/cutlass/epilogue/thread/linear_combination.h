// DefaultEpilogue's operation.
#pragma once

#include "tenon/dropin/detail/cutlass_epilogue.hpp"

namespace cutlass::epilogue::thread {

struct ScaleType {
  enum Kind : int {
    Default,
    NoBetaScaling,
    OnlyAlphaScaling,
    PerChannelScaling,
    OnlyAlphaPerChannelScaling,
    Nothing
  };
};

/// D = alpha·sum + beta·C.
template <class Output, int Count, class Accumulator = Output, class Compute = Output,
          ScaleType::Kind Scale = ScaleType::Default,
          FloatRoundStyle Round = FloatRoundStyle::round_to_nearest, class Source = Output>
struct LinearCombination {
  static_assert(
      Scale == ScaleType::Default,
      "Tenon's drop-in for sycl-tla does not cover this scaling: use ScaleType::Default.");

  using ElementOutput = Output;
  using ElementAccumulator = Accumulator;
  using ElementCompute = Compute;
  using Operation = fusion::LinearCombination<Output, Compute, Source, Compute, Round>;

  struct Params : ::tenon::detail::cutlass_scalars<Compute> {
    using scalars = ::tenon::detail::cutlass_scalars<Compute>;

    Params() = default;
    Params(Compute scale, Compute weight = Compute(0)) : scalars{scale, weight} {}
    Params(const Compute* scale, const Compute* weight = nullptr)
        : scalars{Compute(0), Compute(0), scale, weight} {}
  };
};

}  // namespace cutlass::epilogue::thread
