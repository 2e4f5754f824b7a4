// Accumulators that are views of memory, so that the tile calls serve a CPU's cache blocks.
#pragma once

#include <type_traits>

#include "tenon/backend/generic/single_lane.hpp"
#include "tenon/backend/generic/transfer.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// A row-major tile of one lane, in memory that it does not own. Only `used_rows` by `used_cols`
/// elements exist: no operation reads or writes any other, in this tile or in a second one.
template <class T, int MaxRows, int MaxCols>
struct memory_fragment {
  using value_type = T;
  static constexpr int rows = MaxRows;
  static constexpr int cols = MaxCols;

  T* data = nullptr;
  index_t stride = 0;
  int used_rows = 0;
  int used_cols = 0;
};

/// The tiles of a one-lane Item whose accumulators are memory_fragments. It has no product.
struct memory_tiles {
  static constexpr bool has_maps = false;

  template <class T, class Operand, use Use, int Rows, int Cols>
  using unmapped = std::conditional_t<Use == use::accumulator, memory_fragment<T, Rows, Cols>,
                                      fragment<T, lane_map<axis_map<1>, axis_map<1>>, Rows, Cols>>;

  template <layout Layout, class Item, class Fragment, class T>
  TENON_INLINE static void load(const Item& item, Fragment& tile, const T* first, index_t stride) {
    load_within<Layout>(item, tile, first, 0, stride, everywhere{});
  }

  template <layout Layout, class Item, class Fragment, class T>
  TENON_INLINE static void store(const Item& item, const Fragment& tile, T* first, index_t stride) {
    store_within<Layout>(item, tile, first, 0, stride, everywhere{});
  }

  template <class Item, class Fragment, class T>
  TENON_INLINE static void fill(const Item& item, Fragment& tile, T value) {
    fill_elements(item, tile, value);
  }

  TENON_INLINE static void prefetch(const void* /*address*/, int /*level*/) {}
};

}  // namespace detail
TENON_END_NAMESPACE
