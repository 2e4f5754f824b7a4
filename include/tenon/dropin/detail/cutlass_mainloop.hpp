// What all of sycl-tla's ways to describe a GEMM's operands come to.
#pragma once

#include <type_traits>

#include "tenon/dropin/detail/cutlass_elements.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

template <class Arch, class Tile, class A, class StepsA, class B, class StepsB, class Accumulator>
struct cutlass_mainloop {
  static_assert(covers_elements<A, Accumulator> && std::is_same_v<own_type<A>, own_type<B>>,
                "Tenon's drop-in for sycl-tla does not cover these types: A and B must both be "
                "float, half_t, bfloat16_t, tfloat32_t or double, with floating sums. tenon::gemm "
                "has the 8-bit types.");
  static_assert(!std::is_same_v<Accumulator, double> || std::is_same_v<A, double>,
                "Tenon's drop-in for sycl-tla does not cover sums in double of narrower operands.");

  using ArchTag = Arch;
  using TileShape = Tile;
  using ElementA = A;
  using ElementB = B;
  using ElementAccumulator = Accumulator;
  using StrideA = StepsA;
  using StrideB = StepsB;

  struct Arguments {
    const A* ptr_A = nullptr;
    StrideA dA{};
    const B* ptr_B = nullptr;
    StrideB dB{};
  };
};

}  // namespace detail
TENON_END_NAMESPACE
