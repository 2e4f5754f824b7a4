// Tiles on an AMD wavefront of 64. The instructions are a parameter, so that a host model can stand
// in.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tenon/backend/generic/multiply.hpp"
#include "tenon/backend/generic/transfer.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// An MFMA atom has 16 lines, one to each of 16 neighbouring lanes, and four such groups of lanes
/// share a line, Run elements apiece. A's lines are rows; B's and the accumulator's are columns.
template <use Use, int Run>
using wave_map =
    std::conditional_t<Use == use::a, lane_map<axis_map<1, 16, 1>, axis_map<Run, 4, 16>>,
                       lane_map<axis_map<Run, 4, 16>, axis_map<1, 16, 1>>>;

template <class Instructions, class A, class B, int K>
struct mfma_instruction {
  static constexpr int m = 16;
  static constexpr int n = 16;
  static constexpr int k = K;

  template <class Group, class Sums, class Left, class Right>
  TENON_INLINE static void mad(const Group& wave, Sums& sums, const Left& a, const Right& b) {
    // MFMA takes only signed bytes. An unsigned operand is XORed with 0x80, and a second product
    // sums that offset times the other operand, to subtract.
    if constexpr (std::is_same_v<A, std::uint8_t>) {
      using with_signed = mfma_instruction<Instructions, std::int8_t, B, K>;
      Sums excess;
      with_signed::mad(wave, excess, flipped(Left{}), b);
      with_signed::mad(wave, sums, flipped(a), b);
      subtract(sums, excess);
    } else if constexpr (std::is_same_v<B, std::uint8_t>) {
      using with_signed = mfma_instruction<Instructions, A, std::int8_t, K>;
      Sums excess;
      with_signed::mad(wave, excess, a, flipped(Right{}));
      with_signed::mad(wave, sums, a, flipped(b));
      subtract(sums, excess);
    } else {
      Instructions::template mfma<A>(wave, sums.registers, a.registers, b.registers);
    }
  }

 private:
  template <class Fragment>
  TENON_INLINE static Fragment flipped(Fragment tile) {
    for (int i = 0; i < Fragment::register_count; ++i) tile.registers[i] ^= top_bit_of_each_byte;
    return tile;
  }

  template <class Sums>
  TENON_INLINE static void subtract(Sums& sums, const Sums& excess) {
    TENON_UNROLL
    for (int i = 0; i < Sums::register_count; ++i) {
      sums.registers[i] = multiply_add(excess.registers[i], -1, sums.registers[i]);
    }
  }
};

/// How many elements along K one lane gives to an instruction.
template <class T, int Generation>
inline constexpr int mfma_depth = std::is_same_v<T, precision::tf32> ? (Generation == 3 ? 2 : 1)
                                  : sizeof(T) >= 4                   ? 1
                                  : is_one_of<T, std::int8_t, std::uint8_t> && Generation == 3 ? 8
                                                                                               : 4;

template <class Instructions>
struct wave_tiles : transfer_by_map {
  static constexpr int generation = Instructions::generation;

  template <class T, use Use>
  using map = wave_map<Use, Use != use::accumulator     ? mfma_depth<T, generation>
                            : std::is_same_v<T, double> ? 1
                                                        : 4>;

  template <class A, class Sum>
  static constexpr bool sums_in = std::is_same_v<Sum, sum_type<A>>;

  template <class A, class B, class Group, class Sums, class Left, class Right>
  TENON_INLINE static void mad(const Group& wave, Sums& sums, const Left& a, const Right& b) {
    if constexpr (std::is_same_v<A, precision::tf32>) {
      using as = std::conditional_t<generation == 3, A, float>;
      multiply<as, as>(wave, sums, truncated_to_tf32(wave, a), truncated_to_tf32(wave, b));
    } else if constexpr (is_one_of<A, fp8_e4m3, fp8_e5m2>) {
      // gfx942's fp8 formats have another bias and no infinity; half holds ours exactly.
      multiply<half, half>(wave, sums, converted<half, map<half, use::a>>(wave, a),
                           converted<half, map<half, use::b>>(wave, b));
    } else {
      multiply<A, B>(wave, sums, a, b);
    }
  }

 private:
  template <class A, class B, class Group, class Sums, class Left, class Right>
  TENON_INLINE static void multiply(const Group& wave, Sums& sums, const Left& a, const Right& b) {
    if constexpr (generation == 0) {
      multiply_by_shuffles(wave, sums, a, b);
    } else {
      multiply_by_grid<mfma_instruction<Instructions, A, B, 4 * mfma_depth<A, generation>>>(
          wave, sums, a, b);
    }
  }
};

}  // namespace detail
TENON_END_NAMESPACE
