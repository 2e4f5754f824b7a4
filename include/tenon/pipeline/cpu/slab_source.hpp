// An operand as an engine's pipeline sees it. Its own type is hidden, so that the pipeline is
// compiled once for each engine, not once for each pair of sources.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tenon/backend/scratch.hpp"
#include "tenon/pipeline/cpu/microkernels.hpp"
#include "tenon/pipeline/cpu/packing.hpp"
#include "tenon/pipeline/cpu/workspace.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

/// `count` rows of A or columns of B from `first`, by `depth` of K from `k`.
struct slab_request {
  index_t problem, first;
  int count;
  index_t k;
  int depth;
};

template <class Packed>
struct slab_source {
  const void* operand;
  /// The stride is between rows of A, or panels of B.
  void (*pack)(const void* operand, Packed* to, index_t stride, const slab_request& slab);
  bool k_major;
  bool flipped;
  /// The operand's lines if they are strided, of Packed and adjacent, and else null.
  const Packed* lines;
  index_t line_stride, batch_stride;
  /// All of B, if it was packed beforehand.
  const Packed* panels;

  TENON_HOST_INLINE const Packed* address(index_t problem, index_t line, index_t offset) const {
    return lines + problem * batch_stride + line * line_stride + offset;
  }
};

template <class Microkernel>
int steps_in(int depth) {
  return round_up(depth, Microkernel::depth_step) / per_word<typename Microkernel::left>;
}

/// What packing a T takes beyond converting it.
template <class T, class Packed>
void adjust_packed([[maybe_unused]] Packed* values, [[maybe_unused]] int count) {
  if constexpr (std::is_same_v<T, precision::tf32>) {
    vector_loop(0, count,
                [&](index_t i) TENON_INLINE_LAMBDA { values[i] = round_to_tf32(values[i]); });
  } else if constexpr (is_flipped<T, Packed>) {
    vector_loop(0, count, [&](index_t i) TENON_INLINE_LAMBDA { values[i] ^= Packed(0x80); });
  }
}

template <class Microkernel, class T, class Operand>
void pack_a(const void* operand, typename Microkernel::left* to, index_t stride,
            const slab_request& slab) {
  const auto from = static_cast<const Operand*>(operand)->of_problem(slab.problem);
  pack_rows(to, stride, from, bounds_of(from.k_major, slab.first, slab.count, slab.k, slab.depth),
            steps_in<Microkernel>(slab.depth));
  for (int row = 0; row < slab.count; ++row)
    adjust_packed<T>(to + row * stride, round_up(slab.depth, Microkernel::depth_step));
}

template <class Microkernel, class T, class Operand>
void pack_b(const void* operand, typename Microkernel::right* to, index_t stride,
            const slab_request& slab) {
  const auto from = static_cast<const Operand*>(operand)->of_problem(slab.problem);
  pack_panels<Microkernel::cols, Microkernel::col_step>(
      to, stride, from, bounds_of(from.k_major, slab.first, slab.count, slab.k, slab.depth),
      steps_in<Microkernel>(slab.depth));
  for (int panel = 0; panel * Microkernel::cols < slab.count; ++panel)
    adjust_packed<T>(to + panel * stride,
                     round_up(slab.depth, Microkernel::depth_step) * Microkernel::cols);
}

/// Whether it is in the panels of the engine for large products.
template <class Lines>
TENON_HOST_INLINE bool is_prepacked([[maybe_unused]] const operand<Lines>& from) {
  if constexpr (is_dynamic<Lines>) {
    return from.lines.matrix.in_panels;
  } else {
    return false;
  }
}

/// T is the type that the operand multiplies as.
template <class T, class Packed, class Lines>
TENON_HOST_INLINE slab_source<Packed> source_of(const operand<Lines>& from,
                                                void (*pack)(const void*, Packed*, index_t,
                                                             const slab_request&)) {
  const auto with = [&](const Packed* lines, index_t line_stride, index_t batch_stride,
                        const Packed* panels) TENON_INLINE_LAMBDA {
    return slab_source<Packed>{&from, pack,        from.k_major, is_flipped<T, Packed>,
                               lines, line_stride, batch_stride, panels};
  };
  if constexpr (is_dynamic<Lines>) {
    const dynamic_matrix& matrix = from.lines.matrix;
    const auto* const data = static_cast<const Packed*>(matrix.first.data);
    if (matrix.in_panels) return with(nullptr, 0, 0, data);
    if (std::is_same_v<T, Packed> && matrix.members == nullptr && !matrix.is_indexed() &&
        from.lines.step() == 1)
      return with(data, matrix.first.row_stride, matrix.batch_bytes / index_t{sizeof(Packed)},
                  nullptr);
  } else if constexpr (is_dense<Lines> && std::is_same_v<T, Packed>) {
    const auto& view = from.lines.first;
    return with(view.col_stride == 1 ? view.data : nullptr, view.row_stride,
                from.lines.batch_stride, nullptr);
  }
  return with(nullptr, 0, 0, nullptr);
}

/// The elements between the panels of a B that is packed whole.
template <class Microkernel>
index_t whole_panel_stride(index_t k) {
  return padded_length<typename Microkernel::right>(round_up(k, Microkernel::depth_step) *
                                                    Microkernel::cols);
}

/// Packs all of a k×n B, into `memory`.
template <class Microkernel, class T, class Operand>
void* pack_whole(const queue& q, scratch& memory, const Operand& b, index_t k, index_t n) {
  constexpr int piece = 256;
  static_assert(piece % Microkernel::depth_step == 0);
  constexpr int width = piece / Microkernel::cols * Microkernel::cols;
  const index_t stride = whole_panel_stride<Microkernel>(k);
  auto* const panels = memory.allocate<typename Microkernel::right>(
      checked_bytes(ceil_div(n, Microkernel::cols), stride));
  if (!device_of(q).runs_kernels()) return panels;
  const auto threads =
      static_cast<int>(min<index_t>(q.info().compute_units, 1 + k * n / (4 * piece * piece)));
  share_out(threads, ceil_div(k, piece) * ceil_div(n, width), [&](int /*thread*/, index_t number) {
    const index_t col = divmod(number, ceil_div(n, width)) * width;
    const index_t row = number * piece;
    pack_b<Microkernel, T, Operand>(
        &b, panels + col / Microkernel::cols * stride + row * Microkernel::cols, stride,
        {0, col, static_cast<int>(min<index_t>(width, n - col)), row,
         static_cast<int>(min<index_t>(piece, k - row))});
  });
  return panels;
}

/// The reverse of pack_whole.
template <class Microkernel, class T>
void unpack_whole(const void* panels, const matrix_view<T>& b) {
  using packed = typename Microkernel::right;
  constexpr int word = per_word<packed>;
  const index_t stride = whole_panel_stride<Microkernel>(b.rows);
  for (index_t k = 0; k < b.rows; ++k) {
    const packed* const line =
        static_cast<const packed*>(panels) + k / word * word * Microkernel::cols + k % word;
    for (index_t col = 0; col < b.cols; ++col)
      b(k, col) =
          convert<T>(line[col / Microkernel::cols * stride + col % Microkernel::cols * word]);
  }
}

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
