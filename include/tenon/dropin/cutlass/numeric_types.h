#pragma once

#include "tenon/core/numbers.hpp"
#include "tenon/dropin/cutlass/cutlass.h"

namespace cutlass {

using half_t = ::tenon::half;
using bfloat16_t = ::tenon::bfloat16;

/// Has a float's bits, so a pointer to floats may be cast to it.
struct tfloat32_t {
  float storage;

  tfloat32_t() = default;
  explicit tfloat32_t(float value) : storage(::tenon::round_to_tf32(value)) {}
  operator float() const { return storage; }
};

}  // namespace cutlass
