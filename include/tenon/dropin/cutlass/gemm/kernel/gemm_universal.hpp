// A GEMM's arguments.
#pragma once

#include <tuple>
#include <type_traits>

#include "tenon/dropin/cute/tensor.hpp"
#include "tenon/dropin/cutlass/kernel_hardware_info.h"

namespace cutlass::gemm {

enum class GemmUniversalMode : int {
  kGemm,
  kGemmSplitKParallel,
  kBatched,
  kArray,
  kGrouped,
  kInvalid
};

struct PersistentScheduler {};
struct StreamKScheduler {};
struct GroupScheduler {};

namespace kernel {

template <class Shape, class Mainloop, class Epilogue, class Scheduler = void>
struct GemmUniversal {
  static_assert(std::tuple_size_v<Shape> == 3 || std::tuple_size_v<Shape> == 4,
                "Tenon's drop-in for sycl-tla does not cover this problem shape: use "
                "Shape<int, int, int> for M, N and K, and a fourth int for a batch.");
  static_assert(std::is_void_v<Scheduler> || std::is_same_v<Scheduler, PersistentScheduler>,
                "Tenon's drop-in for sycl-tla does not cover this tile scheduler: leave it out.");

  using ProblemShape = Shape;
  using CollectiveMainloop = Mainloop;
  using CollectiveEpilogue = Epilogue;
  using ArchTag = typename Mainloop::ArchTag;
  using TileShape = typename Mainloop::TileShape;
  using ElementA = typename Mainloop::ElementA;
  using ElementB = typename Mainloop::ElementB;
  using ElementC = typename Epilogue::ElementC;
  using ElementD = typename Epilogue::ElementD;
  using ElementAccumulator = typename Mainloop::ElementAccumulator;
  using StrideA = typename Mainloop::StrideA;
  using StrideB = typename Mainloop::StrideB;
  using StrideC = typename Epilogue::StrideC;
  using StrideD = typename Epilogue::StrideD;
  using MainloopArguments = typename Mainloop::Arguments;
  using EpilogueArguments = typename Epilogue::Arguments;
  struct TileSchedulerArguments {};

  struct Arguments {
    GemmUniversalMode mode{};
    ProblemShape problem_shape{};
    MainloopArguments mainloop{};
    EpilogueArguments epilogue{};
    KernelHardwareInfo hw_info{};
    TileSchedulerArguments scheduler{};
  };
};

}  // namespace kernel
}  // namespace cutlass::gemm
