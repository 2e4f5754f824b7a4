// What all of sycl-tla's ways to describe a GEMM's result come to.
#pragma once

#include <type_traits>

#include "tenon/dropin/cutlass/epilogue/fusion/operations.hpp"
#include "tenon/dropin/detail/cutlass_elements.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// An operation's types and activation. One that is not covered has types that raise no more
/// errors.
template <class Fusion, class = void>
struct fusion_traits : ::cutlass::epilogue::fusion::LinearCombination<double, float> {
  static constexpr bool covered = false;
  static constexpr activation kind = activation::none;
};

template <class Output, class Compute, class Source, class Scalar, ::cutlass::FloatRoundStyle Round>
struct fusion_traits<
    ::cutlass::epilogue::fusion::LinearCombination<Output, Compute, Source, Scalar, Round>>
    : ::cutlass::epilogue::fusion::LinearCombination<Output, Compute, Source, Scalar, Round> {
  static constexpr bool covered = true;
  static constexpr activation kind = activation::none;
};

template <template <class> class Activation, class Output, class Compute, class Source,
          class Scalar, ::cutlass::FloatRoundStyle Round>
struct fusion_traits<
    ::cutlass::epilogue::fusion::LinCombEltAct<Activation, Output, Compute, Source, Scalar, Round>,
    std::enable_if_t<is_one_of<
        Activation<float>, ::cutlass::epilogue::thread::Identity<float>,
        ::cutlass::epilogue::thread::ReLu<float>, ::cutlass::epilogue::thread::GELU<float>,
        ::cutlass::epilogue::thread::GELU_taylor<float>, ::cutlass::epilogue::thread::SiLu<float>>>>
    : ::cutlass::epilogue::fusion::LinearCombination<Output, Compute, Source, Scalar, Round> {
  static constexpr bool covered = true;
  static constexpr activation kind = Activation<float>::kind;
};

template <class Policy, class Fusion, class... Tiles>
struct fusion_traits<::cutlass::epilogue::fusion::FusionCallbacks<Policy, Fusion, Tiles...>>
    : fusion_traits<Fusion> {};

template <class Scalar>
struct cutlass_scalars {
  Scalar alpha = Scalar(1);
  Scalar beta = Scalar(0);
  /// In the device's memory. Each that is not null replaces its value.
  const Scalar* alpha_ptr = nullptr;
  const Scalar* beta_ptr = nullptr;
};

/// C may be void.
template <class C, class StepsC, class D, class StepsD, class Fusion,
          class Accumulator = typename fusion_traits<Fusion>::ElementCompute,
          class Scalars = cutlass_scalars<typename fusion_traits<Fusion>::ElementScalar>>
class cutlass_epilogue {
  using traits = fusion_traits<Fusion>;
  using source = std::conditional_t<std::is_void_v<C>, D, C>;

 public:
  using ElementC = C;
  using ElementD = D;
  using ElementOutput = D;
  using ElementAccumulator = Accumulator;
  using ElementCompute = typename traits::ElementCompute;
  using ElementScalar = typename traits::ElementScalar;
  using StrideC = StepsC;
  using StrideD = StepsD;
  static constexpr activation activation_kind = traits::kind;

  static_assert(traits::covered,
                "Tenon's drop-in for sycl-tla does not cover this epilogue: use "
                "fusion::LinearCombination, or fusion::LinCombEltAct with Identity, ReLu, GELU, "
                "GELU_taylor or SiLu. tenon::gemm has bias.");
  static_assert(
      covers_elements<source, D, typename traits::ElementOutput, ElementCompute, ElementScalar>,
      "Tenon's drop-in for sycl-tla does not cover these types: C, D, alpha and beta must "
      "be float, half_t, bfloat16_t or double.");
  static_assert(traits::RoundStyle == ::cutlass::FloatRoundStyle::round_to_nearest,
                "Tenon's drop-in for sycl-tla does not cover this rounding: use round_to_nearest.");
  static_assert((is_one_of<own_type<typename traits::ElementOutput>, own_type<D>, double> ||
                 (std::is_same_v<typename traits::ElementOutput, float> &&
                  !std::is_same_v<D, double>)) &&
                    (std::is_void_v<C> || !std::is_void_v<typename traits::ElementSource>),
                "Tenon's drop-in for sycl-tla does not cover an operation that narrows D or leaves "
                "out C: give it the collective's types.");

  struct Arguments {
    Scalars thread{};
    const source* ptr_C = nullptr;
    StrideC dC{};
    D* ptr_D = nullptr;
    StrideD dD{};
  };
};

}  // namespace detail
TENON_END_NAMESPACE
