// The generic product for sub-groups without matrix instructions, as on SYCL's CPU device.
#pragma once

#include <type_traits>

#include "tenon/pipeline/generic/products.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// Neighbouring lanes hold neighbouring columns and all read the same
/// element of A.
template <class Item, class A, class B, int Rows, int Cols>
struct column_product : generic_product<column_product<Item, A, B, Rows, Cols>> {
  using generic_product<column_product>::generic_product;
  using sum = sum_type<A>;
  using sums = fragment<sum, lane_map<axis_map<1>, axis_map<1, Item::lanes>>, Rows, Cols>;

  template <bool AKMajor, bool BKMajor, class SlabA, class SlabB>
  TENON_INLINE static void add_slabs(const Item& item, sums& total, const SlabA& a, int row,
                                     const SlabB& b, int col) {
    TENON_NO_UNROLL
    for (int k = 0; k < SlabB::depth; ++k) {
      const auto* const left = a.template at<AKMajor>(row, k);
      add_step<BKMajor>(item, total, b, col, k, [&](int i) TENON_INLINE_LAMBDA {
        return left[AKMajor ? SlabA::template line_start<true>(i) : i];
      });
    }
  }

  template <bool BKMajor, class Factors, class SlabB>
  TENON_INLINE static void add_fragment(const Item& item, sums& total, const Factors& a,
                                        const SlabB& b) {
    TENON_UNROLL_ON_GPU
    for (int j = 0; j < Factors::local_cols; ++j) {
      TENON_NO_UNROLL
      for (int lane = 0; lane < min(int{Item::lanes}, Factors::cols - j * Item::lanes); ++lane) {
        add_step<BKMajor>(item, total, b, 0, j * Item::lanes + lane,
                          [&](int i) TENON_INLINE_LAMBDA {
                            return convert<stored_type<A>>(item.shuffle(a.get(i, j), lane));
                          });
      }
    }
  }

 private:
  /// left(i) is the element of A's row i.
  template <bool BKMajor, class SlabB, class Left>
  TENON_INLINE static void add_step(const Item& item, sums& total, const SlabB& b, int col, int k,
                                    Left left) {
    sum right[sums::local_cols];
    for_each_col([&](int j) TENON_INLINE_LAMBDA {
      const int own = j * Item::lanes + item.lane();
      right[j] =
          as_factor<B>(*b.template at<BKMajor>(col + (sums::padded ? min(own, Cols - 1) : own), k));
    });
    static_for<Rows>([&](auto i) TENON_INLINE_LAMBDA {
      const sum factor = as_factor<A>(left(i));
      for_each_col([&](int j) TENON_INLINE_LAMBDA {
        sum& own = total.registers[sums::slot(i, j)];
        own = multiply_add(factor, right[j], own);
      });
    });
  }

  /// A lone lane has too many columns to unroll.
  template <class F>
  TENON_INLINE static void for_each_col(F f) {
    if constexpr (Item::lanes == 1) {
      for (int j = 0; j < sums::local_cols; ++j) f(j);
    } else {
      static_for<sums::local_cols>(f);
    }
  }
};

}  // namespace detail
TENON_END_NAMESPACE
