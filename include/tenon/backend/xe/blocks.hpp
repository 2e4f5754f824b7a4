// Tiles by Intel's 2D block loads and stores, which GPUs with sub-groups of 16 have.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "tenon/backend/generic/transfer.hpp"
#include "tenon/backend/xe/maps.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// Lines of global memory. Beyond them a block reads zeros, and writes nothing.
struct surface {
  const void* base;
  int width, height, pitch;  ///< Bytes, lines and bytes.
};

enum class block_form : int {
  plain,        ///< The lanes share out each line.
  packing,      ///< A lane gets a column, as words. This is the VNNI transform.
  transposing,  ///< A lane gets a line.
};

/// Height lines of Width units of Unit bytes.
template <block_form Form, int Unit, int Width, int Height>
struct xe_block {
  static constexpr block_form form = Form;
  static constexpr int unit = Unit, width = Width, height = Height;
};

/// The block that loads a Fragment from Layout, and the rows and columns of it that one covers.
template <layout Layout, class Fragment>
struct block_plan {
  using T = typename Fragment::value_type;
  using map = typename Fragment::map;
  static constexpr int size = sizeof(T);
  static constexpr bool is_b = std::is_same_v<map, xe_packed_map<16>>;
  static constexpr bool by_columns = is_b || std::is_same_v<map, xe_column_map<16>>;
  static constexpr bool is_packed = Layout == layout::ext_intel_packed && size < 4;

  static constexpr auto choose() {
    constexpr int height = Fragment::rows % (is_packed ? 64 / size : 16) == 0 ? 16 : 8;
    if constexpr (Layout == layout::col_major) {
      return xe_block<block_form::transposing, 4, 8, 16>{};
    } else if constexpr (is_packed) {
      return xe_block<block_form::plain, 4, 16, height>{};
    } else if constexpr (is_b && size < 4) {
      return xe_block<block_form::packing, size, 16, 32 / size>{};
    } else {
      return xe_block<block_form::plain, size, Fragment::col_map::span, height>{};
    }
  }

  using block = decltype(choose());
  static constexpr int rows = Layout == layout::col_major ? 32 / size
                              : is_packed                 ? block::height * per_word<T>
                                                          : block::height;
  static constexpr int cols = Fragment::col_map::span;
  /// No block has one byte of each line for each lane.
  static constexpr bool exists =
      map::lanes == 16 && size <= 4 && Fragment::rows % rows == 0 && Fragment::cols % cols == 0 &&
      (Layout == layout::col_major || is_packed ? by_columns : size != 1 || is_b || !by_columns);
};

/// The tile begins in line y, at byte x, which is a multiple of 4.
template <class Instructions, layout Layout, class Item, class Fragment>
TENON_INLINE void load_blocks(const Item& item, Fragment& tile, const surface& from, int x, int y) {
  using plan = block_plan<Layout, Fragment>;
  using block = typename plan::block;
  using T = typename Fragment::value_type;
  using part_type = fragment<T, typename Fragment::map, plan::rows, plan::cols>;
  const int first = x >> block::unit / 2;
  TENON_UNROLL_ON_GPU
  for (int row = 0; row < Fragment::rows; row += plan::rows) {
    TENON_UNROLL_ON_GPU
    for (int col = 0; col < Fragment::cols; col += plan::cols) {
      const place at = place_of<T, Layout>(row, col);
      const auto read = [&](void* to) TENON_INLINE_LAMBDA {
        Instructions::template read<block>(
            item, to, from, first + at.offset * plan::size / block::unit, y + at.line);
      };
      part_type part;
      if constexpr (std::is_same_v<typename Fragment::map, xe_byte_map>) {
        T bytes[part_type::slots];
        read(bytes);
        for_each_byte<part_type>([&](int i, int j, int byte)
                                     TENON_INLINE_LAMBDA { part.set(i, j, bytes[byte]); });
      } else {
        read(part.registers);
      }
      paste(tile, part, row, col);
    }
  }
}

template <layout Layout, class Fragment>
inline constexpr bool stores_in_blocks =
    Layout == layout::row_major && sizeof(typename Fragment::value_type) == 4 &&
    block_plan<Layout, Fragment>::by_columns && !Fragment::padded;

template <class Instructions, class Item, class Fragment>
TENON_INLINE void store_blocks(const Item& item, const Fragment& tile, const surface& to, int x,
                               int y) {
  TENON_UNROLL_ON_GPU
  for (int row = 0; row < Fragment::rows; row += 8) {
    TENON_UNROLL_ON_GPU
    for (int col = 0; col < Fragment::cols; col += 16)
      Instructions::write(item, cut<8, 16>(tile, row, col).registers, to, (x >> 2) + col, y + row);
  }
}

/// It does nothing where the pitch does not suit the instruction.
template <class Instructions, int Lines, int Bytes>
TENON_INLINE void prefetch_blocks(const std::byte* first, index_t pitch, int level) {
  constexpr int height = Lines % 16 == 0 ? 16 : 8, across = ceil_div(Bytes, 64);
  if (!Instructions::is_global(first) || pitch < 64 || (pitch & ~0xFFFFF0) != 0) return;
  const auto before = static_cast<int>(reinterpret_cast<std::uintptr_t>(first) % 64);
  const surface from{first - before, static_cast<int>(pitch), Lines, static_cast<int>(pitch)};
  static_for<ceil_div(Lines, height) * across>([&](auto i) TENON_INLINE_LAMBDA {
    const int x = (before & -4) + i % across * 64, y = i / across * height;
    if (level == 1) {
      Instructions::template prefetch<height, true>(from, x, y);
    } else {
      Instructions::template prefetch<height, false>(from, x, y);
    }
  });
}

}  // namespace detail
TENON_END_NAMESPACE
