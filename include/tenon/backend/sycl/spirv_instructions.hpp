// SPIR-V's cooperative matrix instructions, one wrapper each.
#pragma once

#include <cstddef>
#include <cstdint>
#include <sycl/sub_group.hpp>
#include <type_traits>
#include <utility>

#include "tenon/backend/device.hpp"
#include "tenon/backend/generic/transfer.hpp"
#include "tenon/backend/xe/instructions.hpp"
#include "tenon/core/layout.hpp"

#ifdef TENON_SPIRV_PASS
TENON_BEGIN_NAMESPACE
namespace detail {

/// The component type of a matrix of T. SPIR-V has bfloat16 as bits, and tf32 as float.
template <class T>
using spirv_component = std::conditional_t<
    std::is_same_v<T, half>, _Float16,
    std::conditional_t<std::is_same_v<T, bfloat16>, std::uint16_t,
                       std::conditional_t<std::is_same_v<T, precision::tf32>, float, T>>>;

/// One instruction's operand, which is opaque: only the device's compiler knows where an element
/// is.
template <class T, use Use, std::size_t Rows, std::size_t Cols>
struct spirv_matrix {
  using component = spirv_component<T>;
  static constexpr auto role = static_cast<::__spv::MatrixUse>(Use);
  static constexpr auto scope = ::__spv::Scope::Subgroup;
  using handle = ::__spv::__spirv_CooperativeMatrixKHR<component, scope, Rows, Cols, role>*;

  TENON_INLINE static handle filled(component value) {
    return ::__spirv_CompositeConstruct<component, component, Rows, Cols, role>(value);
  }

  /// Words need no packing.
  template <layout Layout>
  static constexpr auto order = static_cast<::__spv::MatrixLayout>(
      Layout == layout::ext_intel_packed && sizeof(component) == 4 ? layout::row_major : Layout);

  template <layout Layout>
  TENON_INLINE static handle load(const void* first, index_t stride) {
    return ::__spirv_CooperativeMatrixLoadKHR<const component, component, Rows, Cols, role>(
        static_cast<const component*>(first), order<Layout>, stride);
  }

  template <layout Layout>
  TENON_INLINE static void store(handle matrix, void* first, index_t stride) {
    ::__spirv_CooperativeMatrixStoreKHR(static_cast<component*>(first), matrix, order<Layout>,
                                        stride);
  }

  // The checked calls take global memory, and the line and element at which the matrix begins.

  template <layout Layout>
  TENON_INLINE static handle load_checked(const void* base, index_t stride, const array_bounds& in,
                                          place at) {
    return ::__spirv_CooperativeMatrixLoadCheckedINTEL<const component, component, Rows, Cols,
                                                       role>(
        static_cast<const component*>(base), in.corner().line + at.line,
        in.corner().offset + at.offset, order<Layout>, static_cast<std::uint32_t>(in.height),
        static_cast<std::uint32_t>(in.width), stride);
  }

  TENON_INLINE static void store_checked(handle matrix, void* base, index_t stride,
                                         const array_bounds& in, place at) {
    ::__spirv_CooperativeMatrixStoreCheckedINTEL(
        static_cast<component*>(base), in.corner().line + at.line, in.corner().offset + at.offset,
        matrix, order<layout::row_major>, static_cast<std::uint32_t>(in.height),
        static_cast<std::uint32_t>(in.width), stride);
  }

  TENON_INLINE static int length(handle matrix) {
    return static_cast<int>(::__spirv_CooperativeMatrixLengthKHR(matrix));
  }

  TENON_INLINE static spot spot_of(handle matrix, int slot) {
    const auto place = ::__spirv_JointMatrixGetElementCoordINTEL(matrix, slot);
    return {slot, static_cast<int>(place[0]), static_cast<int>(place[1])};
  }

  /// `matrix` must be a plain variable, not a member or an array's element. Without volatile, LLVM
  /// may read a float as an integer, which Intel's GPU compiler cannot do.
  TENON_INLINE static volatile component& element(handle& matrix, int slot) {
    return *::__spirv_AccessChain<component>(&matrix, slot);
  }
};

/// Before 2025.3, DPC++ deduces the result's type. From then on it must be named.
template <class... Handles>
using deduced_sums = decltype(::__spirv_CooperativeMatrixMulAddKHR(std::declval<Handles>()...));

template <architecture Arch>
struct spirv_instructions {
  static constexpr architecture arch = Arch;
  using blocks = xe_instructions<16>;
  template <class T, use Use, int Rows, int Cols>
  using matrix = spirv_matrix<T, Use, Rows, Cols>;

  template <class A, class B, class Item, class Sums, class Left, class Right>
  TENON_INLINE static Sums multiply_add(const Item& /*item*/, Left a, Right b, Sums c) {
    using flag = ::__spv::MatrixOperands;
    const auto when = [](bool holds, flag value) {
      return holds ? static_cast<std::size_t>(value) : 0;
    };
    constexpr std::size_t operands =
        when(std::is_same_v<A, bfloat16>, flag::MatrixAAndBBFloat16ComponentsINTEL) |
        when(std::is_same_v<A, std::int8_t>, flag::MatrixASignedComponentsKHR) |
        when(std::is_same_v<B, std::int8_t>, flag::MatrixBSignedComponentsKHR);
    if constexpr (is_detected<deduced_sums, Left, Right, Sums>) {
      return ::__spirv_CooperativeMatrixMulAddKHR(a, b, c, operands);
    } else {
      return ::__spirv_CooperativeMatrixMulAddKHR<spirv_component<A>, spirv_component<B>,
                                                  sum_type<A>, sum_type<A>>(a, b, c, operands);
    }
  }
};

}  // namespace detail
TENON_END_NAMESPACE
#endif
