// The names that choose among sycl-tla's main loops.
#pragma once

#include "tenon/dropin/cutlass/cutlass.h"

namespace cutlass::gemm {

struct KernelXe {};
struct EpilogueDefault {};

struct MainloopDeviceAgnostic {};
template <int Stages, class Schedule = KernelXe>
struct MainloopXeL1Staged {};
template <int Stages, class Schedule = KernelXe>
struct MainloopIntelXeXMX16 {};

// Named only so that the collectives can say that they are not covered.
struct KernelXeCooperative;
struct KernelXePtrArrayCooperative;
struct EpilogueTransposed;
template <int Stages, class... More>
struct MainloopXeL1StagedGroup;
template <int Stages, class... More>
struct MainloopIntelXeXMX16Group;
template <int Stages, class... More>
struct MainloopIntelXeXMX16MixedPrecision;
template <int Stages>
struct MainloopIntelW8A8;

}  // namespace cutlass::gemm
