// wgmma: four warps multiply 64 rows of A by N columns of B, 32 bytes deep. B is in shared
// memory, and A there or in registers.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tenon/backend/cuda/work_item.hpp"

#ifdef TENON_HOPPER_PASS
TENON_BEGIN_NAMESPACE
namespace detail::hopper {

/// Describes an operand made of lines of 128 bytes, swizzled as TMA's 128-byte mode
/// does. Where lines run along M or N, 64 more of those start `block_bytes` on. See "Matrix
/// Descriptor Format" in the PTX manual. This is the low word, to which steps add without a carry.
__device__ inline std::uint32_t matrix_descriptor(std::uint32_t address, int block_bytes) {
  return block_bytes / 16 << 16 | (address & 0x3FFFF) / 16;
}

/// With a Stride of 2, the operand is every other group of eight lines.
template <int Stride = 1>
__device__ inline std::uint64_t whole_descriptor(std::uint32_t low) {
  constexpr std::uint32_t swizzled = 1U << 30;
  constexpr std::uint32_t eight_lines = Stride * 1024 / 16;
  std::uint64_t whole;
  asm("mov.b64 %0, {%1, %2};" : "=l"(whole) : "r"(low), "n"(swizzled | eight_lines));
  return whole;
}

/// Goes before a run of wgmma, to order it after ordinary writes of the sums.
__device__ inline void wgmma_fence() { asm volatile("wgmma.fence.sync.aligned;" : : : "memory"); }
__device__ inline void wgmma_commit() {
  asm volatile("wgmma.commit_group.sync.aligned;" : : : "memory");
}

template <int Pending>
__device__ inline void wgmma_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" : : "n"(Pending) : "memory");
}

/// Stops the compiler from moving a use of the sums across a wait, which it cannot see writes them.
template <class Sum, int Count>
__device__ inline void pin(Sum (&sums)[Count]) {
  TENON_UNROLL
  for (int i = 0; i < Count; ++i) work_item::pin(sums[i]);
}

// An asm statement must spell out each of up to 128 registers.
#define TENON_NAMES_16 "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15"
#define TENON_NAMES_32 \
  TENON_NAMES_16 ",%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31"
#define TENON_NAMES_40 TENON_NAMES_32 ",%32,%33,%34,%35,%36,%37,%38,%39"
#define TENON_NAMES_48 TENON_NAMES_40 ",%40,%41,%42,%43,%44,%45,%46,%47"
#define TENON_NAMES_56 TENON_NAMES_48 ",%48,%49,%50,%51,%52,%53,%54,%55"
#define TENON_NAMES_64 TENON_NAMES_56 ",%56,%57,%58,%59,%60,%61,%62,%63"
#define TENON_NAMES_80 \
  TENON_NAMES_64 ",%64,%65,%66,%67,%68,%69,%70,%71,%72,%73,%74,%75,%76,%77,%78,%79"
#define TENON_NAMES_96 \
  TENON_NAMES_80 ",%80,%81,%82,%83,%84,%85,%86,%87,%88,%89,%90,%91,%92,%93,%94,%95"
#define TENON_NAMES_112 \
  TENON_NAMES_96 ",%96,%97,%98,%99,%100,%101,%102,%103,%104,%105,%106,%107,%108,%109,%110,%111"
#define TENON_NAMES_128                                                           \
  TENON_NAMES_112                                                                 \
  ",%112,%113,%114,%115,%116,%117,%118,%119,%120,%121,%122,%123,%124,%125,%126,%" \
  "127"
#define TENON_SUMS_2(kind, i) kind(d[i]), kind(d[(i) + 1])
#define TENON_SUMS_4(kind, i) TENON_SUMS_2(kind, (i) / 2), TENON_SUMS_2(kind, (Count + (i)) / 2)
#define TENON_SUMS_8(kind, i) TENON_SUMS_4(kind, i), TENON_SUMS_4(kind, (i) + 4)
#define TENON_SUMS_16(kind, i) TENON_SUMS_8(kind, i), TENON_SUMS_8(kind, (i) + 8)
#define TENON_SUMS_32(kind, i) TENON_SUMS_16(kind, i), TENON_SUMS_16(kind, (i) + 16)
#define TENON_SUMS_40(kind, i) TENON_SUMS_32(kind, i), TENON_SUMS_8(kind, (i) + 32)
#define TENON_SUMS_48(kind, i) TENON_SUMS_32(kind, i), TENON_SUMS_16(kind, (i) + 32)
#define TENON_SUMS_56(kind, i) TENON_SUMS_48(kind, i), TENON_SUMS_8(kind, (i) + 48)
#define TENON_SUMS_64(kind, i) TENON_SUMS_32(kind, i), TENON_SUMS_32(kind, (i) + 32)
#define TENON_SUMS_80(kind, i) TENON_SUMS_64(kind, i), TENON_SUMS_16(kind, (i) + 64)
#define TENON_SUMS_96(kind, i) TENON_SUMS_64(kind, i), TENON_SUMS_32(kind, (i) + 64)
#define TENON_SUMS_112(kind, i) TENON_SUMS_96(kind, i), TENON_SUMS_16(kind, (i) + 96)
#define TENON_SUMS_128(kind, i) TENON_SUMS_64(kind, i), TENON_SUMS_64(kind, (i) + 64)

