// Which of sycl-tla's choices Tenon's GEMM covers, and what it makes of their element types.
#pragma once

#include <type_traits>

#include "tenon/backend/sycl/numbers.hpp"
#include "tenon/dropin/cutlass/numeric_types.h"

TENON_BEGIN_NAMESPACE
namespace detail {

template <class Element>
using cutlass_element =
    std::conditional_t<std::is_same_v<std::remove_cv_t<Element>, ::cutlass::tfloat32_t>, float,
                       own_type<Element>>;

template <class... Elements>
inline constexpr bool covers_elements =
    (is_one_of<cutlass_element<Elements>, double, float, half, bfloat16> && ...);

template <class Arch, class OpClass>
inline constexpr bool covers_target =
    is_one_of<Arch, ::cutlass::arch::Agnostic, ::cutlass::arch::IntelXe, ::cutlass::arch::Xe12,
              ::cutlass::arch::Xe20> &&
    is_one_of<OpClass, ::cutlass::arch::OpMultiplyAdd, ::cutlass::arch::OpClassSimt,
              ::cutlass::arch::OpClassTensorOp>;

}  // namespace detail
TENON_END_NAMESPACE
