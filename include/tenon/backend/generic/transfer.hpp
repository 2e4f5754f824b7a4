// Loads and stores of a fragment, written once from its map.
#pragma once

#include <cstdint>

#include "tenon/backend/generic/fragment.hpp"
#include "tenon/backend/generic/unmapped.hpp"
#include "tenon/core/layout.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// A place in memory: which line, and how many elements along it.
struct place {
  int line;
  int offset;
};

template <class T, layout Layout>
TENON_INLINE constexpr place place_of(int row, int col) {
  if constexpr (Layout == layout::row_major) {
    return {row, col};
  } else if constexpr (Layout == layout::col_major) {
    return {col, row};
  } else {
    return {row / per_word<T>, col * per_word<T> + row % per_word<T>};
  }
}

/// The offset in memory of `lane`'s element (i, j). The lane's term and the index's are separate,
/// so that the first is computed once and the second is a constant.
template <layout Layout, class Fragment>
TENON_INLINE index_t offset_of(int lane, int i, int j, index_t stride) {
  using T = typename Fragment::value_type;
  using row_map = typename Fragment::row_map;
  using col_map = typename Fragment::col_map;
  const place own = place_of<T, Layout>(row_map::position(lane, 0), col_map::position(lane, 0));
  const place step = place_of<T, Layout>(row_map::position(0, i), col_map::position(0, j));
  return (own.line * stride + own.offset) + step.line * stride + step.offset;
}

/// Whether every line starts on a multiple of `bytes`, a power of two.
template <class T>
TENON_INLINE bool lines_aligned(const T* first, index_t stride, std::uint32_t bytes) {
  const auto address = static_cast<std::uint32_t>(reinterpret_cast<std::uintptr_t>(first));
  return (address | static_cast<std::uint32_t>(stride) * std::uint32_t{sizeof(T)}) % bytes == 0;
}

/// A stride, with the caller's promise that every line starts on 16 bytes. A back end that has no
/// use for the promise takes it as an index_t.
struct aligned_stride {
  index_t elements;
  TENON_INLINE operator index_t() const { return elements; }
};

template <class T>
TENON_INLINE bool lines_aligned(const T* /*first*/, aligned_stride /*stride*/,
                                std::uint32_t bytes) {
  return bytes <= 16;
}

/// A stride may also bring the cache hints of the caller's pointer, which only count on the very
/// pointer that an instruction gets.
template <class Stride>
using hints_call = decltype(Stride::annotate(static_cast<char*>(nullptr)));

template <class T, class Stride>
TENON_INLINE T* with_hints(T* pointer, Stride /*stride*/) {
  if constexpr (is_detected<hints_call, Stride>) {
    return Stride::annotate(pointer);
  } else {
    return pointer;
  }
}

/// The lines and offsets of a tile that exist in memory, as half-open ranges.
struct window {
  int first_line, end_line, first_offset, end_offset;

  TENON_INLINE bool contains(place at) const {
    return at.line >= first_line && at.line < end_line && at.offset >= first_offset &&
           at.offset < end_offset;
  }
};

/// An array as it lies in memory, and the line and element at which a tile begins.
struct array_bounds {
  index_t height, width, line, offset;

  /// How many lines a tile takes in memory, and how long they are.
  template <layout Layout, class Fragment>
  TENON_INLINE static constexpr place extent() {
    using T = typename Fragment::value_type;
    constexpr int rows =
        round_up(Fragment::rows, Layout == layout::ext_intel_packed ? per_word<T> : 1);
    constexpr place last = place_of<T, Layout>(rows - 1, Fragment::cols - 1);
    return {last.line + 1, last.offset + 1};
  }

  TENON_INLINE bool holds(place tile) const {
    return line >= 0 && offset >= 0 && line <= height - tile.line && offset <= width - tile.offset;
  }

  /// Whether Intel's 2D block instructions take the array, and this place in it.
  template <class T>
  TENON_INLINE bool suits_blocks(const T* base, index_t stride) const {
    constexpr index_t size = sizeof(T), most = 1 << 24;
    return is_aligned(base, 64) && stride <= most / size && stride * size % 16 == 0 &&
           width <= stride && width >= 64 / size && (width | offset) % per_word<T> == 0 &&
           height > 0 && height <= most;
  }

  /// The tile's place in 32 bits. Further out than this, it is as far outside.
  TENON_INLINE place corner() const {
    constexpr index_t most = 1 << 25;
    return {static_cast<int>(max(-most, min(line, most))),
            static_cast<int>(max(-most, min(offset, most)))};
  }

