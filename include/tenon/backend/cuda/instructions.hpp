// The PTX instructions behind CUDA's sub-group tiles, one wrapper each.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tenon/backend/generic/fragment.hpp"
#include "tenon/backend/target.hpp"
#include "tenon/core/numbers.hpp"

#ifdef TENON_PTX_PASS
TENON_BEGIN_NAMESPACE
namespace detail {

#ifdef TENON_CUDA_PASS
TENON_INLINE std::uint32_t shared_address(const void* pointer) {
  return static_cast<std::uint32_t>(__cvta_generic_to_shared(pointer));
}
TENON_INLINE bool in_shared_memory(const void* pointer) { return __isShared(pointer) != 0; }
#else
TENON_INLINE std::uint32_t shared_address(const void* pointer) {
  return static_cast<std::uint32_t>(
      reinterpret_cast<std::uintptr_t>((const __attribute__((opencl_local)) void*)pointer));
}
TENON_INLINE bool in_shared_memory(const void* pointer) { return __nvvm_isspacep_shared(pointer); }
#endif

/// Registers are passed in the order of the PTX manual's "Matrix Fragments for mma" sections.
struct ptx_instructions {
  static constexpr int capability = TENON_PTX_PASS / 10;
  static constexpr bool has_fp8 = capability >= 89 && TENON_HAS_PTX_8(4);
  using word = std::uint32_t;

#define TENON_MMA_4_2(name, kind)                                                       \
  asm("mma.sync.aligned." name " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
      : "+" kind(c[0]), "+" kind(c[1]), "+" kind(c[2]), "+" kind(c[3])                  \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))
#define TENON_MMA_2_1(name, kind)                                              \
  asm("mma.sync.aligned." name " {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};" \
      : "+" kind(c[0]), "+" kind(c[1]), "+" kind(c[2]), "+" kind(c[3])         \
      : "r"(a[0]), "r"(a[1]), "r"(b[0]))
#define TENON_MMA_FOR(left, right, instruction) \
  if constexpr (std::is_same_v<A, left> && std::is_same_v<B, right>) instruction

  /// 16×8, and 32 bytes deep.
  template <class A, class B, class Group, class Sum>
  TENON_INLINE static void mma(const Group& /*warp*/, Sum (&c)[4], const word (&a)[4],
                               const word (&b)[2]) {
    using std::int8_t, std::uint8_t, precision::tf32;
    TENON_MMA_FOR(half, half, TENON_MMA_4_2("m16n8k16.row.col.f32.f16.f16.f32", "f"));
    TENON_MMA_FOR(bfloat16, bfloat16, TENON_MMA_4_2("m16n8k16.row.col.f32.bf16.bf16.f32", "f"));
    TENON_MMA_FOR(tf32, tf32, TENON_MMA_4_2("m16n8k8.row.col.f32.tf32.tf32.f32", "f"));
    TENON_MMA_FOR(int8_t, int8_t, TENON_MMA_4_2("m16n8k32.row.col.s32.s8.s8.s32", "r"));
    TENON_MMA_FOR(int8_t, uint8_t, TENON_MMA_4_2("m16n8k32.row.col.s32.s8.u8.s32", "r"));
    TENON_MMA_FOR(uint8_t, int8_t, TENON_MMA_4_2("m16n8k32.row.col.s32.u8.s8.s32", "r"));
    TENON_MMA_FOR(uint8_t, uint8_t, TENON_MMA_4_2("m16n8k32.row.col.s32.u8.u8.s32", "r"));
    TENON_MMA_FOR(fp8_e4m3, fp8_e4m3, TENON_MMA_4_2("m16n8k32.row.col.f32.e4m3.e4m3.f32", "f"));
    TENON_MMA_FOR(fp8_e4m3, fp8_e5m2, TENON_MMA_4_2("m16n8k32.row.col.f32.e4m3.e5m2.f32", "f"));
    TENON_MMA_FOR(fp8_e5m2, fp8_e4m3, TENON_MMA_4_2("m16n8k32.row.col.f32.e5m2.e4m3.f32", "f"));
    TENON_MMA_FOR(fp8_e5m2, fp8_e5m2, TENON_MMA_4_2("m16n8k32.row.col.f32.e5m2.e5m2.f32", "f"));
  }

  /// 16×8×16 on 8-bit integers.
  template <class A, class B, class Group>
  TENON_INLINE static void mma(const Group& /*warp*/, std::int32_t (&c)[4], const word (&a)[2],
                               const word (&b)[1]) {
    using std::int8_t, std::uint8_t;
    TENON_MMA_FOR(int8_t, int8_t, TENON_MMA_2_1("m16n8k16.row.col.s32.s8.s8.s32", "r"));
    TENON_MMA_FOR(int8_t, uint8_t, TENON_MMA_2_1("m16n8k16.row.col.s32.s8.u8.s32", "r"));
    TENON_MMA_FOR(uint8_t, int8_t, TENON_MMA_2_1("m16n8k16.row.col.s32.u8.s8.s32", "r"));
    TENON_MMA_FOR(uint8_t, uint8_t, TENON_MMA_2_1("m16n8k16.row.col.s32.u8.u8.s32", "r"));
  }

#undef TENON_MMA_FOR
#undef TENON_MMA_2_1
#undef TENON_MMA_4_2

