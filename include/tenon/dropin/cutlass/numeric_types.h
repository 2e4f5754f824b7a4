#pragma once

#include "tenon/core/numbers.hpp"
#include "tenon/dropin/cutlass/cutlass.h"

namespace cutlass {

using half_t = ::tenon::half;
using bfloat16_t = ::tenon::bfloat16;
// Named only so that the collectives can say that they are not covered.
using float_e4m3_t = ::tenon::fp8_e4m3;
using float_e5m2_t = ::tenon::fp8_e5m2;

/// Only round_to_nearest is covered.
enum class FloatRoundStyle : int {
  round_indeterminate,
  round_toward_zero,
  round_to_nearest,
  round_to_nearest_satfinite,
  round_toward_infinity,
  round_toward_neg_infinity,
  round_half_ulp_truncate,
  round_half_ulp_trunc_dntz,
};

/// Has a float's bits, so a pointer to floats may be cast to it.
struct tfloat32_t {
  float storage;

  tfloat32_t() = default;
  explicit tfloat32_t(float value) : storage(::tenon::round_to_tf32(value)) {}
  operator float() const { return storage; }
};

}  // namespace cutlass
