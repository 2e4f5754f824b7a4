// The sizes of the generic pipeline's tiles and stages.
#pragma once

#include <cstddef>
#include <type_traits>

#include "tenon/block/either.hpp"
#include "tenon/pipeline/common/epilogue_staging.hpp"
#include "tenon/pipeline/generic/products.hpp"
#include "tenon/pipeline/generic/sycl_products.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

enum class generic_form : int {
  compact,  ///< Fits 64 KiB of local memory.
  /// Up to 163 KiB. It reads whole cache lines, and less of them for each product.
  large_smem,
  /// SYCL's two, which fit 48 KiB: for NVIDIA's warps, and for sub-groups of 8 or 16.
  sycl_warps,
  sycl_narrow,
};

/// A and B name the operands' types, as on a joint_matrix.
template <class A, class B, generic_form Form>
struct generic_config {
  using element = A;
  using sum = sum_type<first_of<A>>;
  static constexpr bool large_smem = Form == generic_form::large_smem;
  static constexpr bool narrow = Form == generic_form::sycl_narrow;
  /// The library copies its 8-bit operands to that form, since no other loads quickly.
  static constexpr bool always_k_major = !std::is_same_v<A, first_of<A>>;
  static constexpr int element_bytes = sizeof(stored_type<A>);
  static constexpr bool on_outer_products = std::is_same_v<A, float>;

  // A share is as many sums as a sub-group's registers hold.
  static constexpr int subtile_rows = narrow                                    ? 16
                                      : element_bytes == 8 || on_outer_products ? 32
                                                                                : 64;
  static constexpr int subtile_cols = 64;
  static constexpr int subtiles_down =
      subtile_rows != 64 && (large_smem || element_bytes != 8) ? 4 : 2;
  static constexpr int subtiles_across = subtile_rows == 64 && large_smem ? 4 : 2;
  static constexpr int resident = large_smem ? 1 : 2;
  static constexpr int subtiles = subtiles_down * subtiles_across;
  static constexpr int rows = subtile_rows * subtiles_down;
  static constexpr int cols = subtile_cols * subtiles_across;
  static constexpr int depth = (large_smem ? 128 : 64) / element_bytes;

  using slab_a = local_slab<stored_type<A>, rows, depth, on_outer_products ? 4 : 1>;
  using slab_b = local_slab<stored_type<B>, cols, depth, on_outer_products ? 4 : 1>;
  static constexpr int stage_bytes = (slab_a::size + slab_b::size) * element_bytes;
  static constexpr int stages = Form == generic_form::sycl_warps || narrow ? 2 : 3;
  static constexpr std::size_t local_bytes =
      max(stages * stage_bytes, subtiles* epilogue_staging<sum>::bytes);

  /// A SYCL program has both its forms for every device, and each device needs only one.
  template <class Item>
  static constexpr bool serves =
      Form == generic_form::sycl_warps ? Item::lanes == 32 : !narrow || Item::lanes <= 16;

  template <class Item>
  using product = std::conditional_t<
      narrow, narrow_product<Item, A, B, subtile_rows, subtile_cols, depth>,
      std::conditional_t<on_outer_products, outer_product<Item, subtile_rows, subtile_cols, depth>,
                         tile_product<Item, A, B, subtile_rows, subtile_cols, depth>>>;
};

}  // namespace detail
TENON_END_NAMESPACE
