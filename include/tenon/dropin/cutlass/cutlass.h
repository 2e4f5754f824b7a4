#pragma once

// sycl-tla's build defines this, and its examples include CUDA's headers without it.
#ifndef CUTLASS_ENABLE_SYCL
#define CUTLASS_ENABLE_SYCL 1
#endif

namespace cutlass {

enum class Status : int {
  kSuccess,
  kErrorMisalignedOperand,
  kErrorInvalidDataType,
  kErrorInvalidLayout,
  kErrorInvalidProblem,
  kErrorNotSupported,
  kErrorWorkspaceNull,
  kErrorInternal,
  kErrorArchMismatch,
  kErrorInsufficientDriver,
  kErrorMemoryAllocation,
  kInvalid,
};

inline const char* cutlassGetStatusString(Status status) {
  switch (status) {
    case Status::kSuccess: return "Success";
    case Status::kErrorInvalidProblem: return "Error Invalid Problem";
    case Status::kErrorNotSupported: return "Error Not Supported";
    case Status::kErrorInternal: return "Error Internal";
    case Status::kErrorMemoryAllocation: return "Error Memory Allocation failed";
    default: return "An error that Tenon never reports";
  }
}

// These choose among sycl-tla's kernels. Tenon has one, which it fits to the device.
namespace arch {
struct Agnostic {};
struct IntelXe {};
struct Xe12 {};
struct Xe20 {};
struct Sm70 {};
struct Sm75 {};
struct Sm80 {};
struct Sm89 {};
struct Sm90 {};
struct Sm100 {};
struct OpMultiplyAdd {};
struct OpClassSimt {};
struct OpClassTensorOp {};
}  // namespace arch

}  // namespace cutlass
