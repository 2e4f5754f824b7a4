// The host runtime of CUDA or HIP. The two differ in little but a prefix.
#pragma once

#include <string>

#include "tenon/backend/device.hpp"
#include "tenon/backend/target.hpp"
#include "tenon/core/error.hpp"

#ifdef TENON_GPU_COMPILER

#ifdef TENON_HIP_COMPILER
#include <hip/hip_runtime.h>
#define TENON_GPU(name) hip##name
#else
#include <cuda_runtime.h>
#define TENON_GPU(name) cuda##name
#endif

TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

#ifdef TENON_HIP_COMPILER
inline constexpr device_kind gpu_kind = device_kind::hip;
inline constexpr const char* gpu_name = "hip";
#else
inline constexpr device_kind gpu_kind = device_kind::cuda;
inline constexpr const char* gpu_name = "cuda";
#endif

using gpu_status = TENON_GPU(Error_t);
using gpu_stream = TENON_GPU(Stream_t);

/// `doing` completes "tenon: ... failed".
inline void check(gpu_status status, const char* doing) {
  if (status == TENON_GPU(Success)) return;
  // Taken off the runtime's record, or the caller's next check would find it again.
  static_cast<void>(TENON_GPU(GetLastError)());
  error_kind kind = error_kind::device_failure;
  if (status == TENON_GPU(ErrorMemoryAllocation)) kind = error_kind::out_of_memory;
#ifdef TENON_CUDA_COMPILER
  if (status == cudaErrorNoKernelImageForDevice) kind = error_kind::unavailable;
#endif
  throw error(kind, std::string("tenon: ") + doing + " failed on " + gpu_name + ": " +
                        TENON_GPU(GetErrorString)(status) + ".");
}

/// Makes a device current while it lives, and then restores the caller's.
class device_scope {
 public:
  explicit device_scope(int ordinal) : ordinal_(ordinal) {
    check(TENON_GPU(GetDevice)(&previous_), "finding the current device");
    if (previous_ != ordinal) check(TENON_GPU(SetDevice)(ordinal), "selecting the device");
  }
  device_scope(const device_scope&) = delete;
  device_scope& operator=(const device_scope&) = delete;
  ~device_scope() {
    if (previous_ != ordinal_) static_cast<void>(TENON_GPU(SetDevice)(previous_));
  }

 private:
  int ordinal_;
  int previous_ = 0;
};

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
#endif
