// The activations, for the library's epilogue and for yours. In float, each is within 3e-7 times
// the larger of 1 and |x|. A NaN stays a NaN, and minus infinity gives 0.
#pragma once

#include <cfloat>
#include <cmath>

#include "tenon/backend/generic/math.hpp"

TENON_BEGIN_NAMESPACE

template <class T>
TENON_INLINE T relu(T x) {
  return detail::at_least(x, T{0});
}

namespace detail {

/// Φ(-t) for t from 0 to 16, where it is zero in float. Its logarithm is close to a polynomial, so
/// this costs one exponential and no division.
TENON_INLINE float normal_tail(float t) {
  const float high = 0.00782349973F + t * (-0.000689340102F + t * 2.38614799e-05F);
  const float low = -1.15112184F + t * (-0.459041521F + t * (-0.0530276584F + t * high));
  return fast_exp2(t * low - 1);
}

// The activations' derivatives, for 16-bit gradients. Each is within 1e-5.

TENON_INLINE float gelu_slope(float x) {
  const float t = at_most(std::fabs(x), 16.0F);
  const float on_left = normal_tail(t) - t * fast_exp2(-0.72134752F * t * t - 1.32574806F);
  return select(x < 0, on_left, 1 - on_left);
}

/// Of x times the logistic function of u. `rise` is x times u's derivative.
TENON_INLINE float gated_slope(float u, float rise) {
  const float gate = quotient(1.0F, 1 + fast_exp2(u * -1.44269504F));
  return gate + gate * (1 - gate) * rise;
}

TENON_INLINE float silu_slope(float x) {
  x = clamp(x, -64.0F, 64.0F);
  return gated_slope(x, x);
}

TENON_INLINE float gelu_tanh_slope(float x) {
  x = clamp(x, -9.0F, 9.0F);
  return gated_slope(x * (1.59576912F + 0.07135482F * x * x),
                     x * (1.59576912F + 0.21406445F * x * x));
}

}  // namespace detail

TENON_INLINE float gelu(float x) {
  const float t = detail::at_most(std::fabs(x), 16.0F);
  return relu(x) - t * detail::normal_tail(t);
}

TENON_INLINE float silu(float x) {
  return detail::quotient(detail::at_least(x, -FLT_MAX), 1 + fast_exp2(x * -1.44269504F));
}

/// (1 + tanh u) / 2 is the logistic function of 2u.
TENON_INLINE float gelu_tanh(float x) {
  return detail::quotient(detail::at_least(x, -FLT_MAX),
                          1 + fast_exp2(x * (-2.30220819F - 0.10294324F * x * x)));
}

TENON_INLINE double gelu(double x) {
  return 0.5 * detail::at_least(x, -DBL_MAX) * std::erfc(x * -0.70710678118654752);
}

TENON_INLINE double silu(double x) { return detail::at_least(x, -DBL_MAX) / (1 + std::exp(-x)); }

TENON_INLINE double gelu_tanh(double x) {
  return detail::at_least(x, -DBL_MAX) /
         (1 + std::exp(-1.5957691216057308 * (x + 0.044715 * x * x * x)));
}

TENON_END_NAMESPACE
