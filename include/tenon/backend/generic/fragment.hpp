// The part of a tile that one lane holds.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tenon/backend/generic/lane_map.hpp"
#include "tenon/core/numbers.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// How many elements of T fill 32 bits, the unit in which matrix instructions take narrow types.
template <class T>
inline constexpr int per_word = sizeof(T) < 4 ? static_cast<int>(4 / sizeof(T)) : 1;

/// The elements of a Rows×Cols tile that Map gives to one lane, addressed by local indices (i, j).
/// The tile is padded to whole atoms. Padding is zero in every fragment that is multiplied.
template <class T, class Map, int Rows, int Cols>
struct fragment {
  using value_type = T;
  using map = Map;
  using row_map = typename Map::row_map;
  using col_map = typename Map::col_map;
  static constexpr int rows = Rows;
  static constexpr int cols = Cols;
  static constexpr int local_rows = row_map::local_count(Rows);
  static constexpr int local_cols = col_map::local_count(Cols);
  static constexpr int atom_rows = local_rows / row_map::run;
  static constexpr int atom_cols = local_cols / col_map::run;
  static constexpr int slots = local_rows * local_cols;
  static constexpr bool padded = Rows % row_map::span != 0 || Cols % col_map::span != 0;

  // Narrow elements are packed by hand, or a GPU compiler gives each its own 32-bit register.
  static constexpr int per_register = Map::lanes > 1 ? per_word<T> : 1;
  using register_type = std::conditional_t<(per_register > 1), std::uint32_t, T>;
  static constexpr int register_count = ceil_div(slots, per_register);

  alignas(Map::lanes > 1 ? alignof(register_type) : 64) register_type registers[register_count];

  TENON_INLINE fragment() {
    if constexpr (padded || Map::lanes > 1) clear();
  }

  TENON_INLINE void clear() {
    TENON_UNROLL_ON_GPU
    for (int i = 0; i < register_count; ++i) registers[i] = register_type{};
  }

  TENON_INLINE static constexpr int slot(int i, int j) {
    // Linear in j, or no loop along a row would vectorise.
    return (i / row_map::run * local_cols + j) * row_map::run + i % row_map::run;
  }

  TENON_INLINE T get(int i, int j) const {
    const int at = slot(i, j);
    if constexpr (per_register == 1) {
      return registers[at];
    } else {
      return detail::bit_cast<T>(static_cast<bits>(registers[at / per_register] >> shift(at)));
    }
  }

  TENON_INLINE void set(int i, int j, T value) {
    const int at = slot(i, j);
    if constexpr (per_register == 1) {
      registers[at] = value;
    } else {
      const std::uint32_t mask = std::uint32_t{highest_value<bits>} << shift(at);
      std::uint32_t& word = registers[at / per_register];
      word = (word & ~mask) | std::uint32_t{detail::bit_cast<bits>(value)} << shift(at);
    }
  }

  /// The first register of the atom that holds (i, j).
  TENON_INLINE register_type* atom(int i, int j) { return registers + slot(i, j) / per_register; }
  TENON_INLINE const register_type* atom(int i, int j) const {
    return registers + slot(i, j) / per_register;
  }

  /// Calls f(i, j, row, col) for each element that `lane` holds, and never for padding.
  template <class F>
  TENON_INLINE static void for_each(int lane, F f) {
    if constexpr (Map::lanes == 1) {
      for (int row = 0; row < Rows; ++row) {
        for (int col = 0; col < Cols; ++col) f(row, col, row, col);
      }
    } else {
      TENON_UNROLL_ON_GPU
      for (int i = 0; i < local_rows; ++i) {
        TENON_UNROLL_ON_GPU
        for (int j = 0; j < local_cols; ++j) {
          const int row = row_map::position(lane, i);
          const int col = col_map::position(lane, j);
          if (!padded || (row < Rows && col < Cols)) f(i, j, row, col);
        }
      }
    }
  }

 private:
  using bits = unsigned_of_size<sizeof(T)>;
  TENON_INLINE static constexpr int shift(int at) { return at % per_register * 8 * int{sizeof(T)}; }
};

/// Calls f(part's register, whole's register) wherever `part` overlaps `whole`, when laid on it at
/// (row, col). They share a map, and the place is on an atom's corner.
template <class Part, class Whole, class F>
TENON_INLINE void overlay(Part& part, Whole& whole, int row, int col, F f) {
  static_assert(std::is_same_v<typename Part::map, typename Whole::map>);
  using row_map = typename Part::row_map;
  using col_map = typename Part::col_map;
  TENON_UNROLL_ON_GPU
  for (int i = 0; i < Part::local_rows; i += row_map::run) {
    TENON_UNROLL_ON_GPU
    for (int j = 0; j < Part::local_cols; j += col_map::run) {
      const int whole_i = row_map::local_index(row) + i;
      const int whole_j = col_map::local_index(col) + j;
      if (whole_i >= Whole::local_rows || whole_j >= Whole::local_cols) continue;
      TENON_UNROLL_ON_GPU
      for (int r = 0; r < Part::map::atom_slots / Part::per_register; ++r) {
        f(part.atom(i, j)[r], whole.atom(whole_i, whole_j)[r]);
      }
    }
  }
}

/// The Rows×Cols block of `whole` at (row, col), with zeros where it overhangs.
template <int Rows, int Cols, class Whole>
TENON_INLINE auto cut(const Whole& whole, int row, int col) {
  fragment<typename Whole::value_type, typename Whole::map, Rows, Cols> part;
  part.clear();
  overlay(part, whole, row, col, [](auto& to, const auto& from) { to = from; });
  return part;
}

/// The inverse of cut.
template <class Whole, class Part>
TENON_INLINE void paste(Whole& whole, const Part& part, int row, int col) {
  overlay(part, whole, row, col, [](const auto& from, auto& to) { to = from; });
}

}  // namespace detail
TENON_END_NAMESPACE
