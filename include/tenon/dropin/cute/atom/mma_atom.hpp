// CuTe's multiply instructions, as CollectiveMma's arguments. Only their element types count.
#pragma once

#include "tenon/dropin/cute/tensor.hpp"

namespace cute {

template <class D, class A = D, class B = A, class Sum = D>
struct UniversalFMA {
  using ValTypeD = D;
  using ValTypeA = A;
  using ValTypeB = B;
  using ValTypeC = Sum;
};

template <int Rows, class D, class A, class B = A, class Sum = D>
struct XE_DPAS_TT : UniversalFMA<D, A, B, Sum> {};

using XE_1x16x16_F32BF16BF16F32_TT = XE_DPAS_TT<1, float, bfloat16_t>;
using XE_2x16x16_F32BF16BF16F32_TT = XE_DPAS_TT<2, float, bfloat16_t>;
using XE_4x16x16_F32BF16BF16F32_TT = XE_DPAS_TT<4, float, bfloat16_t>;
using XE_8x16x16_F32BF16BF16F32_TT = XE_DPAS_TT<8, float, bfloat16_t>;
using XE_1x16x16_F32F16F16F32_TT = XE_DPAS_TT<1, float, half_t>;
using XE_2x16x16_F32F16F16F32_TT = XE_DPAS_TT<2, float, half_t>;
using XE_4x16x16_F32F16F16F32_TT = XE_DPAS_TT<4, float, half_t>;
using XE_8x16x16_F32F16F16F32_TT = XE_DPAS_TT<8, float, half_t>;
using XE_1x16x8_F32TF32TF32F32_TT = XE_DPAS_TT<1, float, tfloat32_t>;
using XE_2x16x8_F32TF32TF32F32_TT = XE_DPAS_TT<2, float, tfloat32_t>;
using XE_4x16x8_F32TF32TF32F32_TT = XE_DPAS_TT<4, float, tfloat32_t>;
using XE_8x16x8_F32TF32TF32F32_TT = XE_DPAS_TT<8, float, tfloat32_t>;

template <class Operation>
struct MMA_Atom : Operation {};

template <class Atom, class AtomLayout, class Tile = void>
struct TiledMMA : Atom {};

template <class Atom, class TileLayout, class SubgroupLayout>
struct TiledMMAHelper {
  using TiledMMA = ::cute::TiledMMA<Atom, SubgroupLayout, TileLayout>;
};

/// For what TiledMMAHelper makes.
template <class Atom, class AtomLayout, class Extents, class Steps>
constexpr Extents tile_shape(const TiledMMA<Atom, AtomLayout, Layout<Extents, Steps>>& /*mma*/) {
  return {};
}

}  // namespace cute
