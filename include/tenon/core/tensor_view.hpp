// Arrays of four axes, in memory that someone else owns.
#pragma once

#include <type_traits>

#include "tenon/core/matrix_view.hpp"

TENON_BEGIN_NAMESPACE

/// Strides count elements, and may be zero or negative.
struct tensor_layout {
  index_t sizes[4] = {};
  index_t strides[4] = {};

  /// Row-major, with no gaps.
  static constexpr tensor_layout dense(index_t a, index_t b, index_t c, index_t d) {
    return {{a, b, c, d}, {b * c * d, c * d, d, 1}};
  }

  TENON_INLINE constexpr index_t offset(index_t i, index_t j, index_t row, index_t col) const {
    return i * strides[0] + j * strides[1] + row * strides[2] + col * strides[3];
  }

  constexpr bool is_empty() const {
    return sizes[0] == 0 || sizes[1] == 0 || sizes[2] == 0 || sizes[3] == 0;
  }

  /// With two axes exchanged.
  constexpr tensor_layout swapped(int first, int second) const {
    tensor_layout other = *this;
    other.sizes[first] = sizes[second], other.sizes[second] = sizes[first];
    other.strides[first] = strides[second], other.strides[second] = strides[first];
    return other;
  }
};

template <class T>
struct tensor_view : tensor_layout {
  using value_type = std::remove_const_t<T>;

  T* data = nullptr;

  tensor_view() = default;
  TENON_INLINE constexpr tensor_view(T* first, const tensor_layout& layout)
      : tensor_layout(layout), data(first) {}

  TENON_INLINE constexpr T& operator()(index_t i, index_t j, index_t row, index_t col) const {
    return data[offset(i, j, row, col)];
  }
};

/// A tensor_view whose element type is chosen at run time. Void is `void` or `const void`.
template <class Void>
struct untyped_tensor : tensor_layout {
  Void* data = nullptr;
  matrix_type type = matrix_type::fp32;

  untyped_tensor() = default;
  untyped_tensor(Void* first, matrix_type element, const tensor_layout& layout)
      : tensor_layout(layout), data(first), type(element) {}

  template <class T, std::enable_if_t<std::is_convertible_v<T*, Void*>, int> = 0>
  untyped_tensor(const tensor_view<T>& view) : untyped_tensor(view.data, matrix_type_of<T>, view) {}

  template <class U, std::enable_if_t<std::is_same_v<const U, Void>, int> = 0>
  untyped_tensor(const untyped_tensor<U>& view) : untyped_tensor(view.data, view.type, view) {}

  /// T must be the type that `type` names.
  template <class T>
  tensor_view<T> as() const {
    return {static_cast<T*>(data), *this};
  }
};

using any_tensor = untyped_tensor<void>;
using any_const_tensor = untyped_tensor<const void>;

TENON_END_NAMESPACE
