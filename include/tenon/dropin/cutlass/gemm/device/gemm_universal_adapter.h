// sycl-tla's handle for running a GEMM.
#pragma once

#ifndef SYCL_LANGUAGE_VERSION
#error "Tenon's drop-in for sycl-tla does not cover compilers other than SYCL's: pass -fsycl."
#endif

#include <cstddef>
#include <cstdio>
#include <optional>
#include <sycl/sycl.hpp>
#include <type_traits>

#include "tenon/dropin/cute/util/compat.hpp"
#include "tenon/dropin/cutlass/gemm/kernel/gemm_universal.hpp"
#include "tenon/dropin/cutlass/layout/matrix.h"
#include "tenon/dropin/detail/cutlass_gemm.hpp"

namespace cutlass::gemm::device {

template <class Kernel>
class GemmUniversalAdapter {
  template <class Stride, int Mode>
  using LayoutIfUnit =
      std::conditional_t<std::is_same_v<std::tuple_element_t<Mode, Stride>, ::cute::_1>,
                         layout::RowMajor, layout::ColumnMajor>;

 public:
  using GemmKernel = Kernel;
  using Arguments = typename Kernel::Arguments;
  using CollectiveMainloop = typename Kernel::CollectiveMainloop;
  using CollectiveEpilogue = typename Kernel::CollectiveEpilogue;
  using ArchTag = typename Kernel::ArchTag;
  using TileShape = typename Kernel::TileShape;
  using ElementA = typename Kernel::ElementA;
  using ElementB = typename Kernel::ElementB;
  using ElementC = typename Kernel::ElementC;
  using ElementD = typename Kernel::ElementD;
  using ElementAccumulator = typename Kernel::ElementAccumulator;
  using LayoutA = LayoutIfUnit<typename Kernel::StrideA, 1>;
  using LayoutB = LayoutIfUnit<typename Kernel::StrideB, 0>;
  using LayoutC = LayoutIfUnit<typename Kernel::StrideC, 1>;
  using LayoutD = LayoutIfUnit<typename Kernel::StrideD, 1>;

  /// Any size, stride and alignment will do.
  static Status can_implement(const Arguments& arguments) {
    if (arguments.mode != GemmUniversalMode::kGemm && arguments.mode != GemmUniversalMode::kBatched)
      return Status::kErrorNotSupported;
    const auto [m, n, k, count] = ::cute::append<4>(arguments.problem_shape, 1);
    if (m < 0 || n < 0 || k < 0 || count < 0) return Status::kErrorInvalidProblem;
    if (m == 0 || n == 0 || count == 0) return Status::kSuccess;
    const auto& in = arguments.mainloop;
    const auto& out = arguments.epilogue;
    const bool reads_c =
        !std::is_void_v<ElementC> && (out.thread.beta_ptr != nullptr || out.thread.beta != 0);
    const bool lacks_memory = (k != 0 && (in.ptr_A == nullptr || in.ptr_B == nullptr)) ||
                              (reads_c && out.ptr_C == nullptr) || out.ptr_D == nullptr;
    return lacks_memory ? Status::kErrorInvalidProblem : Status::kSuccess;
  }

  static std::size_t get_workspace_size(const Arguments& /*arguments*/) { return 0; }

  Status initialize(const Arguments& arguments, void* workspace = nullptr,
                    ::sycl::queue* queue = nullptr) {
    if (queue != nullptr) queue_ = *queue;
    return update(arguments, workspace);
  }

  Status update(const Arguments& arguments, void* /*workspace*/ = nullptr) {
    arguments_ = arguments;
    return can_implement(arguments);
  }

  /// With a queue it returns at once. Without, it uses initialize's or the default one, and waits.
  Status run(::sycl::queue* queue = nullptr) const {
    if (!arguments_) return Status::kErrorInvalidProblem;
    if (const Status status = can_implement(*arguments_); status != Status::kSuccess) return status;
    try {
      const ::tenon::queue q(queue != nullptr ? *queue
                             : queue_         ? *queue_
                                              : ::compat::get_default_queue());
      ::tenon::detail::run_cutlass_gemm<Kernel>(q, *arguments_);
      if (queue == nullptr) q.wait();
      return Status::kSuccess;
    } catch (const ::tenon::error& problem) {
      // A Status cannot carry the cause.
      std::fprintf(stderr, "%s\n", problem.what());
      return problem.kind() == ::tenon::error_kind::out_of_memory ? Status::kErrorMemoryAllocation
                                                                  : Status::kErrorInternal;
    }
  }

  Status run(const Arguments& arguments, void* workspace = nullptr,
             ::sycl::queue* queue = nullptr) {
    const Status status = initialize(arguments, workspace, queue);
    return status == Status::kSuccess ? run(queue) : status;
  }

  Status operator()(::sycl::queue* queue = nullptr) const { return run(queue); }
  Status operator()(const Arguments& arguments, void* workspace = nullptr,
                    ::sycl::queue* queue = nullptr) {
    return run(arguments, workspace, queue);
  }

 private:
  std::optional<Arguments> arguments_;
  std::optional<::sycl::queue> queue_;
};

}  // namespace cutlass::gemm::device
