// Moving tiles to and from memory. Strides count elements; any stride and alignment is right.
#pragma once

#include <cstddef>
#include <type_traits>

#include "tenon/backend/generic/transfer.hpp"
#include "tenon/matrix/joint_matrix.hpp"

TENON_BEGIN_NAMESPACE

/// A pointer for loads and stores, with a promise: see assume_aligned.
template <class T>
struct aligned_pointer {
  T* pointer;
};

/// Promises that every line of the tile starts on 16 bytes: the pointer does, and the stride is a
/// multiple of 16 bytes. A GPU then makes no test at run time. A false promise is undefined
/// behaviour.
template <class Pointer>
TENON_INLINE auto assume_aligned(Pointer pointer) {
  auto* const plain = detail::plain_pointer(pointer);
  return aligned_pointer<std::remove_pointer_t<decltype(plain)>>{plain};
}

namespace detail {

template <class T>
struct pointer_in<aligned_pointer<T>> {
  TENON_INLINE static T* get(aligned_pointer<T> aligned) { return aligned.pointer; }
};

template <layout Layout>
struct layout_constant {
  static constexpr layout value = Layout;
};

/// Calls f(layout_constant) with a tile's layout: Fixed for A and B, and for an accumulator the one
/// that the call names. All loads and stores pass through here, so their compile-time checks are
/// written once.
template <layout Fixed, class Element, class Pointee, class Group, class F, class... Named>
TENON_INLINE void with_layout([[maybe_unused]] const Group& group, F f, Named... named) {
  constexpr bool same_type = std::is_same_v<Element, std::remove_const_t<Pointee>>;
  constexpr bool is_named = sizeof...(Named) == 1;
  static_assert(same_type,
                "tenon: a tile loads and stores through a pointer to its own element type (float "
                "for tf32). To convert, use a second tile and joint_matrix_copy.");
  static_assert(Fixed != layout::dynamic || is_named,
                "tenon: an accumulator's load or store needs a layout after the stride, such as "
                "layout::row_major.");
  static_assert(
      Fixed == layout::dynamic || !is_named,
      "tenon: an A or B tile has its layout in its type, so its load or store takes none.");
  if constexpr (same_type && Fixed != layout::dynamic && !is_named) {
    f(layout_constant<Fixed>{});
  } else if constexpr (same_type && Fixed == layout::dynamic && is_named) {
    const layout chosen{named...};
    if (chosen == layout::row_major) {
      f(layout_constant<layout::row_major>{});
    } else if (chosen == layout::col_major) {
      f(layout_constant<layout::col_major>{});
    } else if (chosen == layout::ext_intel_packed) {
      f(layout_constant<layout::ext_intel_packed>{});
    } else {
      access::item(group).fail(
          "tenon: layout::dynamic does not describe memory; pass row_major or col_major.");
    }
  }
}

/// Stands for array_bounds in the unchecked calls.
struct unbounded {};

/// Whether a back end has a try_load and a try_store for a call with these bounds.
template <class Tiles, class Bounds>
inline constexpr bool checks_in_hardware =
    is_detected<block_instructions_of, Tiles> && std::is_same_v<Bounds, array_bounds>;

/// The stride's type for the back end. A checked call may begin anywhere in a line, so it makes no
/// use of a promise.
template <class Pointer, class Bounds>
struct stride_for {
  using type = index_t;
};
template <class T>
struct stride_for<aligned_pointer<T>, unbounded> {
  using type = aligned_stride;
};

/// Calls whole(offset of the tile) if all of the tile exists, and else part(that offset, what
/// exists).
template <layout Layout, class Fragment, class Bounds, class Whole, class Part>
TENON_INLINE void within([[maybe_unused]] Bounds bounds, [[maybe_unused]] index_t stride,
                         Whole whole, [[maybe_unused]] Part part) {
  if constexpr (std::is_same_v<Bounds, unbounded>) {
    whole(0);
  } else {
    constexpr place extent = array_bounds::extent<Layout, Fragment>();
    const index_t first = bounds.line * stride + bounds.offset;
    if (bounds.holds(extent)) {
      whole(first);
    } else {
      part(first, bounds.visible(extent));
    }
  }
}

template <class Item>
using make_uniform_call = decltype(std::declval<Item>().make_uniform(std::declval<index_t&>()));

/// Marks the arguments as uniform across the sub-group. Otherwise SYCL's CPU compiler, whose lanes
/// are SIMD elements, loads each element separately.
template <class Group, class... Arguments>
TENON_INLINE void share_arguments([[maybe_unused]] const Group& group,
                                  [[maybe_unused]] Arguments&... arguments) {
  if constexpr (is_detected<make_uniform_call, typename item_behind<Group>::type>)
    (access::item(group).make_uniform(arguments), ...);
}

template <layout Fixed, class Group, class Fragment, class Pointer, class Bounds, class... Named>
TENON_INLINE void load_tile(const Group& group, Fragment& tile, Pointer from, index_t stride,
                            Bounds bounds, Named... named) {
  const auto* base = detail::plain_pointer(from);
  using P = std::remove_pointer_t<decltype(base)>;
  using Stride = typename stride_for<Pointer, Bounds>::type;
  share_arguments(group, base, stride, bounds);
  const auto load = [&](auto chosen) TENON_INLINE_LAMBDA {
    using order = decltype(chosen);
    if constexpr (checks_in_hardware<tiles_of<Group>, Bounds>) {
      if (tiles_of<Group>::template try_load<order::value>(access::item(group), tile, base,
                                                           Stride{stride}, bounds))
        return;
    }
    within<order::value, Fragment>(
        bounds, stride,
        [&](index_t first) TENON_INLINE_LAMBDA {
          tiles_of<Group>::template load<order::value>(access::item(group), tile, base + first,
                                                       Stride{stride});
        },
        [&](index_t first, auto visible) TENON_INLINE_LAMBDA {
          load_within<order::value>(access::item(group), tile, base, first, stride, visible);
        });
  };
  with_layout<Fixed, typename Fragment::value_type, P>(group, load, named...);
}

template <layout Fixed, class Group, class Fragment, class Pointer, class Bounds, class... Named>
TENON_INLINE void store_tile(const Group& group, const Fragment& tile, Pointer to, index_t stride,
                             Bounds bounds, Named... named) {
  auto* base = detail::plain_pointer(to);
  using P = std::remove_pointer_t<decltype(base)>;
  using Stride = typename stride_for<Pointer, Bounds>::type;
  static_assert(!std::is_const_v<P>, "tenon: a tile cannot be stored through a pointer to const.");
  share_arguments(group, base, stride, bounds);
  const auto store = [&](auto chosen) TENON_INLINE_LAMBDA {
    using order = decltype(chosen);
    if constexpr (checks_in_hardware<tiles_of<Group>, Bounds>) {
      if (tiles_of<Group>::template try_store<order::value>(access::item(group), tile, base,
                                                            Stride{stride}, bounds))
        return;
    }
    within<order::value, Fragment>(
        bounds, stride,
        [&](index_t first) TENON_INLINE_LAMBDA {
          tiles_of<Group>::template store<order::value>(access::item(group), tile, base + first,
                                                        Stride{stride});
        },
        [&](index_t first, auto visible) TENON_INLINE_LAMBDA {
          store_within<order::value>(access::item(group), tile, base, first, stride, visible);
        });
  };
  if constexpr (!std::is_const_v<P>) {
    with_layout<Fixed, typename Fragment::value_type, P>(group, store, named...);
  }
}

}  // namespace detail

