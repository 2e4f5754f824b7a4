// What this compilation is for, read off the compiler's flags.
#pragma once

#include "tenon/core/macros.hpp"

// With -fsycl, kernels are compiled for SYCL's queues alone.
#ifdef SYCL_LANGUAGE_VERSION
#define TENON_SYCL_COMPILER 1
#endif

// TENON_PORTABLE turns every CPU extension off.
#if !defined(TENON_PORTABLE) && !defined(TENON_SYCL_COMPILER)
#if defined(__AVX512F__)
#define TENON_AVX512 1
#if defined(__AVX512VNNI__)
#define TENON_INT8_DOT 1
#endif
#if defined(__AVX512BF16__)
#define TENON_BF16_DOT 1
#endif
#if defined(TENON_INT8_DOT) && defined(TENON_BF16_DOT) && \
    (defined(__AMX_BF16__) || defined(__AMXBF16__)) &&    \
    (defined(__AMX_INT8__) || defined(__AMXINT8__))
#define TENON_AMX 1
#endif
#elif defined(__AVX2__) && defined(__FMA__)
#define TENON_AVX2 1
#if defined(__AVXVNNI__)
#define TENON_INT8_DOT 1
#endif
#elif defined(__aarch64__) && defined(__ARM_NEON) && !defined(__CUDACC__)
#define TENON_NEON 1
#if defined(__ARM_FEATURE_DOTPROD)
#define TENON_INT8_DOT 1
#if defined(__ARM_FEATURE_MATMUL_INT8) && defined(__ARM_FEATURE_BF16_VECTOR_ARITHMETIC)
#define TENON_NEON_MATRIX 1
#endif
#endif
#endif
#endif

#if defined(TENON_AMX)
#define TENON_CPU_ARCHITECTURE amx
#elif defined(TENON_AVX512) && defined(TENON_INT8_DOT) && defined(TENON_BF16_DOT)
#define TENON_CPU_ARCHITECTURE avx512_bf16
#elif defined(TENON_AVX512) && defined(TENON_INT8_DOT)
#define TENON_CPU_ARCHITECTURE avx512_vnni
#elif defined(TENON_AVX512)
// No CPU has BF16 without VNNI, so that pair of flags gets no target of its own.
#undef TENON_BF16_DOT
#define TENON_CPU_ARCHITECTURE avx512
#elif defined(TENON_AVX2) && defined(TENON_INT8_DOT)
#define TENON_CPU_ARCHITECTURE avx2_vnni
#elif defined(TENON_AVX2)
#define TENON_CPU_ARCHITECTURE avx2
#elif defined(TENON_NEON_MATRIX)
#define TENON_CPU_ARCHITECTURE neon_matrix
#elif defined(TENON_NEON) && defined(TENON_INT8_DOT)
#define TENON_CPU_ARCHITECTURE neon_dot
#elif defined(TENON_NEON)
#define TENON_CPU_ARCHITECTURE neon
#else
#define TENON_CPU_ARCHITECTURE portable
#endif

// A GPU compiler reads each file twice: once for the host, and once for the device.
#if defined(__HIP__)
#define TENON_HIP_COMPILER 1
#define TENON_GPU_COMPILER hip
#elif defined(__CUDACC__)
#define TENON_CUDA_COMPILER 1
#define TENON_GPU_COMPILER cuda
#endif

// What nvcc 12.0 to 12.3 lack: PTX 8.3 has the fence for tensor maps in global memory, and 8.4 has
// mma.sync on fp8, and wgmma on a signed and an unsigned operand.
#if defined(__NVCC__) && __CUDACC_VER_MAJOR__ == 12
#define TENON_HAS_PTX_8(minor) (__CUDACC_VER_MINOR__ >= (minor))
#else
#define TENON_HAS_PTX_8(minor) 1
#endif

#if defined(__HIP_DEVICE_COMPILE__)
#define TENON_HIP_PASS 1
#define TENON_GPU_PASS 1
#elif defined(__CUDA_ARCH__)
#define TENON_CUDA_PASS __CUDA_ARCH__
#define TENON_GPU_PASS 1
#if defined(__CUDA_ARCH_FEAT_SM90_ALL)
#define TENON_HOPPER_PASS 1
#endif
#endif

#if !defined(TENON_GPU_PASS) && !defined(TENON_SYCL_COMPILER)
#define TENON_CPU_PASS 1
#endif

/// The inline namespace of all code that depends on the target, so that two builds in one program
/// cannot mix. It has one name in both passes, or a launch would not find its kernel.
#if defined(TENON_SYCL_COMPILER)
#define TENON_TARGET sycl_devices
#elif defined(TENON_GPU_COMPILER)
#define TENON_TARGET TENON_PASTE(TENON_GPU_COMPILER, _and_, TENON_CPU_ARCHITECTURE)
#else
#define TENON_TARGET TENON_PASTE(cpu, _, TENON_CPU_ARCHITECTURE)
#endif
