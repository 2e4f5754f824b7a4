// Compiler attributes, spelled once.
#pragma once

#include "tenon/core/version.hpp"

/// Marks a function that kernels may call, on any device.
#if defined(__CUDACC__) || defined(__HIP__)
#define TENON_DEVICE __attribute__((host)) __attribute__((device))
#else
#define TENON_DEVICE
#endif

/// Ten times the compute capability, while nvcc or a SYCL compiler is making code for NVIDIA.
#if defined(__CUDA_ARCH__)
#define TENON_PTX_PASS __CUDA_ARCH__
#elif defined(__SYCL_DEVICE_ONLY__) && defined(__NVPTX__)
#define TENON_PTX_PASS __SYCL_CUDA_ARCH__
#endif

/// Defined while a HIP or SYCL compiler is making code for AMD, or a SYCL compiler SPIR-V.
#if defined(__AMDGCN__) && (defined(__HIP_DEVICE_COMPILE__) || defined(__SYCL_DEVICE_ONLY__))
#define TENON_AMD_PASS 1
#elif defined(__SYCL_DEVICE_ONLY__) && defined(__SPIR__)
#define TENON_SPIRV_PASS 1
#endif

// Under sanitizers, forced inlining makes functions that take minutes to compile.
#ifdef TENON_NO_FORCED_INLINING
#define TENON_INLINE_LAMBDA
#else
#define TENON_INLINE_LAMBDA __attribute__((always_inline))
#endif

/// TENON_DEVICE, and always inlined: a tile whose address reaches a real call leaves its registers.
#define TENON_INLINE TENON_DEVICE inline TENON_INLINE_LAMBDA
#define TENON_HOST_INLINE inline TENON_INLINE_LAMBDA

/// TENON_INLINE, but later. SYCL programs loop over arrays of tiles without a pragma, and the
/// arrays stay in registers only if LLVM finds those loops short enough to unroll. For NVIDIA,
/// DPC++ optimises before and after it links, and a weak function stays a mere call until the
/// second time.
#if defined(__SYCL_DEVICE_ONLY__) && defined(TENON_PTX_PASS)
#define TENON_INLINE_LATE __attribute__((weak)) inline
#else
#define TENON_INLINE_LATE TENON_INLINE
#endif

// Intel's CPU compiler for SYCL spends seconds on a vector form of each function that is left.
#ifdef TENON_SPIRV_PASS
#define TENON_NO_INLINE __attribute__((always_inline))
#else
#define TENON_NO_INLINE __attribute__((noinline))
#endif

/// For a function whose loops must vectorise: all that it calls is inlined, however large. g++
/// ignores `flatten` on a function that is always inlined, but inlines a static one that is called
/// once, and so still sees the variables that a lambda has captured.
#if defined(TENON_NO_FORCED_INLINING) || defined(__clang__) || defined(__CUDA_ARCH__)
#define TENON_FLATTEN TENON_INLINE
#else
#define TENON_FLATTEN static TENON_DEVICE inline __attribute__((flatten))
#endif

#define TENON_API __attribute__((visibility("default")))

/// TENON_UNROLL goes before a loop over an array of tiles, which stays in registers only if every
/// index is a constant.
#if defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__) || defined(__SYCL_DEVICE_ONLY__)
#define TENON_UNROLL _Pragma("unroll")
#define TENON_UNROLL_ON_GPU _Pragma("unroll")
#define TENON_UNROLL_BY_FOUR _Pragma("unroll 4")
#define TENON_NO_UNROLL _Pragma("unroll 1")
#define TENON_INDEPENDENT_ITERATIONS
#elif defined(__CUDACC__)
// nvcc's host pass rejects g++'s unroll pragmas, and g++ rejects nvcc's.
#define TENON_UNROLL
#define TENON_UNROLL_ON_GPU
#define TENON_UNROLL_BY_FOUR
#define TENON_NO_UNROLL
#define TENON_INDEPENDENT_ITERATIONS _Pragma("GCC ivdep")
#elif defined(__clang__)
#define TENON_UNROLL _Pragma("unroll 16")
#define TENON_UNROLL_ON_GPU
#define TENON_UNROLL_BY_FOUR _Pragma("unroll 4")
#define TENON_NO_UNROLL _Pragma("unroll 1")
#define TENON_INDEPENDENT_ITERATIONS
#else
#define TENON_UNROLL _Pragma("GCC unroll 16")
#define TENON_UNROLL_ON_GPU
#define TENON_UNROLL_BY_FOUR _Pragma("GCC unroll 4")
#define TENON_NO_UNROLL _Pragma("GCC unroll 1")
#define TENON_INDEPENDENT_ITERATIONS _Pragma("GCC ivdep")
#endif