// Each call has two forms: without a layout for A and B, and with one for an accumulator.

template <class Group, class T, use Use, std::size_t Rows, std::size_t Cols, layout Layout,
          class Pointer>
TENON_INLINE void joint_matrix_load(Group group,
                                    joint_matrix<Group, T, Use, Rows, Cols, Layout>& tile,
                                    Pointer from, index_t stride) {
  detail::load_tile<Layout>(group, detail::access::data(tile), from, stride, detail::unbounded{});
}

template <class Group, class T, use Use, std::size_t Rows, std::size_t Cols, layout Layout,
          class Pointer>
TENON_INLINE void joint_matrix_load(Group group,
                                    joint_matrix<Group, T, Use, Rows, Cols, Layout>& tile,
                                    Pointer from, index_t stride, layout order) {
  detail::load_tile<Layout>(group, detail::access::data(tile), from, stride, detail::unbounded{},
                            order);
}

template <class Group, class T, use Use, std::size_t Rows, std::size_t Cols, layout Layout,
          class Pointer>
TENON_INLINE void joint_matrix_store(Group group,
                                     const joint_matrix<Group, T, Use, Rows, Cols, Layout>& tile,
                                     Pointer to, index_t stride) {
  detail::store_tile<Layout>(group, detail::access::data(tile), to, stride, detail::unbounded{});
}

