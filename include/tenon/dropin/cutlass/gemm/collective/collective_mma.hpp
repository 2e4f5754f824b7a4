// A GEMM's operands, spelt out. Tiles, stages and copies are accepted, and left to Tenon.
#pragma once

#include <type_traits>

#include "tenon/dropin/cute/atom/copy_atom.hpp"
#include "tenon/dropin/cute/atom/mma_atom.hpp"
#include "tenon/dropin/cutlass/gemm/dispatch_policy.hpp"
#include "tenon/dropin/cutlass/layout/matrix.h"
#include "tenon/dropin/detail/cutlass_mainloop.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

template <class Policy>
inline constexpr bool is_plain_xe_mainloop = false;
template <int Stages>
inline constexpr bool is_plain_xe_mainloop<::cutlass::gemm::MainloopXeL1Staged<Stages>> = true;
template <int Stages>
inline constexpr bool is_plain_xe_mainloop<::cutlass::gemm::MainloopIntelXeXMX16<Stages>> = true;

template <class Policy>
using arch_of_mainloop = std::conditional_t<is_plain_xe_mainloop<Policy>, ::cutlass::arch::IntelXe,
                                            ::cutlass::arch::Agnostic>;

}  // namespace detail
TENON_END_NAMESPACE

namespace cutlass::gemm::collective {

template <class Policy, class Tile, class A, class StrideA, class B, class StrideB, class Mma,
          class CopyA, class SmemLayoutA, class SmemCopyA, class TransformA, class CopyB,
          class SmemLayoutB, class SmemCopyB, class TransformB>
struct CollectiveMma
    : ::tenon::detail::cutlass_mainloop<::tenon::detail::arch_of_mainloop<Policy>, Tile, A, StrideA,
                                        B, StrideB, typename Mma::ValTypeC> {
  static_assert(
      ::tenon::detail::is_plain_xe_mainloop<Policy> ||
          std::is_same_v<Policy, MainloopDeviceAgnostic>,
      "Tenon's drop-in for sycl-tla does not cover this main loop: use MainloopXeL1Staged, "
      "MainloopIntelXeXMX16 or MainloopDeviceAgnostic, with the default schedule.");
  static_assert(std::is_same_v<::tenon::detail::own_type<A>,
                               ::tenon::detail::own_type<typename Mma::ValTypeA>> &&
                    std::is_same_v<::tenon::detail::own_type<B>,
                                   ::tenon::detail::own_type<typename Mma::ValTypeB>>,
                "Tenon's drop-in for sycl-tla does not cover converted operands: give the MMA atom "
                "the types of A and B.");
  static_assert(
      std::is_same_v<TransformA, ::cute::identity> && std::is_same_v<TransformB, ::cute::identity>,
      "Tenon's drop-in for sycl-tla does not cover transformed operands: use cute::identity.");

  using DispatchPolicy = Policy;
  using TiledMma = Mma;
};

}  // namespace cutlass::gemm::collective
