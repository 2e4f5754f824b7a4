// Matrices in memory that someone else owns.
#pragma once

#include <type_traits>

#include "tenon/core/matrix_type.hpp"
#include "tenon/core/utility.hpp"

TENON_BEGIN_NAMESPACE

/// Element (r, c) lies at data[r * row_stride + c * col_stride]. Strides may be zero or negative.
template <class T>
struct matrix_view {
  using value_type = std::remove_const_t<T>;

  T* data = nullptr;
  index_t rows = 0;
  index_t cols = 0;
  index_t row_stride = 0;
  index_t col_stride = 0;

  matrix_view() = default;

  /// A template, so that braces accept sizes of any integer type.
  template <class Rows, class Cols, class RowStride, class ColStride>
  TENON_INLINE constexpr matrix_view(T* first, Rows row_count, Cols col_count,
                                     RowStride between_rows, ColStride between_cols)
      : data(first),
        rows(static_cast<index_t>(row_count)),
        cols(static_cast<index_t>(col_count)),
        row_stride(static_cast<index_t>(between_rows)),
        col_stride(static_cast<index_t>(between_cols)) {}

  /// Row-major, with no gaps.
  template <class Rows, class Cols>
  TENON_INLINE constexpr matrix_view(T* first, Rows row_count, Cols col_count)
      : matrix_view(first, row_count, col_count, col_count, 1) {}

  template <class U, std::enable_if_t<std::is_same_v<const U, T>, int> = 0>
  TENON_INLINE constexpr matrix_view(const matrix_view<U>& other)
      : matrix_view(other.data, other.rows, other.cols, other.row_stride, other.col_stride) {}

  TENON_INLINE constexpr T& operator()(index_t row, index_t col) const {
    return data[row * row_stride + col * col_stride];
  }

  TENON_INLINE constexpr matrix_view transposed() const {
    return {data, cols, rows, col_stride, row_stride};
  }
};

/// A matrix_view whose element type is chosen at run time. Void is `void` or `const void`.
template <class Void>
struct untyped_view {
  Void* data = nullptr;
  matrix_type type = matrix_type::fp32;
  index_t rows = 0;
  index_t cols = 0;
  index_t row_stride = 0;
  index_t col_stride = 0;

  untyped_view() = default;

  TENON_INLINE untyped_view(Void* first, matrix_type element, index_t row_count, index_t col_count,
                            index_t between_rows, index_t between_cols)
      : data(first),
        type(element),
        rows(row_count),
        cols(col_count),
        row_stride(between_rows),
        col_stride(between_cols) {}

  template <class T, std::enable_if_t<std::is_convertible_v<T*, Void*>, int> = 0>
  TENON_INLINE untyped_view(const matrix_view<T>& view)
      : untyped_view(view.data, matrix_type_of<T>, view.rows, view.cols, view.row_stride,
                     view.col_stride) {}

  template <class U, std::enable_if_t<std::is_same_v<const U, Void>, int> = 0>
  TENON_INLINE untyped_view(const untyped_view<U>& view)
      : untyped_view(view.data, view.type, view.rows, view.cols, view.row_stride, view.col_stride) {
  }

  /// T must be the type that `type` names.
  template <class T>
  TENON_INLINE matrix_view<T> as() const {
    return {static_cast<T*>(data), rows, cols, row_stride, col_stride};
  }

  TENON_INLINE untyped_view transposed() const {
    return {data, type, cols, rows, col_stride, row_stride};
  }
};

using any_view = untyped_view<void>;
using any_const_view = untyped_view<const void>;

TENON_END_NAMESPACE
