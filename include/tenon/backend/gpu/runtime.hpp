// The host runtime of CUDA or HIP. The two differ in little but a prefix.
#pragma once

#include <atomic>
#include <string>

#include "tenon/backend/device.hpp"
#include "tenon/backend/target.hpp"
#include "tenon/core/error.hpp"

#ifdef TENON_GPU_COMPILER

#ifdef TENON_HIP_COMPILER
#include <hip/hip_runtime.h>
#define TENON_GPU(name) hip##name
#else
#include <cuda.h>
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

inline constexpr int most_gpus = 64;

/// Takes a failure off the runtime's record, or the caller's next check would find it again.
inline bool succeeded(gpu_status status) {
  if (status != TENON_GPU(Success)) static_cast<void>(TENON_GPU(GetLastError)());
  return status == TENON_GPU(Success);
}

/// `doing` completes "tenon: ... failed".
inline void check(gpu_status status, const char* doing) {
  if (succeeded(status)) return;
  const std::string text = std::string("tenon: ") + doing + " failed on " + gpu_name + ": " +
                           TENON_GPU(GetErrorString)(status) + ".";
  if (status == TENON_GPU(ErrorMemoryAllocation)) throw error(error_kind::out_of_memory, text);
#ifdef TENON_CUDA_COMPILER
  if (status == cudaErrorNoKernelImageForDevice || status == cudaErrorUnsupportedPtxVersion ||
      status == cudaErrorInvalidDeviceFunction) {
    throw error(error_kind::unavailable,
                text +
                    " Build Tenon with this GPU in TENON_CUDA_ARCHITECTURES, and your own kernels "
                    "with its -arch.");
  }
#endif
  throw error(error_kind::device_failure, text);
}

/// While any stream is being captured, the runtime by default ends the capture at a call that
/// allocates, frees or waits, even for another stream. This lifts that rule for its own thread.
class relaxed_capture {
 public:
  relaxed_capture() { exchange(); }
  relaxed_capture(const relaxed_capture&) = delete;
  relaxed_capture& operator=(const relaxed_capture&) = delete;
  ~relaxed_capture() { exchange(); }

 private:
  void exchange() { succeeded(TENON_GPU(ThreadExchangeStreamCaptureMode)(&mode_)); }

  TENON_GPU(StreamCaptureMode) mode_ = TENON_GPU(StreamCaptureModeRelaxed);
};

#ifdef TENON_CUDA_COMPILER

/// Looked up at run time, so that a program also starts where there is no driver to link to.
#define TENON_DRIVER_FUNCTION(name) reinterpret_cast<decltype(&name)>(find_in_driver(#name))

inline void* find_in_driver(const char* name) {
  void* function = nullptr;
#if CUDART_VERSION >= 12050
  check(cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault),
#else
  check(cudaGetDriverEntryPoint(name, &function, cudaEnableDefault),
#endif
        "finding a function of the driver");
  return function;
}

/// Makes a device current while it lives. It pushes a context, since cudaSetDevice would create one
/// on the caller's device when it went back there.
class device_scope {
 public:
  explicit device_scope(int ordinal) {
    CUdevice current = -1;
    // It fails in a thread that has no context.
    pushed_ = driver().current_device(&current) != CUDA_SUCCESS || current != ordinal;
    if (pushed_) check_driver(driver().push(primary_context(ordinal)));
  }
  device_scope(const device_scope&) = delete;
  device_scope& operator=(const device_scope&) = delete;
  ~device_scope() {
    CUcontext popped = nullptr;
    if (pushed_) driver().pop(&popped);
  }

 private:
  struct driver_functions {
    decltype(&cuCtxGetDevice) current_device = TENON_DRIVER_FUNCTION(cuCtxGetDevice);
    decltype(&cuCtxPushCurrent) push = TENON_DRIVER_FUNCTION(cuCtxPushCurrent);
    decltype(&cuCtxPopCurrent) pop = TENON_DRIVER_FUNCTION(cuCtxPopCurrent);
    decltype(&cuDevicePrimaryCtxRetain) retain = TENON_DRIVER_FUNCTION(cuDevicePrimaryCtxRetain);
  };

  static const driver_functions& driver() {
    static const driver_functions functions{};
    return functions;
  }

  static void check_driver(CUresult status) {
    // The two number their errors alike.
    check(static_cast<gpu_status>(status), "selecting the device");
  }

  /// Never released, as the runtime never releases it.
  static CUcontext primary_context(int ordinal) {
    static std::atomic<CUcontext> known[most_gpus];
    CUcontext context = known[ordinal];
    if (context != nullptr) return context;
    check_driver(driver().retain(&context, ordinal));
    return known[ordinal] = context;
  }

  bool pushed_;
};

#else

/// Makes a device current while it lives, and then restores the caller's.
class device_scope {
 public:
  explicit device_scope(int ordinal) : ordinal_(ordinal) {
    check(hipGetDevice(&previous_), "finding the current device");
    if (previous_ != ordinal) check(hipSetDevice(ordinal), "selecting the device");
  }
  device_scope(const device_scope&) = delete;
  device_scope& operator=(const device_scope&) = delete;
  ~device_scope() {
    if (previous_ != ordinal_) succeeded(hipSetDevice(previous_));
  }

 private:
  int ordinal_;
  int previous_ = 0;
};

#endif

/// Calls f() on a device, for a destructor: it ends no capture, and reports no failure.
template <class F>
void clean_up_on(int ordinal, F f) noexcept {
  try {
    const device_scope scope(ordinal);
    const relaxed_capture relaxed;
    f();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a broken device stays broken.
  }
}

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
#endif
