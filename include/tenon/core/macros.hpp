// Compiler attributes, spelled once.
#pragma once

/// Marks a function that kernels may call, on any device.
#if defined(__CUDACC__) || defined(__HIP__)
#define TENON_DEVICE __attribute__((host)) __attribute__((device))
#else
#define TENON_DEVICE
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

#define TENON_NO_INLINE __attribute__((noinline))

#define TENON_API __attribute__((visibility("default")))

/// TENON_UNROLL goes before a loop over an array of tiles, which stays in registers only if every
/// index is a constant.
#if defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__)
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
