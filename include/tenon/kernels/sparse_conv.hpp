// Sparse convolution and its weight gradient: the GEMM's body on gathered operands. Gather is
// cpu_gather or group_gather.
#pragma once

#include <type_traits>

#include "tenon/backend/for_each_index.hpp"
#include "tenon/kernels/activations.hpp"
#include "tenon/kernels/conv_problem.hpp"
#include "tenon/kernels/gemm.hpp"

namespace tenon::detail {
inline namespace TENON_TARGET {

template <class Sum>
TENON_INLINE Sum activated(Sum x, activation kind) {
  switch (kind) {
    case activation::relu: return relu(x);
    case activation::gelu: return gelu(x);
    case activation::gelu_tanh: return gelu_tanh(x);
    case activation::silu: return silu(x);
    default: return x;
  }
}

template <class T, class Destination>
struct conv_epilogue {
  Destination out;
  const T* bias;
  activation kind;

  template <class Group>
  TENON_INLINE void operator()(Group& group, block_accumulator<Group>& sums,
                               const block_tile& /*tile*/) const {
    using sum = sum_type<T>;
    // The usual cases are apart, so that a CPU's loops over them have no branch.
    if (kind != activation::none) {
      block_store(group, sums, out,
                  [*this](sum x, index_t /*row*/, index_t col) TENON_INLINE_LAMBDA {
                    return activated(bias != nullptr ? x + convert<sum>(bias[col]) : x, kind);
                  });
    } else if (bias != nullptr) {
      block_store(group, sums, out,
                  [added = bias](sum x, index_t /*row*/, index_t col)
                      TENON_INLINE_LAMBDA { return x + convert<sum>(added[col]); });
    } else {
      block_store(group, sums, out);
    }
  }
};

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

template <class Sum>
struct store_segment {
  batched_view<Sum> parts;

  template <class Group>
  TENON_INLINE void operator()(Group& group, block_accumulator<Group>& sums,
                               const block_tile& /*tile*/) const {
    block_store(group, sums, parts);
  }
};

/// Adds one weight's segments, in order.
template <class T>
struct add_segments {
  pair_segments segments;
  batched_view<sum_type<T>> parts;
  any_weights result;

  TENON_INLINE void operator()(index_t number) const {
    const index_t place = take_digit(number, parts.batch_stride);
    const auto tap = static_cast<int>(number);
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
                      gemm_body{store_segment<sum>{parts}});
  for_each_index<typename Gather::launcher>(q, p.pairs.taps * rows * cols,
                                            add_segments<T>{segments, parts, p.result}, 4);
}

}  // namespace TENON_TARGET
}  // namespace tenon::detail
