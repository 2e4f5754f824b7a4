// All of a device's convolution kernels for one type.
#pragma once

#include <type_traits>

#include "tenon/kernels/collect.hpp"
#include "tenon/kernels/sparse_conv.hpp"
#include "tenon/kernels/spread.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

template <class T, class Target>
conv_kernels compile_conv_kernels() {
  using launcher = typename Target::launcher;
  conv_kernels kernels{run_sparse_conv<T, Target>,
                       run_weight_gradient<T, Target>,
                       copy_weights<T, launcher>,
                       nullptr,
                       nullptr,
                       nullptr};
  if constexpr (std::is_floating_point_v<T>) {
    kernels.factors = run_factors<T, launcher>;
    kernels.spread = run_spread<T, launcher>;
    kernels.collect = run_collect < T, launcher, Target::takes_tiles ? 1 : 8 > ;
  }
  return kernels;
}

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
