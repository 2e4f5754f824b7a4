// The short way for a product that takes less time than a call's full checks and description.
#pragma once

#include "gemm/direct_product.hpp"
#include "tenon/gemm.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// Whether the options ask for a plain d = a·b. A batch is allowed.
bool asks_for_products_alone(const gemm_options& options);

/// Whether the call is a small d = a·b of f32 or f64 on a CPU, and is plainly valid. Otherwise the
/// full checks decide, and word any error.
bool is_small_product(const queue& q, const any_const_view& a, const any_const_view& b,
                      const any_view& d, const gemm_options& options);

void run_small_product(const queue& q, const any_const_view& a, const any_const_view& b,
                       const any_view& d);

}  // namespace detail
TENON_END_NAMESPACE
