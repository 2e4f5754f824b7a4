// Intel's dpas and 2D block instructions, one wrapper each. They are those of OpenCL's
// cl_intel_subgroup_matrix_multiply_accumulate and cl_intel_subgroup_2d_block_io, under the GPU
// compiler's own names: DPC++ warns of OpenCL's names, and enables SPIR-V's only by a flag.
#pragma once

#include <cstdint>

#include "tenon/backend/xe/blocks.hpp"

#ifdef TENON_SPIRV_PASS
#include <sycl/multi_ptr.hpp>

TENON_BEGIN_NAMESPACE
namespace detail {

template <class T, int N>
using xe_vector = T __attribute__((ext_vector_type(N)));

/// Sums that are touched as a vector stay one, so that a loop need not move them for each dpas.
template <class T, int N>
using xe_registers [[gnu::aligned(4), gnu::may_alias]] = xe_vector<T, N>;

// NOLINTBEGIN(bugprone-macro-parentheses, bugprone-reserved-identifier, *-identifier-naming)
#define TENON_BUILTIN extern "C" SYCL_EXTERNAL __attribute__((convergent))

#define TENON_DPAS(Lanes, A, B, name, Left, left_count, Right)                                 \
  TENON_BUILTIN xe_vector<sum_type<A>, 8> __builtin_IB_##name##_8_8(                           \
      xe_vector<sum_type<A>, 8>, xe_vector<Left, left_count>, xe_vector<Right, 8>);            \
  TENON_INLINE void xe_dpas(constant<Lanes>, type_tag<A>, type_tag<B>, void* c, const void* a, \
                            const void* b) {                                                   \
    auto& sums = *static_cast<xe_registers<sum_type<A>, 8>*>(c);                               \
    sums = __builtin_IB_##name##_8_8(sums, read_as<xe_vector<Left, left_count>>(a),            \
                                     read_as<xe_vector<Right, 8>>(b));                         \
  }
TENON_DPAS(16, bfloat16, bfloat16, sub_group16_fdpas_f_f_bf_bf, short, 8, int)
TENON_DPAS(16, half, half, sub_group16_fdpas_f_f_hf_hf, short, 8, int)
TENON_DPAS(16, precision::tf32, precision::tf32, sub_group16_fdpas_f_f_tf32_tf32, float, 4, float)
TENON_DPAS(16, std::int8_t, std::int8_t, sub_group16_idpas_s8_s8, short, 8, int)
TENON_DPAS(16, std::int8_t, std::uint8_t, sub_group16_idpas_s8_u8, short, 8, int)
TENON_DPAS(16, std::uint8_t, std::int8_t, sub_group16_idpas_u8_s8, short, 8, int)
TENON_DPAS(16, std::uint8_t, std::uint8_t, sub_group16_idpas_u8_u8, short, 8, int)
TENON_DPAS(8, bfloat16, bfloat16, sub_group_fdpas_bf_bf, int, 8, int)
TENON_DPAS(8, half, half, sub_group_fdpas_hf_hf, int, 8, int)
TENON_DPAS(8, std::int8_t, std::int8_t, sub_group_idpas_s8_s8, int, 8, int)
TENON_DPAS(8, std::int8_t, std::uint8_t, sub_group_idpas_s8_u8, int, 8, int)
TENON_DPAS(8, std::uint8_t, std::int8_t, sub_group_idpas_u8_s8, int, 8, int)
TENON_DPAS(8, std::uint8_t, std::uint8_t, sub_group_idpas_u8_u8, int, 8, int)

// These take each size less one.
#define TENON_SURFACE_TYPES long, int, int, int, xe_vector<int, 2>
#define TENON_SURFACE(of, x, y)                                                                   \
  reinterpret_cast<long>(of.base), of.width - 1, of.height - 1, of.pitch - 1, xe_vector<int, 2> { \
    x, y                                                                                          \
  }

