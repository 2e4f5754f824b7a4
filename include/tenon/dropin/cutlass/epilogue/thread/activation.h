// The activations of fusion::LinCombEltAct, which can also be called on one number.
#pragma once

#include "tenon/dropin/detail/cutlass_activation.hpp"

namespace cutlass::epilogue::thread {

template <class T>
struct Identity : ::tenon::detail::cutlass_activation<::tenon::activation::none, T> {};
template <class T>
struct ReLu : ::tenon::detail::cutlass_activation<::tenon::activation::relu, T> {};
template <class T>
using ReLU = ReLu<T>;
template <class T>
struct GELU : ::tenon::detail::cutlass_activation<::tenon::activation::gelu, T> {};
template <class T>
struct GELU_taylor : ::tenon::detail::cutlass_activation<::tenon::activation::gelu_tanh, T> {};
template <class T>
struct SiLu : ::tenon::detail::cutlass_activation<::tenon::activation::silu, T> {};

// Named only so that the collectives can say that they are not covered.
template <class T>
struct Clamp;
template <class T>
struct dReLU;
template <class T>
struct HardSwish;
template <class T>
struct LeakyReLU;
template <class T>
struct Sigmoid;
template <class T>
struct Tanh;

}  // namespace cutlass::epilogue::thread
