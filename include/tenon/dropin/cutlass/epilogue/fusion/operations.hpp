// What an epilogue computes.
#pragma once

#include "tenon/dropin/cutlass/epilogue/thread/activation.h"
#include "tenon/dropin/cutlass/numeric_types.h"

namespace cutlass::epilogue::fusion {

/// D = alpha·sum + beta·C.
template <class Output, class Compute, class Source = Output, class Scalar = Compute,
          FloatRoundStyle Round = FloatRoundStyle::round_to_nearest>
struct LinearCombination {
  using ElementOutput = Output;
  using ElementCompute = Compute;
  using ElementSource = Source;
  using ElementScalar = Scalar;
  static constexpr FloatRoundStyle RoundStyle = Round;
};

/// D = activation(alpha·sum + beta·C).
template <template <class> class Activation, class Output, class Compute, class Source = Output,
          class Scalar = Compute, FloatRoundStyle Round = FloatRoundStyle::round_to_nearest>
struct LinCombEltAct : LinearCombination<Output, Compute, Source, Scalar, Round> {};

/// Ties an operation to a tiling, which Tenon ignores.
template <class Policy, class Operation, class Tile, class EpilogueTile, class... More>
struct FusionCallbacks {};

// Named only so that the collectives can say that they are not covered.
template <class Output, class Compute, class... More>
struct ScaledAcc;
template <class Output, class Compute, class Bias = Output, class Source = Output,
          class Scalar = Compute, int Alignment = 0,
          FloatRoundStyle Round = FloatRoundStyle::round_to_nearest>
struct LinCombPerRowBias;
template <class Output, class Compute, class Bias = Output, class Source = Output,
          class Scalar = Compute, int Alignment = 0,
          FloatRoundStyle Round = FloatRoundStyle::round_to_nearest>
struct LinCombPerColBias;
template <class Output, class Compute, class Store, class Source = Output, class Scalar = Compute,
          FloatRoundStyle Round = FloatRoundStyle::round_to_nearest>
struct LinCombSoftmaxRow;
template <class Output, class Compute, class Store, class Source = Output, class Scalar = Compute,
          FloatRoundStyle Round = FloatRoundStyle::round_to_nearest>
struct LinCombSplitK;
template <class AuxLayout, template <class> class Activation, class Output, class Compute,
          class Aux = Output, class Source = Output, class Scalar = Compute, int AuxAlignment = 0,
          FloatRoundStyle Round = FloatRoundStyle::round_to_nearest>
struct LinCombDeEltAct;
template <class AuxLayout, template <class> class Activation, class Output, class Compute,
          class Aux = Output, class Bias = Output, class Source = Output, class Scalar = Compute,
          int AuxAlignment = 0, int BiasAlignment = 0,
          FloatRoundStyle Round = FloatRoundStyle::round_to_nearest>
struct LinCombPerRowBiasEltActAux;

}  // namespace cutlass::epilogue::fusion
