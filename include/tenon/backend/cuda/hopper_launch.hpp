// The host side of Hopper's features: tensor maps, and launches in clusters.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "tenon/backend/cuda/hopper.hpp"
#include "tenon/backend/gpu/launch.hpp"
#include "tenon/core/matrix_type.hpp"

#ifdef TENON_CUDA_COMPILER
#include <cuda.h>

TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

/// Lines of contiguous elements, for several problems. Strides count bytes.
struct tensor_shape {
  const void* data;
  matrix_type type;
  index_t length, lines, problems;
  index_t line_stride, problem_stride;

  /// The copy engine's rules for addresses and strides.
  bool suits_copy_engine() const {
    const auto fits = [](index_t stride, index_t extent) {
      return extent == 1 || (stride > 0 && stride % 16 == 0 && stride < index_t{1} << 40);
    };
    return is_aligned(data, 16) && fits(line_stride, lines) && fits(problem_stride, problems);
  }
};

/// The copy engine moves bits, but for tf32, which it also rounds.
inline CUtensorMapDataType copied_as(matrix_type type) {
  if (type == matrix_type::tf32) return CU_TENSOR_MAP_DATA_TYPE_TFLOAT32;
  switch (size_of(type)) {
    case 1: return CU_TENSOR_MAP_DATA_TYPE_UINT8;
    case 2: return CU_TENSOR_MAP_DATA_TYPE_UINT16;
    case 4: return CU_TENSOR_MAP_DATA_TYPE_UINT32;
    default: return CU_TENSOR_MAP_DATA_TYPE_UINT64;
  }
}

/// A map whose boxes are `box_lines` lines of 128 bytes, swizzled.
inline tensor_map make_tensor_map(const tensor_shape& shape, int box_lines) {
  // Looked up at run time, so that a program also starts where there is no driver to link to.
  static const auto encode = [] {
    void* function = nullptr;
#if CUDART_VERSION >= 12050
    check(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, 12000,
                                           cudaEnableDefault),
#else
    check(cudaGetDriverEntryPoint("cuTensorMapEncodeTiled", &function, cudaEnableDefault),
#endif
          "finding cuTensorMapEncodeTiled");
    return reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(function);
  }();
  const auto stride = [](index_t bytes, index_t extent) {
    return static_cast<cuuint64_t>(extent == 1 ? 16 : bytes);
  };
  const cuuint64_t sizes[] = {static_cast<cuuint64_t>(shape.length),
                              static_cast<cuuint64_t>(shape.lines),
                              static_cast<cuuint64_t>(shape.problems)};
  const cuuint64_t strides[] = {stride(shape.line_stride, shape.lines),
                                stride(shape.problem_stride, shape.problems)};
  const cuuint32_t box[] = {static_cast<cuuint32_t>(128 / size_of(shape.type)),
                            static_cast<cuuint32_t>(box_lines), 1};
  const cuuint32_t steps[] = {1, 1, 1};
  CUtensorMap map;
  const auto attempt = [&] {
    return encode(&map, copied_as(shape.type), 3, const_cast<void*>(shape.data), sizes, strides,
                  box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                  CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  };
  CUresult status = attempt();
  if (status == CUDA_ERROR_INVALID_CONTEXT) {
    // A thread has no context until it first gives the runtime work, or selects a device.
    int ordinal = 0;
    check(cudaGetDevice(&ordinal), "finding the current device");
    check(cudaSetDevice(ordinal), "selecting the device");
    status = attempt();
  }
  if (status != CUDA_SUCCESS) {
    throw error(
        error_kind::device_failure,
        "tenon: the CUDA driver refused a tensor map, with code " + std::to_string(status) + ".");
  }
  return bit_cast<tensor_map>(map);
}

inline constexpr int hopper_threads = 384;

// The host cannot see whether sm_90a was among the targets, so the entry tells it by its bounds.
#ifdef TENON_HOPPER_PASS
#define TENON_HOPPER_BOUNDS __launch_bounds__(hopper_threads, 1)
#else
#define TENON_HOPPER_BOUNDS __launch_bounds__(32, 1)
#endif

/// Calls run(arguments), which only sm_90a code defines.
template <class Arguments>
__global__ void TENON_HOPPER_BOUNDS
hopper_entry([[maybe_unused]] const __grid_constant__ Arguments arguments) {
#ifdef TENON_HOPPER_PASS
  run(arguments);
#endif
}

#undef TENON_HOPPER_BOUNDS

/// Whether this program has sm_90a code for the current device, which is a Hopper.
template <class Arguments>
bool can_launch_on_hopper() {
  static const bool compiled = [] {
    cudaFuncAttributes attributes{};
    check(cudaFuncGetAttributes(&attributes, hopper_entry<Arguments>), "loading a kernel");
    return attributes.maxThreadsPerBlock >= hopper_threads;
  }();
  return compiled;
}

template <class Arguments>
void launch_on_hopper(const queue& q, int groups, int cluster_size, std::size_t local_bytes,
                      const Arguments& arguments) {
  // Once for each device, since asking takes a tenth of a small product's time.
  static std::atomic<std::uint64_t> allowed{0};
  const std::uint64_t device = q.info().ordinal < 64 ? std::uint64_t{1} << q.info().ordinal : 0;
  if ((allowed & device) == 0) {
    allow_local_memory(reinterpret_cast<const void*>(&hopper_entry<Arguments>), local_bytes,
                       q.info());
    allowed |= device;
  }
  if (!device_of(q).runs_kernels()) return;
  cudaLaunchAttribute attributes[2] = {};
  attributes[0].id = cudaLaunchAttributeProgrammaticStreamSerialization;
  attributes[0].val.programmaticStreamSerializationAllowed = 1;
  attributes[1].id = cudaLaunchAttributeClusterDimension;
  attributes[1].val.clusterDim = {static_cast<unsigned>(cluster_size), 1, 1};
  const cudaLaunchConfig_t config{
      dim3(static_cast<unsigned>(groups)),   dim3(hopper_threads), local_bytes,
      static_cast<cudaStream_t>(q.stream()), attributes,           cluster_size == 1 ? 1U : 2U};
  check(cudaLaunchKernelEx(&config, hopper_entry<Arguments>, arguments), "a launch");
}

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
#endif
