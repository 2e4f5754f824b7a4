// A CPU's sums for one tile of a gathering product. It multiplies no row that is absent: a register
// tile takes whichever rows have the stage's tap.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "tenon/backend/cpu/register_tile.hpp"
#include "tenon/pipeline/cpu/row_epilogue.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

/// The A of one tap. Row sources[i] of the features belongs to row rows[i] of the result.
template <class T>
struct tap_rows {
  matrix_view<const T> features;
  const std::int32_t* sources;
  const std::int32_t* rows;
  int count;
  sum_type<T>* widened;  ///< Room for a register tile's rows, if T is narrow.
};

/// A line for each k, in panels of the register tile's width or in one piece.
template <class Sum>
struct line_slab {
  const Sum* data;
  index_t line_stride, panel_stride;
  int depth;
};

/// `block` has whole register tiles, and one more row.
template <class Sum>
struct cpu_gather_group {
  class accumulator;

  tile_job job;
  Sum* block;
  index_t stride;
};

template <class Sum>
class cpu_gather_group<Sum>::accumulator {
  static constexpr int height = register_tile_rows;
  static constexpr int width = register_tile_vectors * simd_width<Sum>;

 public:
  using value_type = Sum;

  explicit accumulator(cpu_gather_group& group) {
    std::memset(group.block, 0, (group.job.tile.rows + height) * group.stride * sizeof(Sum));
  }

  template <class T>
  TENON_NO_INLINE void mad(cpu_gather_group& group, const tap_rows<T>& a, const line_slab<Sum>& b) {
    int first = 0;
    for (; a.count - first > height / 2; first += height) add_strip<height>(group, a, first, b);
    if (first < a.count) add_strip<height / 2>(group, a, first, b);
  }

  TENON_NO_INLINE void mad(cpu_gather_group& group, const line_slab<Sum>& a,
                           const line_slab<Sum>& b) {
    int row = 0;
    for (; group.job.tile.rows - row > 4; row += height)
      add_outer_products<height>(group, a, row, b);
    if (row < group.job.tile.rows) add_outer_products<4>(group, a, row, b);
  }

  static bool finish(cpu_gather_group& /*group*/) { return true; }

  template <class Destination, class F>
  void store(cpu_gather_group& group, const Destination& to, F f) {
    row_epilogue<Sum>{group.job.tile, group.block, group.stride}.store_by_place(to, f);
  }

 private:
  /// Calls multiply(register tile, panel) for each panel, and adds its sums to the rows at `sums`.
  template <int Rows, class Multiply>
  TENON_HOST_INLINE static void across(int cols, const line_slab<Sum>& b, Sum* const (&sums)[Rows],
                                       Multiply multiply) {
    const Sum* panel = b.data;
    for (int col = 0; col < cols; col += width, panel += b.panel_stride) {
      const int vectors = min(register_tile_vectors, ceil_div(cols - col, simd_width<Sum>));
      static_for<register_tile_vectors>([&](auto fewer) TENON_INLINE_LAMBDA {
        if (vectors != fewer + 1) return;
        register_tile<Sum, Sum, Rows, fewer + 1> tile;
        tile.for_each([](auto& value, int /*row*/, int /*col*/)
                          TENON_INLINE_LAMBDA { value = simd<Sum>{}; });
        multiply(tile, panel);
        tile.for_each([&](auto& value, int row, int at) TENON_INLINE_LAMBDA {
          simd_store(sums[row] + col + at, simd_load(sums[row] + col + at) + value);
        });
      });
    }
  }

  template <int Rows, class T>
  TENON_HOST_INLINE static void add_strip(const cpu_gather_group& group, const tap_rows<T>& a,
                                          int first, const line_slab<Sum>& b) {
    const block_tile& tile = group.job.tile;
    const int depth = b.depth;
    const Sum* factors[Rows];
    Sum* sums[Rows];
    static_for<Rows>([&](auto i) TENON_INLINE_LAMBDA {
      // Beyond the list, the last pair is repeated into the spare row.
      const int pair = min(first + i, a.count - 1);
      const T* const source = a.features.data + a.sources[pair] * a.features.row_stride;
      sums[i] =
          group.block + (first + i < a.count ? a.rows[pair] - tile.row : tile.rows) * group.stride;
      const T* const later =
          a.features.data + a.sources[min(pair + Rows, a.count - 1)] * a.features.row_stride;
      __builtin_prefetch(later);
      __builtin_prefetch(later + min<int>(depth - 1, 64 / sizeof(T)));
      if constexpr (std::is_same_v<T, Sum>) {
        factors[i] = source;
      } else {
        factors[i] = widen(a.widened + i * depth, source, depth);
      }
    });
    across(tile.cols, b, sums, [&](auto& registers, const Sum* panel) TENON_INLINE_LAMBDA {
      TENON_UNROLL_BY_FOUR
      for (index_t k = 0; k < depth; ++k) {
        registers.step([&](int row) TENON_INLINE_LAMBDA { return factors[row] + k; },
                       panel + k * width);
      }
    });
  }

  template <class T>
  TENON_NO_INLINE static const Sum* widen(Sum* to, const T* from, int count) {
    convert_run(to, from, count);
    return to;
  }

  template <int Rows>
  TENON_HOST_INLINE static void add_outer_products(const cpu_gather_group& group,
                                                   const line_slab<Sum>& a, int first,
                                                   const line_slab<Sum>& b) {
    Sum* sums[Rows];
    for (int i = 0; i < Rows; ++i) sums[i] = group.block + (first + i) * group.stride;
    across(group.job.tile.cols, b, sums,
           [&](auto& registers, const Sum* panel) TENON_INLINE_LAMBDA {
             TENON_UNROLL_BY_FOUR
             for (int k = 0; k < b.depth; ++k)
               registers.step(a.data + k * a.line_stride + first, 1, panel + k * b.line_stride);
           });
  }
};

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
