// An operand as the CPU pipeline sees it. Its own type is hidden, so that the pipeline is compiled
// once for each micro-kernel, not once for each set of sources.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tenon/backend/scratch.hpp"
#include "tenon/pipeline/cpu/decoding.hpp"
#include "tenon/pipeline/cpu/microkernels.hpp"
#include "tenon/pipeline/cpu/packing.hpp"
#include "tenon/pipeline/cpu/workspace.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

/// Some rows of A or columns of B, by a part of the axis that their product sums.
struct slab_request {
  index_t problem;
  span outer, inner;
};

template <class Packed>
struct slab_source {
  const void* operand;
  /// The stride is between rows of A, or panels of B.
  void (*pack)(const void* operand, Packed* to, index_t stride, const slab_request& slab);
  bool k_major;
  bool flipped;
  bool packs_as_lines;
  /// The operand's lines if they are strided, of Packed and contiguous, and else null.
  const Packed* lines = nullptr;
  index_t line_stride = 0, batch_stride = 0;
  /// All of B, if it was packed beforehand.
  const Packed* panels = nullptr;

  TENON_HOST_INLINE const Packed* address(index_t problem, index_t line, index_t offset) const {
    return lines + problem * batch_stride + line * line_stride + offset;
  }
};

/// An A that lists its rows, and so is never packed as a whole.
template <class Lines>
struct listed_source {
  const Lines& lines;
};

/// A B whose codes the micro-kernel decodes.
struct code_source {
  const code_matrix& codes;
  static constexpr bool packs_as_lines = false;
};

template <class Microkernel, class T = void>
constexpr panel_format panel_format_of() {
  return {Microkernel::cols, sizeof(typename Microkernel::right), Microkernel::depth_step,
          std::is_same_v<T, precision::tf32>};
}

/// Rows that are gathered along K are copied as they are, since transposing them or cutting them
/// into panels would cost more than a narrow product. AMX cannot read them so.
template <class Microkernel, class Operand>
inline constexpr bool packs_as_lines =
    Microkernel::row_step == 1 && Operand::known == orientation::mn_major &&
    gathers_rows<single_problem<typename Operand::lines_type>>;

template <class Microkernel, class T, class Operand>
void pack_a(const void* operand, typename Microkernel::left* to, index_t stride,
            const slab_request& slab) {
  const auto from = static_cast<const Operand*>(operand)->of_problem(slab.problem);
  const slab_bounds bounds = bounds_of(from.k_major, slab.outer, slab.inner);
  const int steps = steps_in<Microkernel>(slab.inner.count);
  if constexpr (packs_as_lines<Microkernel, Operand>) {
    pack_lines<T, 1>(to, from, bounds, steps);
  } else {
    pack_rows(to, stride, from, bounds, steps);
    for (int row = 0; row < slab.outer.count; ++row)
      adjust_packed<T>(to + row * stride, round_up(slab.inner.count, Microkernel::depth_step));
  }
}

/// Packs a slab that lies in one run of a source that picks layers, from that layer as a strided
/// matrix. Returns false, having done nothing, for any other slab.
template <class Microkernel, class Lines>
bool pack_layer(const Lines& lines, typename Microkernel::right* to, index_t stride,
                const slab_request& slab) {
  index_t run = slab.inner.first;
  const index_t first = divmod(run, lines.run_length());
  if (first + slab.inner.count > lines.run_length()) return false;
  const auto layer = lines.layers.of_problem(lines.layer_of(static_cast<int>(run))).first;
  const auto depth =
      static_cast<int>(max<index_t>(0, min<index_t>(slab.inner.count, layer.cols - first)));
  const auto from = make_operand</*RowsAlongK=*/true>(layer);
  const int steps = steps_in<Microkernel>(depth);
  pack_panels<Microkernel::cols, Microkernel::col_step>(
      to, stride, from, bounds_of(from.k_major, slab.outer, {first, depth}), steps);
  constexpr int line_length = Microkernel::cols * per_word<typename Microkernel::right>;
  for (int panel = 0; panel * Microkernel::cols < slab.outer.count; ++panel) {
    for (int i = steps * line_length; i < steps_in<Microkernel>(slab.inner.count) * line_length;
         ++i)
      to[panel * stride + i] = {};
  }
  return true;
}

