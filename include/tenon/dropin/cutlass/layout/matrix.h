// Layouts, and the strides that they stand for.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tenon/dropin/cute/tensor.hpp"
#include "tenon/dropin/cutlass/coord.h"

namespace cutlass {
namespace layout {

class RowMajor {
 public:
  constexpr RowMajor(std::int64_t stride = 0) : stride_(stride) {}
  static constexpr RowMajor packed(const MatrixCoord& extent) { return extent.column(); }

  constexpr std::int64_t stride(int /*index*/ = 0) const { return stride_; }
  constexpr std::int64_t operator()(const MatrixCoord& at) const {
    return at.row() * stride_ + at.column();
  }

 private:
  std::int64_t stride_;
};

class ColumnMajor {
 public:
  constexpr ColumnMajor(std::int64_t stride = 0) : stride_(stride) {}
  static constexpr ColumnMajor packed(const MatrixCoord& extent) { return extent.row(); }

  constexpr std::int64_t stride(int /*index*/ = 0) const { return stride_; }
  constexpr std::int64_t operator()(const MatrixCoord& at) const {
    return at.column() * stride_ + at.row();
  }

 private:
  std::int64_t stride_;
};

}  // namespace layout

namespace detail {

/// Over the modes (M, K, batch) of A, and (M, N, batch) of C and D.
template <class Layout>
struct TagToStrideA {
  static_assert(
      std::is_same_v<Layout, layout::RowMajor> || std::is_same_v<Layout, layout::ColumnMajor>,
      "Tenon's drop-in for sycl-tla does not cover this layout: use RowMajor or ColumnMajor.");
  using type = std::conditional_t<std::is_same_v<Layout, layout::RowMajor>,
                                  ::cute::Stride<std::int64_t, ::cute::_1, std::int64_t>,
                                  ::cute::Stride<::cute::_1, std::int64_t, std::int64_t>>;
};

template <class Down, class Across, class Batch>
struct TagToStrideA<::cute::Stride<Down, Across, Batch>> {
  using type = ::cute::Stride<Down, Across, Batch>;
};

/// B's modes are (N, K, batch), so its tags change places.
template <class Layout>
struct TagToStrideB : TagToStrideA<Layout> {};
template <>
struct TagToStrideB<layout::RowMajor> : TagToStrideA<layout::ColumnMajor> {};
template <>
struct TagToStrideB<layout::ColumnMajor> : TagToStrideA<layout::RowMajor> {};

template <class Layout>
using TagToStrideA_t = typename TagToStrideA<Layout>::type;
template <class Layout>
using TagToStrideB_t = typename TagToStrideB<Layout>::type;
template <class Layout>
using TagToStrideC_t = TagToStrideA_t<Layout>;

}  // namespace detail

namespace gemm {

using ::cutlass::detail::TagToStrideA_t;
using ::cutlass::detail::TagToStrideB_t;
using ::cutlass::detail::TagToStrideC_t;

}  // namespace gemm
}  // namespace cutlass