template <class Group, class T, use Use, std::size_t Rows, std::size_t Cols, layout Layout,
          class Pointer>
TENON_INLINE void joint_matrix_store(Group group,
                                     const joint_matrix<Group, T, Use, Rows, Cols, Layout>& tile,
                                     Pointer to, index_t stride, layout order) {
  detail::store_tile<Layout>(group, detail::access::data(tile), to, stride, detail::unbounded{},
                             order);
}

// The checked calls describe the array as it lies in memory: `height` lines of `width` elements
// from `base`, with the tile beginning in line x at element y. Memory outside is never touched.

/// Elements outside the array become 0.
template <class Group, class T, use Use, std::size_t Rows, std::size_t Cols, layout Layout,
          class Pointer>
TENON_INLINE void joint_matrix_load_checked(Group group,
                                            joint_matrix<Group, T, Use, Rows, Cols, Layout>& tile,
                                            Pointer base, index_t stride, index_t height,
                                            index_t width, index_t x, index_t y) {
  detail::load_tile<Layout>(group, detail::access::data(tile), base, stride,
                            detail::array_bounds{height, width, x, y});
}

template <class Group, class T, use Use, std::size_t Rows, std::size_t Cols, layout Layout,
          class Pointer>
TENON_INLINE void joint_matrix_load_checked(Group group,
                                            joint_matrix<Group, T, Use, Rows, Cols, Layout>& tile,
                                            Pointer base, index_t stride, layout order,
                                            index_t height, index_t width, index_t x, index_t y) {
  detail::load_tile<Layout>(group, detail::access::data(tile), base, stride,
                            detail::array_bounds{height, width, x, y}, order);
}

/// Elements outside the array are dropped.
template <class Group, class T, use Use, std::size_t Rows, std::size_t Cols, layout Layout,
          class Pointer>
TENON_INLINE void joint_matrix_store_checked(
    Group group, const joint_matrix<Group, T, Use, Rows, Cols, Layout>& tile, Pointer base,
    index_t stride, index_t height, index_t width, index_t x, index_t y) {
  detail::store_tile<Layout>(group, detail::access::data(tile), base, stride,
                             detail::array_bounds{height, width, x, y});
}

template <class Group, class T, use Use, std::size_t Rows, std::size_t Cols, layout Layout,
          class Pointer>
TENON_INLINE void joint_matrix_store_checked(
    Group group, const joint_matrix<Group, T, Use, Rows, Cols, Layout>& tile, Pointer base,
    index_t stride, layout order, index_t height, index_t width, index_t x, index_t y) {
  detail::store_tile<Layout>(group, detail::access::data(tile), base, stride,
                             detail::array_bounds{height, width, x, y}, order);
}

/// `value` inside the array and 0 outside. An accumulator's array counts as row-major.
template <class Group, class T, use Use, std::size_t Rows, std::size_t Cols, layout Layout, class V>
TENON_INLINE void joint_matrix_fill_checked(Group group,
                                            joint_matrix<Group, T, Use, Rows, Cols, Layout>& tile,
                                            const V& value, index_t height, index_t width,
                                            index_t x, index_t y) {
  using element = detail::stored_type<T>;
  constexpr layout order = Layout == layout::dynamic ? layout::row_major : Layout;
  auto& data = detail::access::data(tile);
  const detail::window inside = detail::array_bounds{height, width, x, y}.visible(
      detail::array_bounds::extent<order, std::remove_reference_t<decltype(data)>>());
  const auto filler = detail::fill_value<element>(value);
  detail::visit<detail::touch::write>(
      detail::access::item(group), data, [&](element& own, detail::spot at) TENON_INLINE_LAMBDA {
        own =
            inside.contains(detail::place_of<element, order>(at.row, at.col)) ? filler : element{};
      });
}

/// The older form, whose stride has no effect.
template <class Group, class T, use Use, std::size_t Rows, std::size_t Cols, layout Layout, class V>
TENON_INLINE void joint_matrix_fill_checked(Group group,
                                            joint_matrix<Group, T, Use, Rows, Cols, Layout>& tile,
                                            const V& value, index_t /*stride*/, index_t height,
                                            index_t width, index_t x, index_t y) {
  ::tenon::joint_matrix_fill_checked(group, tile, value, height, width, x, y);
}

TENON_END_NAMESPACE
