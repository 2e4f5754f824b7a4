// What a product should give, in long double, and how far from that a right one may be.
#pragma once

#include <cmath>
#include <numbers>

#include "tenon/gemm.hpp"

namespace tenon::test {

inline long double activated(activation kind, long double x) {
  switch (kind) {
    case activation::relu: return x < 0 ? 0 : x;
    case activation::gelu: return x / 2 * (1 + std::erf(x / std::numbers::sqrt2_v<long double>));
    case activation::gelu_tanh:
      return x / 2 *
             (1 + std::tanh(std::sqrt(2 / std::numbers::pi_v<long double>) *
                            (x + 0.044715L * x * x * x)));
    case activation::silu: return x / (1 + std::exp(-x));
    default: return x;
  }
}

/// The error of a sum, as a share of the sum of its terms' magnitudes. These are the bounds that
/// the manual states: far below the worst case of K·ε, since errors of random sign cancel.
inline double sum_bound(matrix_type input, device_kind device) {
  switch (input) {
    case matrix_type::fp64: return 0x1p-49;
    case matrix_type::sint8:
    case matrix_type::uint8: return 0;
    case matrix_type::fp8_e4m3:
    case matrix_type::fp8_e5m2: return device == device_kind::cuda ? 0x1p-12 : 0x1p-20;
    default: return 0x1p-20;
  }
}

/// An output type's range, and half the distance between its numbers: relative, and at the least.
struct output_format {
  long double least, most, relative, absolute;
};

inline output_format format_of(matrix_type type) {
  constexpr long double unlimited = INFINITY;
  switch (type) {
    case matrix_type::fp64: return {-unlimited, unlimited, 0x1p-53L, 0};
    case matrix_type::fp32: return {-unlimited, unlimited, 0x1p-24L, 0};
    case matrix_type::bf16: return {-unlimited, unlimited, 0x1p-8L, 0};
    case matrix_type::fp16: return {-unlimited, unlimited, 0x1p-11L, 0x1p-25L};
    case matrix_type::fp8_e4m3: return {-448, 448, 0x1p-4L, 0x1p-10L};
    case matrix_type::fp8_e5m2: return {-57344, 57344, 0x1p-3L, 0x1p-17L};
    case matrix_type::sint8: return {-128, 127, 0, 0.5};
    case matrix_type::uint8: return {0, 255, 0, 0.5};
    default: return {-unlimited, unlimited, 0, 0};
  }
}

}  // namespace tenon::test
