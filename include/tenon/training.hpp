// The two products beside an activation that is being trained through, each as one kernel. They are
// for the Python package, which has checked the operands.
#pragma once

#include "tenon/backend/queue.hpp"
#include "tenon/core/activation.hpp"
#include "tenon/core/matrix_view.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// Its matrices have one type and are not empty. `before` and `d` are row-major.
struct training_product {
  any_const_view a, b;
  /// The activation's input. For ReLU, its output does as well.
  any_view before;
  any_view d;
  /// Null, or a value for each column.
  const void* bias;
  tenon::activation activation;
  /// Forward, before = a·b + bias and d = activation(before). Backward, d is a·b times the
  /// activation's slope at `before`.
  bool is_backward;
};

/// Returns false, having done nothing, but for 16-bit types and an even N on Hopper.
TENON_API bool try_training_product(const queue& q, const training_product& product);

}  // namespace detail
TENON_END_NAMESPACE