  TENON_INLINE window visible(place tile) const {
    const auto clamped = [](index_t value, int most) {
      return static_cast<int>(min<index_t>(max<index_t>(value, 0), most));
    };
    return {clamped(-line, tile.line), clamped(height - line, tile.line),
            clamped(-offset, tile.offset), clamped(width - offset, tile.offset)};
  }
};

/// Detects a back end with 2D block instructions. It has try_load, try_store and prefetch_lines.
template <class Tiles>
using block_instructions_of = std::enable_if_t<Tiles::has_blocks>;

/// Stands for a window where no check is wanted.
struct everywhere {
  TENON_INLINE static constexpr bool contains(place /*at*/) { return true; }
};

template <class Item, class Fragment, class T>
TENON_INLINE void fill_elements(const Item& item, Fragment& tile, T value) {
  detail::visit<touch::write>(item, tile,
                              [&](T& own, spot /*at*/) TENON_INLINE_LAMBDA { own = value; });
}

/// Element by element. What lies outside the window becomes zero and is not read.
template <layout Layout, class Fragment, class T, class Window>
TENON_INLINE void load_elements(int lane, Fragment& tile, const T* base, index_t first,
                                index_t stride, Window window) {
  Fragment loaded;
  Fragment::for_each(lane, [&](int i, int j, int row, int col) TENON_INLINE_LAMBDA {
    const index_t at = first + offset_of<Layout, Fragment>(lane, i, j, stride);
    loaded.set(i, j, window.contains(place_of<T, Layout>(row, col)) ? base[at] : T{});
  });
  tile = loaded;
}

template <layout Layout, class Fragment, class T, class Window>
TENON_INLINE void store_elements(int lane, const Fragment& tile, T* base, index_t first,
                                 index_t stride, Window window) {
  Fragment::for_each(lane, [&](int i, int j, int row, int col) TENON_INLINE_LAMBDA {
    const index_t at = first + offset_of<Layout, Fragment>(lane, i, j, stride);
    if (window.contains(place_of<T, Layout>(row, col))) base[at] = tile.get(i, j);
  });
}

/// Calls f(the tile's element, memory's) for all of a row-major tile that lies in the window.
template <class View, class T, class Window, class F>
TENON_INLINE void pair_with_memory(const View& tile, T* base, index_t first, index_t stride,
                                   [[maybe_unused]] Window in, F f) {
  if constexpr (std::is_same_v<Window, everywhere>) {
    restricted_loop(tile.data, tile.stride, base + first, stride, tile.rows, tile.cols, f);
  } else {
    const auto part = tile.block(in.first_line, in.first_offset, in.end_line - in.first_line,
                                 in.end_offset - in.first_offset);
    if (part.rows == 0) return;
    pair_with_memory(part, base, first + in.first_line * stride + in.first_offset, stride,
                     everywhere{}, f);
  }
}

/// load_elements and store_elements for any kind of fragment.
template <layout Layout, class Item, class Fragment, class T, class Window>
TENON_INLINE void load_within(const Item& item, Fragment& tile, const T* base, index_t first,
                              index_t stride, Window window) {
  if constexpr (uses_row_loops<Fragment> && Layout == layout::row_major) {
    const auto view = rows_of(tile);
    if (!window.contains({0, 0}) || !window.contains({view.rows - 1, view.cols - 1}))
      fill_elements(item, tile, T{});
    pair_with_memory(view, base, first, stride, window,
                     [](T& own, const T& other) TENON_INLINE_LAMBDA { own = other; });
  } else if constexpr (is_mapped<Fragment>) {
    load_elements<Layout>(item.lane(), tile, base, first, stride, window);
  } else {
    detail::visit<touch::write>(item, tile, [&](T& value, spot at) TENON_INLINE_LAMBDA {
      const place in = place_of<T, Layout>(at.row, at.col);
      value = window.contains(in) ? base[first + in.line * stride + in.offset] : T{};
    });
  }
}

