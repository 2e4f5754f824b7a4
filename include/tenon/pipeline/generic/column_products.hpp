// The generic products for sub-groups whose tiles have no lane map, as under SYCL.
#pragma once

#include <type_traits>

#include "tenon/pipeline/common/epilogue_staging.hpp"
#include "tenon/pipeline/generic/products.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// Without matrix instructions. Neighbouring lanes hold neighbouring columns and all read the same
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

/// On SPIR-V's matrices, which are opaque, and so reach the accumulator through local memory.
template <class Item, class A, class B, int Rows, int Cols>
class opaque_product : public generic_product<opaque_product<Item, A, B, Rows, Cols>> {
  using sum = sum_type<A>;
  using piece = epilogue_staging<sum>;
  using band = tile_product<Item, A, B, piece::rows, Cols>;
  static constexpr int bands = Rows / piece::rows;
  static_assert(Cols <= piece::cols);

 public:
  using sums = typename column_product<Item, A, B, Rows, Cols>::sums;

  template <class Group>
  TENON_INLINE explicit opaque_product(const Group& group)
      : generic_product<opaque_product>(group) {
    clear_bands(group.item);
  }

  TENON_INLINE void clear(const Item& item, sums& total) {
    total.clear();
    clear_bands(item);
  }

  template <bool AKMajor, bool BKMajor, class SlabA, class SlabB>
  TENON_INLINE void add_slabs(const Item& item, sums& /*total*/, const SlabA& a, int row,
                              const SlabB& b, int col) {
    static_for<bands>([&](auto i) TENON_INLINE_LAMBDA {
      band::template add_slabs<AKMajor, BKMajor>(item, bands_[i], a, row + i * piece::rows, b, col);
    });
  }

  template <class Group>
  TENON_INLINE void settle(Group& group, sums& total) {
    const Item& item = group.item;
    group.settle();
    group.with_staging([&](sum* staging) TENON_INLINE_LAMBDA {
      static_for<bands>([&](auto i) TENON_INLINE_LAMBDA {
        fragment<sum, typename sums::map, piece::rows, Cols> part;
        item.sub_group_barrier();
        Item::tiles::template store<layout::row_major>(item, bands_[i], staging, Cols);
        item.sub_group_barrier();
        load_by_map<layout::row_major>(item.lane(), part, staging, Cols);
        overlay(part, total, i * piece::rows, 0,
                [](sum from, sum& to) { to = multiply_add(from, sum{1}, to); });
      });
    });
    clear_bands(item);
  }

 private:
  TENON_INLINE void clear_bands(const Item& item) {
    static_for<bands>([&](auto i)
                          TENON_INLINE_LAMBDA { Item::tiles::fill(item, bands_[i], sum{}); });
  }

  typename band::sums bands_[bands];
};

template <class Tiles, class A>
using instructions_for = std::enable_if_t<Tiles::template has_instructions<A>>;

}  // namespace detail
TENON_END_NAMESPACE
