// The macro-kernel: the micro-kernel on each strip of A's slab, against all the panels of B's.
#pragma once

#include "tenon/core/function_ref.hpp"
#include "tenon/pipeline/cpu/gemv_microkernel.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

inline namespace TENON_TARGET {

// A product's slabs, without their types. Strides count elements.

struct slab_of_rows {
  const void* data;
  index_t stride;
  int steps;
  bool flipped = false;
  /// Whether no other step follows.
  bool is_last = false;
  /// A does not fit L2, so each strip prefetches the next.
  bool is_far = false;
  /// 0, or if it lies by columns, the stride between them.
  index_t col_stride = 0;
};

struct slab_of_panels {
  const void* data;
  index_t line_stride, panel_stride;
  /// Null, or a packed copy of the last panel, which is too narrow to be read where it is.
  const void* narrow_panel = nullptr;
  /// What a later step or job will read of B, if that must come from memory.
  prefetch_range next = {};
  /// Whether it has no panels, but a line along K for each column.
  bool along_k = false;
};

template <class Sum>
struct block_of_sums {
  Sum* data;
  index_t stride;
  /// Null, or is told after each strip how many rows have been written.
  const function_ref<int>* on_rows = nullptr;
};

template <class Axes>
struct row_slab : slab_of_rows {
  using axes = Axes;
};

template <class Microkernel, class Axes>
struct panel_slab : slab_of_panels {
  using axes = Axes;
};

/// The last two strips are evened out, since one of few rows has too few sums to hide an
/// instruction's latency.
template <class Microkernel>
TENON_INLINE int strip_height(int rows_left) {
  if (rows_left <= Microkernel::rows) return rows_left;
  return Microkernel::row_step == 1 && rows_left < 2 * Microkernel::rows ? (rows_left + 1) / 2
                                                                         : Microkernel::rows;
}

/// Spreads the prefetches of B's next slab over this step, and those of each strip of A over the
/// strip before it.
template <class Microkernel>
TENON_INLINE prefetch_plan plan_fetches(int rows, int cols, const slab_of_rows& a,
                                        const prefetch_range& b) {
  using left = typename Microkernel::left;
  constexpr int usual_burst = 12;
  constexpr int fewest_steps = 8;
  const int a_bytes = a.is_far ? a.steps * per_word<left> * int{sizeof(left)} : 0;
  prefetch_plan plan{
      {nullptr, a.stride * index_t{sizeof(left)}, Microkernel::rows, a_bytes}, b, a.steps};
  const int of_a = plan.a.cache_lines();
  const int of_b = ceil_div(b.cache_lines(), ceil_div(rows, Microkernel::rows));
  const int panels = ceil_div(cols, Microkernel::cols);
  plan.steps_apart =
      round_up(ceil_div(a.steps, ceil_div(of_a + of_b, panels * usual_burst)), fewest_steps);
  const int bursts = panels * ceil_div(a.steps, plan.steps_apart);
  plan.a.burst = ceil_div(of_a, bursts);
  plan.b.burst = ceil_div(of_b, bursts);
  return plan;
}

/// to = earlier + a·b. `earlier` may be null, or `to` itself.
template <class Microkernel, class Sum>
TENON_INLINE void multiply_slabs(int rows, int cols, const slab_of_rows& a, const slab_of_panels& b,
                                 const block_of_sums<Sum>& earlier, const block_of_sums<Sum>& to) {
  using left = typename Microkernel::left;
  using right = typename Microkernel::right;
  const int whole_panels = cols / Microkernel::cols;
  const int whole_cols = whole_panels * Microkernel::cols;
  const bool fetches = b.next.lines != 0 || a.is_far;
  prefetch_plan ahead;
  if (fetches) ahead = plan_fetches<Microkernel>(rows, cols, a, b.next);

  const auto product_at = [&](int col, const void* panels,
                              index_t line_stride) TENON_INLINE_LAMBDA {
    return typename Microkernel::product{static_cast<const left*>(a.data),
                                         a.stride,
                                         static_cast<const right*>(panels),
                                         line_stride,
                                         b.panel_stride,
                                         a.steps,
                                         earlier.data != nullptr ? earlier.data + col : nullptr,
                                         earlier.stride,
                                         to.data + col,
                                         to.stride,
                                         fetches ? &ahead : nullptr,
                                         a.col_stride != 0 ? a.col_stride : per_word<left>};
  };
  const bool is_copied = b.narrow_panel != nullptr;
  auto whole = product_at(0, b.data, b.line_stride);
  if constexpr (Microkernel::reads_along_k) {
    if (b.along_k) return gemv_microkernel<left, right>::multiply(whole, rows, cols);
  }
  auto rest =
      product_at(whole_cols,
                 is_copied ? b.narrow_panel
                           : static_cast<const right*>(b.data) + whole_panels * b.panel_stride,
                 is_copied ? Microkernel::cols * per_word<right> : b.line_stride);

  for (int row = 0, height = 0; row < rows; row += height) {
    height = strip_height<Microkernel>(rows - row);
    if (fetches) {
      const auto* const first = static_cast<const left*>(a.data);
      const int below = rows - row - height;
      // After the last strip comes the next stage's first, which lies here if A is in place.
      ahead.a.line =
          below != 0 ? first + (row + height) * a.stride : first + a.steps * per_word<left>;
      ahead.a.lines = min(int{Microkernel::rows}, below != 0 ? below : a.is_last ? 0 : rows);
      ahead.a.offset = 0;
    }
    const auto multiply = [&](typename Microkernel::product& p, int col_count) TENON_INLINE_LAMBDA {
      if (col_count == 0) return;
      Microkernel::multiply(p, height, col_count);
      p.a += height * p.a_stride;
      if (p.earlier != nullptr) p.earlier += height * p.earlier_stride;
      p.sums += height * p.sums_stride;
    };
    multiply(whole, whole_cols);
    multiply(rest, cols - whole_cols);
#ifndef TENON_SYCL_COMPILER
    if (to.on_rows != nullptr) (*to.on_rows)(row + height);
#endif
  }
}

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
