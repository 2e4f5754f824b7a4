// Whether to compute a product, or its transpose from the transposed operands.
#pragma once

#include "tenon/backend/device.hpp"
#include "tenon/core/matrix_view.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// `type` is the one that A multiplies as.
bool prefers_transpose(device_kind device, matrix_type type, const any_view& a, const any_view& b,
                       const any_view& d, bool reads_c);

}  // namespace detail
TENON_END_NAMESPACE
