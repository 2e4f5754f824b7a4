// Running an engine over one stage: strips of A, each against all the panels of B.
#pragma once

#include "tenon/block/cpu/engines.hpp"

namespace tenon::detail {

inline namespace TENON_TARGET {

// A stage's halves, without their types. Strides count elements.

struct slab_of_rows {
  const void* data;
  index_t stride;
  int steps;
  bool flipped = false;
  /// Whether no other stage follows.
  bool is_last = false;
};

struct slab_of_panels {
  const void* data;
  index_t line_stride, panel_stride;
  /// Null, or a packed copy of the last panel, which is too narrow to be read where it is.
  const void* narrow_panel = nullptr;
  /// What a later stage or job will read of B, if that must come from memory.
  look_ahead next = {};
};

template <class Sum>
struct block_of_sums {
  Sum* data;
  index_t stride;
};

template <class Engine>
struct row_slab : slab_of_rows {};

template <class Engine>
struct panel_slab : slab_of_panels {};

/// The last two strips are evened out, since one of few rows has too few sums to hide an
/// instruction's latency.
template <class Engine>
TENON_INLINE int strip_height(int rows_left) {
  if (rows_left <= Engine::rows) return rows_left;
  return Engine::row_step == 1 && rows_left < 2 * Engine::rows ? (rows_left + 1) / 2 : Engine::rows;
}

/// to = earlier + a·b. `earlier` may be null, or `to` itself.
template <class Engine, class Sum>
TENON_INLINE void multiply_slabs(int rows, int cols, const slab_of_rows& a, const slab_of_panels& b,
                                 const block_of_sums<Sum>& earlier, const block_of_sums<Sum>& to) {
  using left = typename Engine::left;
  using right = typename Engine::right;
  const int whole_panels = cols / Engine::cols;
  const int whole_cols = whole_panels * Engine::cols;
  typename Engine::product p{static_cast<const left*>(a.data),
                             a.stride,
                             static_cast<const right*>(b.data),
                             b.line_stride,
                             b.panel_stride,
                             a.steps,
                             earlier.data,
                             earlier.stride,
                             to.data,
                             to.stride};

  // What comes next from far away is fetched bit by bit behind the products: the next stage of B,
  // of which each strip takes some lines, or else the next strip of A.
  const bool fetches_b = b.next.lines != 0 && whole_panels != 0;
  const bool fetches_a = !fetches_b && whole_panels != 0 && a.steps > 32;
  if (fetches_b) {
    p.ahead = b.next;
    p.ahead.lines = ceil_div(b.next.lines, ceil_div(rows, Engine::rows));
  } else if (fetches_a) {
    p.ahead = {nullptr, a.stride * index_t{sizeof(left)}, 0, a.steps * int{sizeof(Sum)}};
  }
  if (fetches_a || fetches_b)
    p.ahead.piece_bytes = ceil_div(ceil_div(p.ahead.bytes, 64), whole_panels) * 64;

  for (int left_over = rows; left_over > 0;) {
    const int height = strip_height<Engine>(left_over);
    left_over -= height;
    if (fetches_a) {
      p.ahead.first = p.a + height * a.stride;
      p.ahead.lines = min(int{Engine::rows}, left_over);
    }
    if (whole_panels != 0) Engine::multiply(p, height, whole_cols);
    if (whole_cols != cols) {
      typename Engine::product rest = p;
      rest.b = b.narrow_panel != nullptr ? static_cast<const right*>(b.narrow_panel)
                                         : p.b + whole_panels * b.panel_stride;
      if (b.narrow_panel != nullptr) rest.b_stride = Engine::cols * per_word<right>;
      if (p.earlier != nullptr) rest.earlier += whole_cols;
      rest.sums += whole_cols;
      rest.ahead = {};
      Engine::multiply(rest, height, cols - whole_cols);
    }
    if (left_over == 0) break;
    if (fetches_b) p.ahead.first = p.ahead.line(p.ahead.lines);
    p.a += height * a.stride;
    if (p.earlier != nullptr) p.earlier += height * earlier.stride;
    p.sums += height * to.stride;
  }
}

}  // namespace TENON_TARGET
}  // namespace tenon::detail
