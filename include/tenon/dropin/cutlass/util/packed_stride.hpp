#pragma once

#include <cstdint>

#include "tenon/dropin/cutlass/layout/matrix.h"

namespace cutlass {

// The strides of matrices without gaps. As in CUTLASS, a batch of one has the stride 0.

template <class Step, class Batch>
auto make_cute_packed_stride(::cute::Stride<Step, ::cute::_1, Batch> /*kind*/,
                             const ::cute::Shape<int, int, int>& shape) {
  const auto [rows, cols, count] = shape;
  return ::cute::Stride<Step, ::cute::_1, Batch>(
      cols, ::cute::_1{}, count > 1 ? static_cast<std::int64_t>(rows) * cols : 0);
}

template <class Step, class Batch>
auto make_cute_packed_stride(::cute::Stride<::cute::_1, Step, Batch> /*kind*/,
                             const ::cute::Shape<int, int, int>& shape) {
  const auto [rows, cols, count] = shape;
  return ::cute::Stride<::cute::_1, Step, Batch>(
      ::cute::_1{}, rows, count > 1 ? static_cast<std::int64_t>(rows) * cols : 0);
}

}  // namespace cutlass