  /// 16×8×16 on halves, with sums in pairs of halves.
  template <class A, class B, class Group>
  TENON_INLINE static void mma(const Group& /*warp*/, word (&c)[2], const word (&a)[4],
                               const word (&b)[2]) {
    asm("mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {%0,%1}, {%2,%3,%4,%5}, {%6,%7}, "
        "{%0,%1};"
        : "+r"(c[0]), "+r"(c[1])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
  }

  /// 8×8×4 on doubles.
  template <class A, class B, class Group>
  TENON_INLINE static void mma(const Group& /*warp*/, double (&c)[2], const double (&a)[1],
                               const double (&b)[1]) {
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
        : "+d"(c[0]), "+d"(c[1])
        : "d"(a[0]), "d"(b[0]));
  }

  /// 16×8×4 on doubles, from sm_90, where the smaller shape runs at half the rate.
  template <class A, class B, class Group>
  TENON_INLINE static void mma(const Group& /*warp*/, double (&c)[4], const double (&a)[2],
                               const double (&b)[1]) {
    asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5}, {%6}, "
        "{%0,%1,%2,%3};"
        : "+d"(c[0]), "+d"(c[1]), "+d"(c[2]), "+d"(c[3])
        : "d"(a[0]), "d"(a[1]), "d"(b[0]));
  }

  TENON_INLINE static bool is_shared(const void* pointer) { return in_shared_memory(pointer); }

  /// Loads Count blocks of 8 lines by 16 bytes. Lane l gives the address of line l % 8 of block l /
  /// 8.
  template <bool Transposed, class Group, int Count>
  TENON_INLINE static void ldmatrix(const Group& /*warp*/, word (&r)[Count], const void* line) {
    const std::uint32_t address = shared_address(line);
#define TENON_LDMATRIX(form, operands, ...)                                       \
  if constexpr (Transposed) {                                                     \
    asm volatile("ldmatrix.sync.aligned.m8n8." form ".trans.shared.b16 " operands \
                 : __VA_ARGS__                                                    \
                 : "r"(address)                                                   \
                 : "memory");                                                     \
  } else {                                                                        \
    asm volatile("ldmatrix.sync.aligned.m8n8." form ".shared.b16 " operands       \
                 : __VA_ARGS__                                                    \
                 : "r"(address)                                                   \
                 : "memory");                                                     \
  }
    if constexpr (Count == 4) {
      TENON_LDMATRIX("x4", "{%0,%1,%2,%3}, [%4];", "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3]))
    } else if constexpr (Count == 2) {
      TENON_LDMATRIX("x2", "{%0,%1}, [%2];", "=r"(r[0]), "=r"(r[1]))
    } else {
      TENON_LDMATRIX("x1", "{%0}, [%1];", "=r"(r[0]))
    }
#undef TENON_LDMATRIX
  }

  /// Count words, in one load if `aligned`, and else in pieces of Size bytes. The loads are
  /// predicated, since a branch would stop the next tile's loads from overlapping these.
  template <int Size, int Count>
  TENON_INLINE static unsigned_of_size<4 * Count> load_words(const void* from, bool aligned) {
    unsigned_of_size<4 * Count> whole = 0;
    load_if<4 * Count>(whole, from, aligned);
    word words[Count] = {};
    TENON_UNROLL
    for (int i = 0; i < 4 * Count; i += Size) {
      word piece = 0;
      load_if<Size>(piece, static_cast<const char*>(from) + i, !aligned);
      words[i / 4] |= piece << 8 * (i % 4);
    }
    return whole | bit_cast<unsigned_of_size<4 * Count>>(words);
  }

  template <int Bytes, class Register>
  TENON_INLINE static void load_if(Register& to, const void* from, bool wanted) {
#define TENON_LOAD_IF(type, kind)                                                 \
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %2, 0; @p ld." type " %0, [%1]; }" \
               : "+" kind(to)                                                     \
               : "l"(from), "r"(int{wanted})                                      \
               : "memory")
    if constexpr (Bytes == 8) TENON_LOAD_IF("b64", "l");
    if constexpr (Bytes == 4) TENON_LOAD_IF("b32", "r");
    if constexpr (Bytes == 2) TENON_LOAD_IF("u16", "r");
    if constexpr (Bytes == 1) TENON_LOAD_IF("u8", "r");
#undef TENON_LOAD_IF
  }

  TENON_INLINE static void prefetch(const void* address, int level) {
    if (level == 1) {
      asm volatile("prefetch.L1 [%0];" : : "l"(address));
    } else {
      asm volatile("prefetch.L2 [%0];" : : "l"(address));
    }
  }
};

}  // namespace detail
TENON_END_NAMESPACE
#endif
