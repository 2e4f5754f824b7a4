// The bias and the activation of a convolution.
#pragma once

#include <cmath>

#include "tenon/block/accumulator.hpp"
#include "tenon/block/dynamic_matrix.hpp"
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

/// A real call, so that a GPU's unrolled epilogue has one copy.
template <class Sum>
TENON_DEVICE TENON_NO_INLINE Sum activated_out_of_line(Sum x, activation kind) {
  return activated(x, kind);
}

template <class T, class Destination>
struct conv_epilogue {
  Destination out;
  const T* bias;
  activation kind;

  /// The bias, and the numbers of the rows that a tile scatters to.
  template <class F>
  TENON_INLINE void for_each_vector([[maybe_unused]] index_t problem, F f) const {
    if (bias != nullptr)
      f(dynamic_matrix{{const_cast<T*>(bias), matrix_type_of<T>, 0, 0, 0, 1}, sizeof(T)});
    if constexpr (gathers_rows<single_problem<Destination>>) {
      auto* const rows = const_cast<std::int32_t*>(out.of_problem(problem).indices);
      f(dynamic_matrix{{rows, matrix_type::sint32, 0, 0, 1, 0}, sizeof(std::int32_t)});
    }
  }

  template <class Group>
  TENON_INLINE void operator()(Group& group, block_accumulator<Group>& sums,
                               const block_tile& /*tile*/) const {
    using sum = sum_type<T>;
    // The usual cases are separate, so that their loops have no branch.
    const sum least = kind == activation::relu ? 0 : -INFINITY;
    if constexpr (Group::sub_group::size == 1) {
      if (kind == activation::none && bias == nullptr) return block_store(group, sums, out);
    }
    // One wait here, so that each store below is not compiled with its own.
    if constexpr (Group::sub_group::size != 1) block_wait(group, sums);
    if (kind != activation::none && kind != activation::relu) {
      block_store(group, sums, out,
                  [added = bias, chosen = kind](sum x, index_t /*row*/, index_t col)
                      TENON_INLINE_LAMBDA {
                        if (added != nullptr) x += convert<sum>(added[col]);
                        return Group::sub_group::size == 1 ? activated(x, chosen)
                                                           : activated_out_of_line(x, chosen);
                      });
    } else if (bias != nullptr) {
      block_store(group, sums, out,
                  [added = bias, least](sum x, index_t /*row*/, index_t col) TENON_INLINE_LAMBDA {
                    return at_least(x + convert<sum>(added[col]), least);
                  });
    } else {
      block_store(group, sums, out,
                  [least](sum x, index_t /*row*/, index_t /*col*/)
                      TENON_INLINE_LAMBDA { return at_least(x, least); });
    }
  }
};

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
