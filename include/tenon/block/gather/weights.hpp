// Copying a convolution's weights to the order in which a product reads them.
#pragma once

#include "tenon/backend/for_each_index.hpp"
#include "tenon/core/weights_view.hpp"

namespace tenon::detail {
inline namespace TENON_TARGET {

template <class T>
struct copy_weight {
  any_const_weights from;
  T* to;
  index_t width;

  TENON_INLINE void operator()(index_t i) const {
    index_t tap = i;
    const index_t col = take_digit(tap, width);
    const index_t row = take_digit(tap, from.first.rows);
    to[i] = col < from.first.cols ? from.tap<const T>(tap)(row, col) : T{};
  }
};

/// Writes [taps, rows, width], with zeros after each row.
template <class T, class Launcher>
void copy_weights(const queue& q, const any_const_weights& from, void* to, index_t width) {
  for_each_index<Launcher>(q, from.taps * from.first.rows * width,
                           copy_weight<T>{from, static_cast<T*>(to), width});
}

}  // namespace TENON_TARGET
}  // namespace tenon::detail
