// What the exact and the rounded products of codes share: the walk over panels and strips.
#pragma once

#include <algorithm>
#include <utility>

#include "tenon/backend/cpu/codes.hpp"
#include "tenon/pipeline/cpu/decoding.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

inline constexpr int panel_cols = code_matrix::panel_cols;
inline constexpr int vector_cols = simd_width<float>;
inline constexpr bool has_32_registers = register_tile_vectors > 2;

/// A micro-kernel crosses its panel in passes of this many vectors.
template <int Rows>
inline constexpr int pass_vectors = has_32_registers || Rows == 1 ? 4 : 2;

/// A position along K in one panel.
struct panel_cursor {
  const std::uint32_t* words;
  const code_matrix::panel_scales* group;
  index_t left_in_group;
  index_t group_size;
  int bits;

  /// It may not pass the end of a group.
  TENON_HOST_INLINE void advance(int depth) {
    words += depth * bits * (panel_cols / 32);
    left_in_group -= depth;
    if (left_in_group == 0) ++group, left_in_group = group_size;
  }
};

/// With few rows, the product is bound by memory.
TENON_HOST_INLINE void prefetch_codes(const std::uint32_t* words) {
  constexpr std::uintptr_t bytes_ahead = 4096;
  // By way of an integer, since the address may lie beyond the matrix.
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch(
      reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(words) + bytes_ahead));
}

/// Calls f(cursor, sums) for each panel. It first zeroes the padding columns, or all the sums
/// unless the product adds to them.
template <class F>
TENON_HOST_INLINE void for_each_panel(const code_product& p, F f) {
  const code_matrix& b = *p.b.matrix;
  for (int col = 0; col < p.cols; col += panel_cols) {
    float* const sums = p.sums + col;
    const int kept = p.adds ? min(panel_cols, p.cols - col) : 0;
    for (int row = 0; kept != panel_cols && row < p.rows; ++row)
      std::fill(sums + row * p.sums_stride + kept, sums + row * p.sums_stride + panel_cols, 0.0F);
    f(panel_cursor{b.words + b.word_at(p.b.row, p.b.col + col),
                   b.groups + b.group_at(p.b.row, p.b.col + col),
                   b.group_size - p.b.row % b.group_size, b.group_size, b.bits},
      sums);
  }
}

/// Calls f(constant<height>, first row) for strips of even heights, none above Most.
template <int Most, class F>
TENON_HOST_INLINE void for_each_strip(int rows, F f) {
  for (int row = 0, strips = ceil_div(rows, Most); strips != 0; --strips) {
    const int height = ceil_div(rows - row, strips);
    static_for<Most>([&](auto i) TENON_INLINE_LAMBDA {
      if (i + 1 == height) f(constant<decltype(i)::value + 1>{}, row);
    });
    row += height;
  }
}

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
