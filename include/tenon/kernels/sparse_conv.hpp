// Sparse convolution and its weight gradient: the GEMM's body on gathering sources. A Target has a
// `launcher`, a pipeline `along_taps` and one `along_pairs`, `takes_tiles`, and `segment_length`.
#pragma once

#include <type_traits>

#include "tenon/backend/for_each_index.hpp"
#include "tenon/backend/scratch.hpp"
#include "tenon/block/for_each_tile.hpp"
#include "tenon/kernels/conv_epilogue.hpp"
#include "tenon/kernels/conv_problem.hpp"
#include "tenon/kernels/copy_weights.hpp"
#include "tenon/kernels/gemm.hpp"
#include "tenon/kernels/sparse_sources.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

/// A tap's channels, padded to 16 bytes. A CPU cuts a long run into equal steps, so that is padded
/// further.
template <class T>
int run_of_channels(index_t channels, bool on_cpu) {
  const int step = on_cpu && channels > 512 ? 128 : 16 / int{sizeof(T)};
  return static_cast<int>(round_up(max<index_t>(1, channels), step));
}

template <class T, bool ByTiles>
tap_weights<T, ByTiles> as_layers(const any_const_weights& weights, int run) {
  const bool reverses = weights.tap_stride < 0;
  return {{weights.tap<const T>(reverses ? weights.taps - 1 : 0).transposed(),
           reverses ? -weights.tap_stride : weights.tap_stride},
          static_cast<int>(weights.taps),
          run,
          reverses};
}

template <class T, class Target>
void run_sparse_conv(const queue& q, const sparse_problem& p) {
  const auto body_for = [&](auto out) {
    return gemm_body{
        conv_epilogue<T, decltype(out)>{out, static_cast<const T*>(p.bias.data), p.activation}};
  };
  const auto features = p.features.as<const T>();
  const int run = run_of_channels<T>(features.cols, !Target::takes_tiles);
  const index_t k = p.weights.taps * run;
  if constexpr (Target::takes_tiles) {
    // A GPU copies the weights fastest as aligned lines along the inputs.
    scratch memory(q);
    any_const_weights weights = p.weights;
    const any_const_view& first = weights.first;
    if (first.row_stride != 1 || first.rows != run || first.col_stride <= 0 ||
        !lines_aligned(static_cast<const T*>(first.data), first.col_stride | weights.tap_stride,
                       16)) {
      const any_weights copy{memory.allocate<T>(first.cols * k), weights.taps, first.cols, run};
      copy_weights<T, typename Target::launcher>(q, weights.transposed(), copy);
      weights = copy.transposed();
    }
    const tile_numbers numbers{p.tiles};
    auto layers = as_layers<T, true>(weights, run);
    layers.numbers = numbers;
    tap_schedule schedule{{tap_tiles::height, p.out.cols, k, p.tiles.count}, numbers, run};
    schedule.splits = 1;
    for_each_tile(q, schedule, tiled_features<T>{features, numbers, run}, transposed(layers),
                  body_for(tiled_results<T>{p.out.as<T>(), numbers}),
                  typename Target::along_taps{});
  } else {
    for_each_tile(q, tile_schedule{p.out.rows, p.out.cols, k},
                  paired_features<T>{features, p.pairs, run},
                  transposed(as_layers<T, false>(p.weights, run)), body_for(p.out.as<T>()),
                  typename Target::along_taps{});
  }
}

/// On a GPU, there are enough segments for `waves` jobs on each multiprocessor.
inline index_t segment_for_gpu(const queue& q, index_t pairs, index_t rows, index_t cols,
                               int waves) {
  const index_t wanted = max<index_t>(
      1, index_t{waves} * q.info().compute_units / (ceil_div(rows, 128) * ceil_div(cols, 128)));
  return round_up(max(pairs / wanted, 8 * max<index_t>(64, min(rows, cols))), 64);
}

/// Adds one weight's segments, in order.
template <class T>
struct add_segments {
  pair_segments segments;
  batched_view<sum_type<T>> parts;
  any_weights result;

  TENON_INLINE void operator()(index_t number) const {
    const auto tap = static_cast<int>(number / parts.batch_stride);
    const index_t place = number - tap * parts.batch_stride;
    const index_t end = segments.first_of(tap + 1);
    sum_type<T> total = 0;
    TENON_UNROLL_BY_FOUR
    for (index_t segment = segments.first_of(tap); segment < end; ++segment)
      total += parts.first.data[segment * parts.batch_stride + place];
    result.tap<T>(tap)(place / parts.first.cols, place % parts.first.cols) = convert<T>(total);
  }
};

template <class T, class Target>
void run_weight_gradient(const queue& q, const weight_gradient_problem& p) {
  using sum = sum_type<T>;
  const index_t rows = p.features.cols, cols = p.gradient.cols;
  const pair_segments segments{p.pairs, Target::segment_length(q, p.pairs.count, rows, cols)};
  const pooled_buffer<sum> memory(q, checked_bytes(segments.count(), rows * cols));
  const batched_view<sum> parts{{memory.data(), rows, cols}, rows * cols};
  segment_schedule schedule{{rows, cols, segments.length, segments.count()}, segments};
  schedule.splits = 1;
  for_each_tile(
      q, schedule,
      gemm_inputs(transposed(segment_rows<T>{p.features.as<const T>(), p.pairs.sources, segments}),
                  segment_rows<T>{p.gradient.as<const T>(), p.pairs.rows, segments}),
      outputs(parts), gemm_body{store_output{}}, typename Target::along_pairs{});
  for_each_index<typename Target::launcher>(q, p.pairs.taps * rows * cols,
                                            add_segments<T>{segments, parts, p.result}, 4);
}

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
