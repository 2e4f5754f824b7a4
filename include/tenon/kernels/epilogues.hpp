// The library's epilogue.
#pragma once

#include <type_traits>

#include "tenon/block/accumulator.hpp"
#include "tenon/core/matrix_view.hpp"

namespace tenon::detail {

/// d = alpha·sum + beta·c. C and D share a type, one of Results, which is chosen at run time so
/// that one kernel serves them all.
template <class Sum, class... Results>
struct linear_combination {
  Sum alpha, beta;
  any_const_view c;
  any_view d;

  template <class Group>
  TENON_INLINE void operator()(Group& group, block_accumulator<Group>& sum,
                               const block_tile& /*tile*/) const {
    if (!block_wait(group, sum)) return;
    static_cast<void>(
        ((d.type == matrix_type_of<Results> && (store<Results>(group, sum), true)) || ...));
  }

 private:
  template <class T, class Group>
  TENON_INLINE void store(Group& group, block_accumulator<Group>& sum) const {
    if (beta == 0) {
      block_store(
          group, sum, d.as<T>(),
          [scale = alpha](Sum value, index_t /*row*/, index_t /*col*/) { return scale * value; });
    } else {
      block_store(
          group, sum, d.as<T>(),
          [scale = alpha, keep = beta, old = c.as<const T>()](Sum value, index_t row, index_t col) {
            return scale * value + keep * convert<Sum>(old(row, col));
          });
    }
  }
};

}  // namespace tenon::detail