#define TENON_READ(Form, Unit, Width, Height, name, Item)                                  \
  TENON_BUILTIN xe_vector<Item, Unit * Width * Height / 16 / sizeof(Item)>                 \
      __builtin_IB_subgroup_block_read_flat_##name(TENON_SURFACE_TYPES);                   \
  TENON_INLINE void xe_read(xe_block<block_form::Form, Unit, Width, Height>, void* to,     \
                            const surface& from, int x, int y) {                           \
    write_as(to, __builtin_IB_subgroup_block_read_flat_##name(TENON_SURFACE(from, x, y))); \
  }
TENON_READ(plain, 1, 32, 8, u8_m8k32v1, short)
TENON_READ(plain, 1, 32, 16, u8_m16k32v1, short)
TENON_READ(plain, 2, 16, 8, u16_m8k16v1, short)
TENON_READ(plain, 2, 16, 16, u16_m16k16v1, short)
TENON_READ(plain, 4, 8, 8, u32_m8k8v1, int)
TENON_READ(plain, 4, 8, 16, u32_m16k8v1, int)
TENON_READ(plain, 4, 16, 8, u32_m8k16v1, int)
TENON_READ(plain, 4, 16, 16, u32_m16k16v1, int)
TENON_READ(packing, 1, 16, 32, transform_u8_k32, int)
TENON_READ(packing, 2, 16, 16, transform_u16_k16, int)
TENON_READ(transposing, 4, 8, 16, transpose_u32_k8, int)

TENON_BUILTIN void __builtin_IB_subgroup_block_write_flat_u32_m8k16v1(TENON_SURFACE_TYPES,
                                                                      xe_vector<int, 8>);
TENON_BUILTIN void __builtin_IB_subgroup_block_read_prefetch_u8_m8k32v2(TENON_SURFACE_TYPES, int);
TENON_BUILTIN void __builtin_IB_subgroup_block_read_prefetch_u8_m16k32v2(TENON_SURFACE_TYPES, int);
// NOLINTEND(bugprone-macro-parentheses, bugprone-reserved-identifier, *-identifier-naming)

template <int Lanes>
struct xe_instructions {
  static constexpr int lanes = Lanes;

  /// c += a·b, for 8 rows and 32 bytes of K. All three point to one lane's registers.
  template <class A, class B, class Item>
  TENON_INLINE static void dpas(const Item& /*item*/, void* c, const void* a, const void* b) {
    xe_dpas(constant<Lanes>{}, type_tag<A>{}, type_tag<B>{}, c, a, b);
  }

  /// x counts the block's units.
  template <class Block, class Item>
  TENON_INLINE static void read(const Item& /*item*/, void* to, const surface& from, int x, int y) {
    xe_read(Block{}, to, from, x, y);
  }

  /// Of 8 lines of 16 words.
  template <class Item>
  TENON_INLINE static void write(const Item& /*item*/, const void* from, const surface& to, int x,
                                 int y) {
    __builtin_IB_subgroup_block_write_flat_u32_m8k16v1(TENON_SURFACE(to, x, y),
                                                       read_as<xe_vector<int, 8>>(from));
  }

  /// Of 8 or 16 lines of 64 bytes.
  template <int Lines, bool ToL1>
  TENON_INLINE static void prefetch(const surface& from, int x, int y) {
    constexpr int caching = ToL1 ? /*in both caches*/ 4 : /*in the last*/ 2;
    if constexpr (Lines == 8) {
      __builtin_IB_subgroup_block_read_prefetch_u8_m8k32v2(TENON_SURFACE(from, x, y), caching);
    } else {
      __builtin_IB_subgroup_block_read_prefetch_u8_m16k32v2(TENON_SURFACE(from, x, y), caching);
    }
  }

  TENON_INLINE static bool is_global(const void* address) {
    namespace access = ::sycl::access;
    return ::sycl::address_space_cast<access::address_space::global_space, access::decorated::yes>(
               static_cast<const char*>(address)) != nullptr;
  }
};

#undef TENON_BUILTIN
#undef TENON_DPAS
#undef TENON_READ
#undef TENON_SURFACE
#undef TENON_SURFACE_TYPES

}  // namespace detail
TENON_END_NAMESPACE
#endif
