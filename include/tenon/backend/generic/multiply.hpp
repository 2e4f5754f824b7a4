// A tile product as a grid of instructions, or as plain multiply-adds.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tenon/backend/generic/fragment.hpp"
#include "tenon/backend/generic/remap.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// sums += a·b. Instruction has the sizes m, n and k, and a mad on fragments of just those sizes.
template <class Instruction, class Group, class Sums, class A, class B>
TENON_INLINE void multiply_by_grid(const Group& group, Sums& sums, const A& a, const B& b) {
  constexpr int m = Instruction::m;
  constexpr int n = Instruction::n;
  constexpr int k = Instruction::k;
  TENON_UNROLL_ON_GPU
  for (int depth = 0; depth < A::cols; depth += k) {
    TENON_UNROLL_ON_GPU
    for (int row = 0; row < Sums::rows; row += m) {
      TENON_UNROLL_ON_GPU
      for (int col = 0; col < Sums::cols; col += n) {
        auto part = cut<m, n>(sums, row, col);
        Instruction::mad(group, part, cut<m, k>(a, row, depth), cut<k, n>(b, depth, col));
        paste(sums, part, row, col);
      }
    }
  }
}

/// a·b + c. Integers wrap.
template <class T>
TENON_INLINE T multiply_add(T a, T b, T c) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(static_cast<std::uint32_t>(a) * static_cast<std::uint32_t>(b) +
                          static_cast<std::uint32_t>(c));
  } else {
    return a * b + c;
  }
}

/// sums += a·b without a matrix instruction: for each k, a lane fetches the elements of A for its
/// rows and of B for its columns. Registers cannot be indexed at run time, so those elements must
/// have the same slot in every lane.
template <class Group, class Sums, class A, class B>
TENON_INLINE void multiply_by_shuffles(const Group& group, Sums& sums, const A& a, const B& b) {
  using T = typename Sums::value_type;
  using sum_rows = typename Sums::row_map;
  using sum_cols = typename Sums::col_map;
  static_assert(A::row_map::run == 1 && A::row_map::span % sum_rows::span == 0);
  static_assert(B::col_map::run == 1 && B::col_map::span % sum_cols::span == 0);
  TENON_UNROLL_ON_GPU
  for (int k = 0; k < A::cols; ++k) {
    T across[Sums::local_cols];
    TENON_UNROLL_ON_GPU
    for (int j = 0; j < Sums::local_cols; ++j) {
      const auto held =
          b.get(B::row_map::local_index(k), B::col_map::local_index(sum_cols::position(0, j)));
      const int owner =
          B::row_map::owner(k) + B::col_map::owner(sum_cols::position(group.lane(), j));
      across[j] = group.shuffle(convert<T>(held), owner);
    }
    TENON_UNROLL_ON_GPU
    for (int i = 0; i < Sums::local_rows; ++i) {
      const auto held =
          a.get(A::row_map::local_index(sum_rows::position(0, i)), A::col_map::local_index(k));
      const int owner =
          A::row_map::owner(sum_rows::position(group.lane(), i)) + A::col_map::owner(k);
      const T factor = group.shuffle(convert<T>(held), owner);
      TENON_UNROLL_ON_GPU
      for (int j = 0; j < Sums::local_cols; ++j) {
        sums.set(i, j, multiply_add(factor, across[j], sums.get(i, j)));
      }
    }
  }
}

/// The same where a lane has whole columns of B and of the sums, so that only A is passed round.
/// The loop over A's lanes stays rolled, and indexes a copy of B.
template <class Group, class Sums, class A, class B>
TENON_INLINE void multiply_by_broadcasts(const Group& group, Sums& sums, const A& a, const B& b) {
  using T = typename Sums::value_type;
  using a_cols = typename A::col_map;
  static_assert(Sums::row_map::lanes == 1 && B::row_map::lanes == 1);
  T right[A::local_cols * a_cols::lanes][Sums::local_cols] = {};
  TENON_UNROLL_ON_GPU
  for (int k = 0; k < B::rows; ++k) {
    TENON_UNROLL_ON_GPU
    for (int j = 0; j < Sums::local_cols; ++j) right[k][j] = convert<T>(b.get(k, j));
  }
  TENON_UNROLL_ON_GPU
  for (int own = 0; own < A::local_cols; ++own) {
    T left[A::local_rows];
    TENON_UNROLL_ON_GPU
    for (int i = 0; i < A::local_rows; ++i) left[i] = convert<T>(a.get(i, own));
    TENON_NO_UNROLL
    for (int lane = 0; lane < a_cols::lanes * a_cols::lane_step; lane += a_cols::lane_step) {
      const int k = a_cols::position(lane, own);
      TENON_UNROLL_ON_GPU
      for (int row = 0; row < Sums::rows; ++row) {
        const T factor =
            group.broadcast(left[A::row_map::local_index(row)], A::row_map::owner(row) + lane);
        TENON_UNROLL_ON_GPU
        for (int j = 0; j < Sums::local_cols; ++j)
          sums.set(row, j, multiply_add(factor, right[k][j], sums.get(row, j)));
      }
    }
  }
}

/// `tile` without the low 13 bits of each float, which a tf32 product ignores.
template <class Group, class Fragment>
TENON_INLINE Fragment truncated_to_tf32(const Group& group, const Fragment& tile) {
  Fragment result;
  remap(group, result, tile,
        [](float x) { return bit_cast<float>(bit_cast<std::uint32_t>(x) & 0xFFFFE000U); });
  return result;
}

/// XOR 0x80 converts uint8 to int8 with an offset of -128, and int8 to uint8 with one of 128. So an
/// instruction for one signedness serves the other: x·y = (x ^ 0x80)·y - offset·y.
inline constexpr std::uint32_t top_bit_of_each_byte = 0x80808080;

}  // namespace detail
TENON_END_NAMESPACE
