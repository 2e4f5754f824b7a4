// sycl-tla's activations, as Tenon's.
#pragma once

#include "tenon/backend/sycl/numbers.hpp"
#include "tenon/core/activation.hpp"
#include "tenon/kernels/activations.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

template <activation Kind, class Real>
TENON_INLINE Real activated(Real value) {
  if constexpr (Kind == activation::relu) {
    return relu(value);
  } else if constexpr (Kind == activation::gelu) {
    return gelu(value);
  } else if constexpr (Kind == activation::gelu_tanh) {
    return gelu_tanh(value);
  } else if constexpr (Kind == activation::silu) {
    return silu(value);
  } else {
    return value;
  }
}

template <activation Kind, class T>
struct cutlass_activation {
  static constexpr activation kind = Kind;

  TENON_INLINE T operator()(T value) const {
    return convert<T>(activated<Kind>(convert<sum_type<T>>(value)));
  }
};

}  // namespace detail
TENON_END_NAMESPACE
