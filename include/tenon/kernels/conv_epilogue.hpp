// The bias and the activation of a convolution.
#pragma once

#include "tenon/block/accumulator.hpp"
#include "tenon/core/activation.hpp"
#include "tenon/kernels/activations.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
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

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