#define TENON_WGMMA_OF(count, n, inputs, types, kind, flags)                        \
  if constexpr (N == 2 * (count))                                                   \
  asm volatile("wgmma.mma_async.sync.aligned.m64n" n types " {" TENON_NAMES_##count \
               "}, " inputs flags ";"                                               \
               : TENON_SUMS_##count(kind, 0)                                        \
               : "l"(whole_descriptor<Bands>(a)), "l"(whole_descriptor(b)), "n"(Adds ? 1 : 0))
#define TENON_WGMMA(types, kind, flags)                               \
  TENON_WGMMA_OF(32, "64", "%32, %33, %34", types, kind, flags);      \
  TENON_WGMMA_OF(40, "80", "%40, %41, %42", types, kind, flags);      \
  TENON_WGMMA_OF(48, "96", "%48, %49, %50", types, kind, flags);      \
  TENON_WGMMA_OF(56, "112", "%56, %57, %58", types, kind, flags);     \
  TENON_WGMMA_OF(64, "128", "%64, %65, %66", types, kind, flags);     \
  TENON_WGMMA_OF(80, "160", "%80, %81, %82", types, kind, flags);     \
  TENON_WGMMA_OF(96, "192", "%96, %97, %98", types, kind, flags);     \
  TENON_WGMMA_OF(112, "224", "%112, %113, %114", types, kind, flags); \
  TENON_WGMMA_OF(128, "256", "%128, %129, %130", types, kind, flags)
#define TENON_WGMMA_16_BIT(types)             \
  if constexpr (AKMajor && BKMajor) {         \
    TENON_WGMMA(types, "+f", ", 1, 1, 0, 0"); \
  } else if constexpr (AKMajor) {             \
    TENON_WGMMA(types, "+f", ", 1, 1, 0, 1"); \
  } else if constexpr (BKMajor) {             \
    TENON_WGMMA(types, "+f", ", 1, 1, 1, 0"); \
  } else {                                    \
    TENON_WGMMA(types, "+f", ", 1, 1, 1, 1"); \
  }
#define TENON_WGMMA_FOR(left, right, types, kind, flags)               \
  if constexpr (std::is_same_v<A, left> && std::is_same_v<B, right>) { \
    TENON_WGMMA(types, kind, flags);                                   \
  }

/// Starts d = a·b, plus d if Adds, on the first N columns. The first half of d is a thread's upper
/// row. For 128 rows of a K-major A, call it for each of two Bands. A band is every other group of
/// eight rows, so that each warp ends with 32 rows that lie together.
template <class A, class B, bool AKMajor, bool BKMajor, bool Adds, int N, int Bands = 1, class Sum,
          int Count>
