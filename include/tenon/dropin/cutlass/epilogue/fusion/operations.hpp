#pragma once

namespace cutlass::epilogue::fusion {

/// D = alpha·sum + beta·C.
template <class Output, class Compute, class Source = Output, class Scalar = Compute>
struct LinearCombination {
  using ElementScalar = Scalar;
};

// Named only so that CollectiveBuilder can say that they are not covered.
template <class Output, class Compute, class... More>
struct ScaledAcc;
template <class Output, class Compute, class... More>
struct LinCombPerRowBias;
template <class Output, class Compute, class... More>
struct LinCombPerColBias;
template <template <class> class Activation, class Output, class Compute, class... More>
struct LinCombEltAct;

}  // namespace cutlass::epilogue::fusion
