// SYCL's 16-bit numbers, wherever Tenon takes its own.
#pragma once

#include <sycl/ext/oneapi/bfloat16.hpp>
#include <sycl/half_type.hpp>

#include "tenon/core/numbers.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

template <>
struct counterpart<::sycl::half> {
  using type = half;
};

template <>
struct counterpart<::sycl::ext::oneapi::bfloat16> {
  using type = bfloat16;
};

}  // namespace detail
TENON_END_NAMESPACE
