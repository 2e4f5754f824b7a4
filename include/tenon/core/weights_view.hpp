// A convolution's weights, in memory that someone else owns.
#pragma once

#include <type_traits>

#include "tenon/core/matrix_view.hpp"

TENON_BEGIN_NAMESPACE

/// A matrix of inputs by outputs for each tap, `tap_stride` elements apart. Void is `void` or
/// `const void`.
template <class Void>
struct untyped_weights {
  untyped_view<Void> first;
  index_t taps = 0;
  index_t tap_stride = 0;

  untyped_weights() = default;

  untyped_weights(const untyped_view<Void>& first_tap, index_t tap_count, index_t between_taps)
      : first(first_tap), taps(tap_count), tap_stride(between_taps) {}

  /// [taps, inputs, outputs], with no gaps.
  template <class T>
  untyped_weights(T* data, index_t tap_count, index_t inputs, index_t outputs)
      : untyped_weights(matrix_view<T>{data, inputs, outputs}, tap_count, inputs * outputs) {}

  template <class U, std::enable_if_t<std::is_same_v<const U, Void>, int> = 0>
  untyped_weights(const untyped_weights<U>& other)
      : untyped_weights(other.first, other.taps, other.tap_stride) {}

  /// With inputs and outputs exchanged.
  untyped_weights transposed() const { return {first.transposed(), taps, tap_stride}; }

  /// T must be the type that `first` names.
  template <class T>
  TENON_INLINE matrix_view<T> tap(index_t number) const {
    matrix_view<T> matrix = first.template as<T>();
    matrix.data += number * tap_stride;
    return matrix;
  }
};

using any_weights = untyped_weights<void>;
using any_const_weights = untyped_weights<const void>;

TENON_END_NAMESPACE
