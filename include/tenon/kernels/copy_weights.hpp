// Copying a convolution's weights to the order in which a product reads them.
#pragma once

#include "tenon/backend/for_each_index.hpp"
#include "tenon/core/weights_view.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

template <class T>
struct copy_weight {
  any_const_weights from;
  any_weights to;

  TENON_INLINE void operator()(index_t i) const {
    index_t tap = i;
    const index_t col = divmod(tap, to.first.cols);
    const index_t row = divmod(tap, from.first.rows);
    to.tap<T>(tap)(row, col) = col < from.first.cols ? from.tap<const T>(tap)(row, col) : T{};
  }
};

/// `to` may have more columns, which get zeros.
template <class T, class Launcher>
void copy_weights(const queue& q, const any_const_weights& from, const any_weights& to) {
  for_each_index<Launcher>(q, from.taps * to.first.rows * to.first.cols, copy_weight<T>{from, to});
}

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
