// The compiled library's matrix product. Including this header instantiates no kernel.
#pragma once

#include <optional>
#include <type_traits>

#include "tenon/backend/queue.hpp"
#include "tenon/core/matrix_view.hpp"

namespace tenon {

enum class pipeline_choice : int {
  automatic,  ///< The device's own pipeline, where it has one for these types.
  generic,    ///< The one built from joint_matrix and local memory, which runs anywhere.
};

struct gemm_options {
  double alpha = 1;
  double beta = 0;
  /// Has D's type and shape, and may be D itself. Needed, and read, only if beta is not 0.
  std::optional<any_const_view> c = std::nullopt;
  pipeline_choice pipeline = pipeline_choice::automatic;
};

/// d = alpha·a·b + beta·c, for any sizes and strides.
///
/// A and B share a type: f64, f32, bf16 or f16. D has that type, or f32 if they have 16 bits. Sums
/// are kept in f32 (f64 for f64) and rounded once. An operand scaled by zero is not read.
TENON_API void gemm(const queue& q, const any_const_view& a, const any_const_view& b,
                    const any_view& d, const gemm_options& options = {});

/// The same, with the types checked at compile time.
template <class A, class B, class D>
void gemm(const queue& q, const matrix_view<A>& a, const matrix_view<B>& b, const matrix_view<D>& d,
          const gemm_options& options = {}) {
  using input = std::remove_const_t<A>;
  static_assert(std::is_same_v<input, std::remove_const_t<B>> &&
                    detail::is_one_of<input, double, float, bfloat16, half>,
                "tenon::gemm: A and B must both be double, float, bfloat16 or half.");
  static_assert(detail::is_one_of<D, input, detail::sum_type<input>>,
                "tenon::gemm: D must be writable, and of A's type, or float if A has 16 bits.");
  gemm(q, any_const_view(a), any_const_view(b), any_view(d), options);
}

}  // namespace tenon
