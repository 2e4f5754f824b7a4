// Sparse convolution and its weight gradient: the GEMM's body on gathered operands. Gather is
// cpu_gather or group_gather.
#pragma once

#include <type_traits>

#include "tenon/backend/for_each_index.hpp"
#include "tenon/kernels/conv_epilogue.hpp"
#include "tenon/kernels/conv_problem.hpp"
#include "tenon/kernels/gemm.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

template <class T, class Gather>
void run_sparse_conv(const queue& q, const sparse_problem& p) {
  const auto body_for = [&](auto out) {
    return gemm_body{
        conv_epilogue<T, decltype(out)>{out, static_cast<const T*>(p.bias.data), p.activation}};
  };
  const auto features = p.features.as<const T>();
  if constexpr (Gather::takes_tiles) {
    Gather::along_taps(q, p.tiles, features, p.weights,
                       body_for(indexed_rows<T>{p.out.as<T>(), p.tiles.rows}));
  } else {
    Gather::along_taps(q, p.pairs, features, p.weights, p.out.rows, body_for(p.out.as<T>()));
  }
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

template <class T, class Gather>
void run_weight_gradient(const queue& q, const weight_gradient_problem& p) {
  using sum = sum_type<T>;
  const index_t rows = p.features.cols, cols = p.gradient.cols;
  const pair_segments segments{p.pairs, Gather::segment_length(q, p.pairs.count, rows, cols)};
  const pooled_buffer<sum> memory(q, checked_bytes(segments.count(), rows * cols));
  const batched_view<sum> parts{{memory.data(), rows, cols}, rows * cols};
  Gather::along_pairs(q, segments, p.features.as<const T>(), p.gradient.as<const T>(),
                      gemm_body{plain_store<batched_view<sum>>{parts}});
  for_each_index<typename Gather::launcher>(q, p.pairs.taps * rows * cols,
                                            add_segments<T>{segments, parts, p.result}, 4);
}

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
