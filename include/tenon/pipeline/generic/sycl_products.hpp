// How a SYCL sub-group of 8 or 16 multiplies its share of a stage.
#pragma once

#include <type_traits>

#include "tenon/pipeline/common/epilogue_staging.hpp"
#include "tenon/pipeline/generic/products.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// Without matrix instructions. Neighbouring lanes hold neighbouring columns and all read the same
/// element of A.
template <class Item, class A, class B, int Rows, int Cols, int Depth>
struct column_product : summed_in_place {
  using summed_in_place::summed_in_place;
  using sum = sum_type<A>;
  using sums = fragment<sum, lane_map<axis_map<1>, axis_map<1, Item::lanes>>, Rows, Cols>;

  template <bool AKMajor, bool BKMajor, class SlabA, class SlabB>
  TENON_INLINE static void add(const Item& item, sums& total, const SlabA& a, int row,
                               const SlabB& b, int col) {
    TENON_NO_UNROLL
    for (int k = 0; k < Depth; ++k) {
      const auto* const left = a.template at<AKMajor>(row, k);
      sum right[sums::local_cols];
      static_for<sums::local_cols>([&](auto j) TENON_INLINE_LAMBDA {
        right[j] = as_factor<B>(*b.template at<BKMajor>(col + j * Item::lanes + item.lane(), k));
      });
      static_for<Rows>([&](auto i) TENON_INLINE_LAMBDA {
        const sum factor = as_factor<A>(left[AKMajor ? SlabA::template line_start<true>(i) : i]);
        static_for<sums::local_cols>([&](auto j) TENON_INLINE_LAMBDA {
          sum& own = total.registers[sums::slot(i, j)];
          own = multiply_add(factor, right[j], own);
        });
      });
    }
  }
};

/// On SPIR-V's matrices, which are opaque, and so reach the epilogue through local memory.
template <class Item, class A, class B, int Rows, int Cols, int Depth>
class opaque_product {
  using sum = sum_type<A>;
  using piece = epilogue_staging<sum>;
  using band = tile_product<Item, A, B, piece::rows, Cols, Depth>;
  static constexpr int bands = Rows / piece::rows;
  static_assert(Cols <= piece::cols);

 public:
  using sums = typename column_product<Item, A, B, Rows, Cols, Depth>::sums;

  TENON_INLINE explicit opaque_product(const Item& item) {
    static_for<bands>([&](auto i)
                          TENON_INLINE_LAMBDA { Item::tiles::fill(item, bands_[i], sum{}); });
  }

  template <bool AKMajor, bool BKMajor, class SlabA, class SlabB>
  TENON_INLINE void add(const Item& item, sums& /*total*/, const SlabA& a, int row, const SlabB& b,
                        int col) {
    static_for<bands>([&](auto i) TENON_INLINE_LAMBDA {
      band::template add<AKMajor, BKMajor>(item, bands_[i], a, row + i * piece::rows, b, col);
    });
  }

  TENON_INLINE void collect(const Item& item, sums& total, sum* staging) const {
    static_for<bands>([&](auto i) TENON_INLINE_LAMBDA {
      fragment<sum, typename sums::map, piece::rows, Cols> part;
      Item::tiles::template store<layout::row_major>(item, bands_[i], staging, Cols);
      item.sub_group_barrier();
      load_by_map<layout::row_major>(item.lane(), part, staging, Cols);
      item.sub_group_barrier();
      paste(total, part, i * piece::rows, 0);
    });
  }

 private:
  typename band::sums bands_[bands];
};

template <class Tiles, class A>
using instructions_for = std::enable_if_t<Tiles::template has_instructions<A>>;

template <class Item, class A, class B, int Rows, int Cols, int Depth>
using narrow_product = std::conditional_t<is_detected<instructions_for, typename Item::tiles, A>,
                                          opaque_product<Item, A, B, Rows, Cols, Depth>,
                                          column_product<Item, A, B, Rows, Cols, Depth>>;

}  // namespace detail
TENON_END_NAMESPACE
