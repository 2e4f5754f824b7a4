// Arm's matrix instructions for bf16 and 8-bit integers.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tenon/backend/cpu/simd.hpp"
#include "tenon/backend/generic/fragment.hpp"

#ifdef TENON_NEON_MATRIX
TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

/// Two mmla instructions side by side. Each takes two rows of A and two columns of B, 64 bits deep,
/// and adds to a 2×2 block; the zips convert from the dot-product layout to that one, and back.
template <class A, class B>
struct neon_matrix_instruction {
  static constexpr int m = 2;
  static constexpr int n = 4;
  static constexpr int k = 2 * per_word<A>;

  template <class Group, class Sums, class Left, class Right>
  TENON_HOST_INLINE static void mad(const Group& /*group*/, Sums& sums, const Left& a,
                                    const Right& b) {
    const auto rows = read_as<uint32x4_t>(a.registers);
    const auto near = read_as<uint32x4_t>(b.atom(0, 0));
    const auto far = read_as<uint32x4_t>(b.atom(per_word<B>, 0));
    const auto top = read_as<uint64x2_t>(sums.atom(0, 0));
    const auto bottom = read_as<uint64x2_t>(sums.atom(1, 0));
    const uint64x2_t left = mmla(vzip1q_u64(top, bottom), rows, vzip1q_u32(near, far));
    const uint64x2_t right = mmla(vzip2q_u64(top, bottom), rows, vzip2q_u32(near, far));
    write_as(sums.atom(0, 0), vzip1q_u64(left, right));
    write_as(sums.atom(1, 0), vzip2q_u64(left, right));
  }

 private:
  TENON_HOST_INLINE static uint64x2_t mmla(uint64x2_t sums, uint32x4_t a, uint32x4_t b) {
    if constexpr (std::is_same_v<A, bfloat16>) {
      return uint64x2_t(
          vbfmmlaq_f32(float32x4_t(sums), vreinterpretq_bf16_u32(a), vreinterpretq_bf16_u32(b)));
    } else if constexpr (std::is_signed_v<A> && std::is_signed_v<B>) {
      return uint64x2_t(vmmlaq_s32(int32x4_t(sums), int8x16_t(a), int8x16_t(b)));
    } else if constexpr (std::is_signed_v<B>) {
      return uint64x2_t(vusmmlaq_s32(int32x4_t(sums), uint8x16_t(a), int8x16_t(b)));
    } else if constexpr (std::is_signed_v<A>) {
      // There is no signed-by-unsigned form, so multiply the transposes.
      const int32x4_t swapped = vusmmlaq_s32(int32x4_t{}, uint8x16_t(b), int8x16_t(a));
      const int32x4_t product = {swapped[0], swapped[2], swapped[1], swapped[3]};
      return uint64x2_t(uint32x4_t(sums) + uint32x4_t(product));
    } else {
      return uint64x2_t(vmmlaq_u32(uint32x4_t(sums), uint8x16_t(a), uint8x16_t(b)));
    }
  }
};

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
#endif
