// CuTe's copy instructions, as the collectives' arguments. Tenon chooses its own.
#pragma once

#include "tenon/dropin/cute/tensor.hpp"

namespace cute {

template <class Source, class Destination = Source>
struct UniversalCopy {};

template <int Bits, int Height, int Width, int BlockWidth = Width>
struct XE_LOAD_2D {};
template <int Bits, int Height, int Width, int BlockWidth = Width>
struct XE_LOAD_2D_VNNI {};
template <int Bits, int Height, int Width>
struct XE_LOAD_2D_TRANSPOSE {};
template <int Bits, int Height, int Width>
struct XE_STORE_2D {};

// Of the older names, those that sycl-tla's examples use for 16 and 32 bits.
struct XE_2D_U16x1x16_LD_N {};
struct XE_2D_U16x8x16_LD_N {};
struct XE_2D_U16x8x32_LD_N {};
struct XE_2D_U16x16x32_LD_N {};
struct XE_2D_U16x32x32_LD_N {};
struct XE_2D_U16x16x16_LD_T {};
struct XE_2D_U16x16x16_LD_V {};
struct XE_2D_U16x16x32_LD_V {};
struct XE_2D_U16x32x32_LD_V {};
struct XE_2D_U16x8x16_ST_N {};
struct XE_2D_U32x8x16_LD_N {};
struct XE_2D_U32x1x16_ST_N {};
struct XE_2D_U32x8x16_ST_N {};

template <class Operation, class Element>
struct Copy_Atom {};

template <class Atom, class ThreadLayout, class ValueLayout>
struct TiledCopy {};

template <class Atom, class ThreadLayout, class ValueLayout = Layout<_1>>
constexpr TiledCopy<Atom, ThreadLayout, ValueLayout> make_tiled_copy(
    const Atom& /*atom*/, const ThreadLayout& /*threads*/, const ValueLayout& /*values*/ = {}) {
  return {};
}

}  // namespace cute
