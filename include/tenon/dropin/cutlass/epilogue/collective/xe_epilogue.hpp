// A GEMM's result, spelt out for Intel's GPUs. Tiles and copies are accepted, and left to Tenon.
#pragma once

#include <type_traits>

#include "tenon/dropin/cute/atom/copy_atom.hpp"
#include "tenon/dropin/cutlass/layout/matrix.h"
#include "tenon/dropin/detail/cutlass_epilogue.hpp"

namespace cutlass::epilogue {

struct IntelXeGeneric {};
struct IntelXeXMX16 {};

// Named only so that CollectiveEpilogue can say that they are not covered.
struct IntelXeGenericGroup;
struct IntelXeXMX16Group;

namespace collective {

template <class Policy, class... Arguments>
struct CollectiveEpilogue {
  static_assert(!std::is_same_v<Policy, Policy>,
                "Tenon's drop-in for sycl-tla does not cover this CollectiveEpilogue: use "
                "IntelXeGeneric with its 9 further arguments, or IntelXeXMX16 with its 12.");
};

template <class Tile, class EpilogueTile, class C, class StrideC, class D, class StrideD,
          class Callbacks, class Load, class Store>
struct CollectiveEpilogue<IntelXeGeneric, Tile, EpilogueTile, C, StrideC, D, StrideD, Callbacks,
                          Load, Store>
    : ::tenon::detail::cutlass_epilogue<C, StrideC, D, StrideD, Callbacks> {};

template <class Tile, class C, class StrideC, class D, class StrideD, class Callbacks, class Load,
          class SmemLayoutC, class SmemLoad, class Store, class SmemLayoutD, class SmemStore>
struct CollectiveEpilogue<IntelXeXMX16, Tile, C, StrideC, D, StrideD, Callbacks, Load, SmemLayoutC,
                          SmemLoad, Store, SmemLayoutD, SmemStore>
    : ::tenon::detail::cutlass_epilogue<C, StrideC, D, StrideD, Callbacks> {};

}  // namespace collective
}  // namespace cutlass::epilogue