template <class Microkernel, class T, class Operand>
void pack_b(const void* operand, typename Microkernel::right* to, index_t stride,
            const slab_request& slab) {
  const auto from = static_cast<const Operand*>(operand)->of_problem(slab.problem);
  if constexpr (packs_as_lines<Microkernel, Operand>) {
    return pack_lines<T, Microkernel::col_step>(to, from, bounds_of(false, slab.outer, slab.inner),
                                                steps_in<Microkernel>(slab.inner.count));
  }
  bool is_packed = false;
  if constexpr (picks_layers<decltype(from.lines)> && Operand::known == orientation::k_major)
    is_packed = pack_layer<Microkernel>(from.lines, to, stride, slab);
  if (!is_packed) {
    pack_panels<Microkernel::cols, Microkernel::col_step>(
        to, stride, from, bounds_of(from.k_major, slab.outer, slab.inner),
        steps_in<Microkernel>(slab.inner.count));
  }
  for (int panel = 0; panel * Microkernel::cols < slab.outer.count; ++panel)
    adjust_packed<T>(to + panel * stride,
                     round_up(slab.inner.count, Microkernel::depth_step) * Microkernel::cols);
}

template <class Operand>
TENON_HOST_INLINE bool is_prepacked([[maybe_unused]] const Operand& from) {
  if constexpr (is_dynamic<typename Operand::lines_type>) {
    return from.lines.matrix.in_panels();
  } else {
    return false;
  }
}

/// Whether the operand is an A of floating-point numbers whose absent rows can be skipped.
template <class Spec, int Input, class Operand>
inline constexpr bool takes_row_lists =
    Spec::layout::count == 2 && !Spec::layout::is_row_wise &&
    Spec::layout::template at<Input>::is_a && Operand::known == orientation::k_major &&
    is_one_of<typename Spec::A, double, float, half, bfloat16> &&
    lists_rows<single_problem<typename Operand::lines_type>>;

/// Whether a call is a GEMM of plain rows of A by a B of codes.
template <class Spec, class Operands, class Layout = typename Spec::layout,
          class A = element_t<Layout::first(true), Operands>,
          class B = element_t<Layout::first(false), Operands>>
inline constexpr bool decodes_b =
    Layout::count == 2 && !Layout::is_row_wise && has_codes<typename B::lines_type> &&
    B::known == orientation::mn_major && A::known != orientation::mn_major &&
    !takes_row_lists<Spec, Layout::first(true), A>;

/// Of one input. `k` is the schedule's.
template <class Microkernel, class Spec, int Input, bool DecodesB, class Operand>
TENON_HOST_INLINE auto source_of(const Operand& from, [[maybe_unused]] index_t k) {
  using Lines = typename Operand::lines_type;
  using T = factor_of<Spec, Input>;
  constexpr bool is_a = Spec::layout::template at<Input>::is_a;
  using Packed = std::conditional_t<is_a, typename Microkernel::left, typename Microkernel::right>;
  if constexpr (takes_row_lists<Spec, Input, Operand>) {
    return listed_source<Lines>{from.lines};
  } else if constexpr (DecodesB && !is_a) {
    return code_source{from.lines.codes()};
  } else {
    slab_source<Packed> source{&from, nullptr, from.k_major, is_flipped<T, Packed>,
                               packs_as_lines<Microkernel, Operand>};
    if constexpr (is_a) {
      source.pack = pack_a<Microkernel, T, Operand>;
    } else {
      source.pack = pack_b<Microkernel, T, Operand>;
    }
    if constexpr (is_dynamic<Lines>) {
      const dynamic_matrix& matrix = from.lines.matrix;
      const auto* const data = static_cast<const Packed*>(matrix.first.data);
      if (matrix.in_panels()) {
        if (!is_a && matrix.panels == panel_format_of<Microkernel, T>() &&
            matrix.is_transposed == from.k_major &&
            (matrix.is_transposed ? matrix.first.cols : matrix.first.rows) == k)
          source.panels = data;
      } else if (std::is_same_v<T, Packed> && matrix.members == nullptr && !matrix.is_indexed() &&
                 matrix.first.col_stride == 1) {
        source.lines = data;
        source.line_stride = matrix.first.row_stride;
        source.batch_stride = matrix.batch_bytes / index_t{sizeof(Packed)};
      }
    } else if constexpr (is_dense<Lines> && std::is_same_v<T, Packed>) {
      const auto& view = from.lines.first;
      source.lines = view.col_stride == 1 ? view.data : nullptr;
      source.line_stride = view.row_stride;
      source.batch_stride = from.lines.batch_stride;
    }
    return source;
  }
}

/// Packs all of a k×n B, into `memory`.
template <class Microkernel, class T, class Operand>
void* pack_whole(const queue& q, scratch& memory, const Operand& b, index_t k, index_t n) {
  constexpr int piece = 256;
  static_assert(piece % Microkernel::depth_step == 0);
  constexpr int width = piece / Microkernel::cols * Microkernel::cols;
  const index_t stride = panel_format_of<Microkernel>().stride(k);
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
        {0,
         {col, static_cast<int>(min<index_t>(width, n - col))},
         {row, static_cast<int>(min<index_t>(piece, k - row))}});
  });
  return panels;
}

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