template <layout Layout, class Item, class Fragment, class T, class Window>
TENON_INLINE void store_within(const Item& item, const Fragment& tile, T* base, index_t first,
                               index_t stride, Window window) {
  if constexpr (uses_row_loops<Fragment> && Layout == layout::row_major) {
    pair_with_memory(rows_of(tile), base, first, stride, window,
                     [](const T& own, T& other) TENON_INLINE_LAMBDA { other = own; });
  } else if constexpr (is_mapped<Fragment>) {
    store_elements<Layout>(item.lane(), tile, base, first, stride, window);
  } else {
    detail::visit<touch::read>(item, tile, [&](T value, spot at) TENON_INLINE_LAMBDA {
      const place in = place_of<T, Layout>(at.row, at.col);
      if (window.contains(in)) base[first + in.line * stride + in.offset] = value;
    });
  }
}

/// Vector loads and stores of a lane's part of an atom, where that is contiguous in memory.
template <layout Layout, class Fragment>
struct atom_access {
  using T = typename Fragment::value_type;
  static constexpr int row_run = Fragment::row_map::run;
  static constexpr int col_run = Fragment::col_map::run;
  static constexpr int length = row_run * col_run;
  static constexpr int bytes = length * int{sizeof(T)};
  static constexpr place last = place_of<T, Layout>(row_run - 1, col_run - 1);
  static constexpr bool possible = !Fragment::padded && length > 1 && bytes >= 4 && bytes <= 16 &&
                                   last.line == 0 && last.offset == length - 1;

  struct alignas(possible ? bytes : 1) piece {
    typename Fragment::register_type registers[ceil_div(length, Fragment::per_register)];
  };

  /// Calls f(i, j, address) for each atom.
  template <class Pointer, class F>
  TENON_INLINE static void for_each(int lane, Pointer first, index_t stride, F f) {
    TENON_UNROLL_ON_GPU
    for (int i = 0; i < Fragment::local_rows; i += row_run) {
      TENON_UNROLL_ON_GPU
      for (int j = 0; j < Fragment::local_cols; j += col_run) {
        f(i, j, first + offset_of<Layout, Fragment>(lane, i, j, stride));
      }
    }
  }
};

/// The load that every back end with several lanes falls back on.
template <layout Layout, class Fragment, class T, class Stride>
TENON_INLINE void load_by_map(int lane, Fragment& tile, const T* first, Stride stride) {
  using access = atom_access<Layout, Fragment>;
  if constexpr (access::possible) {
    if (__builtin_expect(lines_aligned(first, stride, access::bytes), 1)) {
      access::for_each(lane, first, stride, [&](int i, int j, const T* from) TENON_INLINE_LAMBDA {
        write_as(tile.atom(i, j), read_aligned<typename access::piece>(from));
      });
      return;
    }
  }
  load_elements<Layout>(lane, tile, first, 0, stride, everywhere{});
}

template <layout Layout, class Fragment, class T, class Stride>
TENON_INLINE void store_by_map(int lane, const Fragment& tile, T* first, Stride stride) {
  using access = atom_access<Layout, Fragment>;
  if constexpr (access::possible) {
    if (__builtin_expect(lines_aligned(first, stride, access::bytes), 1)) {
      access::for_each(lane, first, stride, [&](int i, int j, T* to) TENON_INLINE_LAMBDA {
        write_aligned(to, read_as<typename access::piece>(tile.atom(i, j)));
      });
      return;
    }
  }
  store_elements<Layout>(lane, tile, first, 0, stride, everywhere{});
}

/// The default loads, stores and fill of a GPU back end, which overrides those that it has
/// instructions for.
struct transfer_by_map {
  template <layout Layout, class Group, class Fragment, class T, class Stride>
  TENON_INLINE static void load(const Group& group, Fragment& tile, const T* first, Stride stride) {
    load_by_map<Layout>(group.lane(), tile, first, stride);
  }

  /// The load for local memory whose lines are known to start on 16 bytes.
  template <layout Layout, class Group, class Fragment, class T>
  TENON_INLINE static void load_shared(const Group& group, Fragment& tile, const T* first,
                                       int stride) {
    load_by_map<Layout>(group.lane(), tile, first, stride);
  }

  template <layout Layout, class Group, class Fragment, class T, class Stride>
  TENON_INLINE static void store(const Group& group, const Fragment& tile, T* first,
                                 Stride stride) {
    store_by_map<Layout>(group.lane(), tile, first, stride);
  }

  template <class Group, class Fragment, class T>
  TENON_INLINE static void fill(const Group& group, Fragment& tile, T value) {
    fill_elements(group, tile, value);
  }

  TENON_INLINE static void prefetch(const void* /*address*/, int /*level*/) {}
};

}  // namespace detail
TENON_END_NAMESPACE