__device__ inline void wgmma(Sum (&all)[Count], std::uint32_t a, std::uint32_t b, int band = 0) {
  Sum* const d = all + band * Count / 4;
  a += band * 1024 / 16;
  static_assert(N >= 64 && N % (N < 128 ? 16 : 32) == 0 && N <= 2 * Count && Count <= 128);
  if constexpr (std::is_same_v<A, bfloat16>) {
    TENON_WGMMA_16_BIT("k16.f32.bf16.bf16")
  } else if constexpr (std::is_same_v<A, half>) {
    TENON_WGMMA_16_BIT("k16.f32.f16.f16")
  } else {
    static_assert(AKMajor && BKMajor, "only 16-bit operands can be transposed");
    using std::int8_t, std::uint8_t, precision::tf32;
    TENON_WGMMA_FOR(tf32, tf32, "k8.f32.tf32.tf32", "+f", ", 1, 1")
    TENON_WGMMA_FOR(int8_t, int8_t, "k32.s32.s8.s8", "+r", "")
#if TENON_HAS_PTX_8(4)
    TENON_WGMMA_FOR(int8_t, uint8_t, "k32.s32.s8.u8", "+r", "")
    TENON_WGMMA_FOR(uint8_t, int8_t, "k32.s32.u8.s8", "+r", "")
#else
    if constexpr (std::is_integral_v<A> && !std::is_same_v<A, B>) __trap();
#endif
    TENON_WGMMA_FOR(uint8_t, uint8_t, "k32.s32.u8.u8", "+r", "")
    TENON_WGMMA_FOR(fp8_e4m3, fp8_e4m3, "k32.f32.e4m3.e4m3", "+f", ", 1, 1")
    TENON_WGMMA_FOR(fp8_e4m3, fp8_e5m2, "k32.f32.e4m3.e5m2", "+f", ", 1, 1")
    TENON_WGMMA_FOR(fp8_e5m2, fp8_e4m3, "k32.f32.e5m2.e4m3", "+f", ", 1, 1")
    TENON_WGMMA_FOR(fp8_e5m2, fp8_e5m2, "k32.f32.e5m2.e5m2", "+f", ", 1, 1")
  }
}

#define TENON_WGMMA_RS_OF(count, n, inputs, types, flags)                              \
  if constexpr (N == 2 * (count))                                                      \
  asm volatile("wgmma.mma_async.sync.aligned.m64n" n types " {" TENON_NAMES_##count    \
               "}, " inputs flags ";"                                                  \
               : TENON_SUMS_##count("+f", 0)                                           \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(whole_descriptor(b)), \
                 "n"(Adds ? 1 : 0), "n"(BKMajor ? 0 : 1))
#define TENON_WGMMA_RS(types)                                                           \
  TENON_WGMMA_RS_OF(16, "32", "{%16,%17,%18,%19}, %20, %21", types, ", 1, 1, %22");     \
  TENON_WGMMA_RS_OF(32, "64", "{%32,%33,%34,%35}, %36, %37", types, ", 1, 1, %38");     \
  TENON_WGMMA_RS_OF(64, "128", "{%64,%65,%66,%67}, %68, %69", types, ", 1, 1, %70");    \
  TENON_WGMMA_RS_OF(96, "192", "{%96,%97,%98,%99}, %100, %101", types, ", 1, 1, %102"); \
  TENON_WGMMA_RS_OF(128, "256", "{%128,%129,%130,%131}, %132, %133", types, ", 1, 1, %134")

/// The same with a 16-bit A in registers, as mma.sync would take it.
template <class T, bool BKMajor, bool Adds, int N, int Count>
__device__ inline void wgmma_from_registers(float (&d)[Count], const std::uint32_t (&a)[4],
                                            std::uint32_t b) {
  static_assert((N == 32 || N % 64 == 0) && N <= 2 * Count && Count <= 128);
  if constexpr (std::is_same_v<T, bfloat16>) {
    TENON_WGMMA_RS("k16.f32.bf16.bf16");
  } else {
    static_assert(std::is_same_v<T, half>);
    TENON_WGMMA_RS("k16.f32.f16.f16");
  }
}

#undef TENON_WGMMA_RS
#undef TENON_WGMMA_RS_OF
#undef TENON_WGMMA_FOR
#undef TENON_WGMMA_16_BIT
#undef TENON_WGMMA
#undef TENON_WGMMA_OF
#undef TENON_SUMS_128
#undef TENON_SUMS_112
#undef TENON_SUMS_96
#undef TENON_SUMS_80
#undef TENON_SUMS_64
#undef TENON_SUMS_56
#undef TENON_SUMS_48
#undef TENON_SUMS_40
#undef TENON_SUMS_32
#undef TENON_SUMS_16
#undef TENON_SUMS_8
#undef TENON_SUMS_4
#undef TENON_SUMS_2
#undef TENON_NAMES_128
#undef TENON_NAMES_112
#undef TENON_NAMES_96
#undef TENON_NAMES_80
#undef TENON_NAMES_64
#undef TENON_NAMES_56
#undef TENON_NAMES_48
#undef TENON_NAMES_40
#undef TENON_NAMES_32
#undef TENON_NAMES_16

}  // namespace detail::hopper
TENON_END_NAMESPACE
#endif
