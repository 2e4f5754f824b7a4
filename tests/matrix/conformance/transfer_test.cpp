#include <algorithm>
#include <numeric>

#include "matrix/conformance/host.hpp"

namespace tenon::test {
namespace {

/// An array, and where the tile begins in it.
struct array_shape {
  index_t height, width, stride, x, y;
};

class transfers : public conformance {
 protected:
  enum class where : int { after_guard, before_guard, local };

  /// Runs f(case, lines) for each tile and each layout that it can have.
  template <class F>
  static void for_each_case(
      F f, const std::vector<tile_case<transfer_call>>& cases = chosen_suite().transfers) {
    for (const auto& entry : share_of(cases)) {
      const tile_spec& tile = entry.tiles.front();
      for (const layout order : {layout::row_major, layout::col_major, layout::ext_intel_packed}) {
        SCOPED_TRACE(testing::Message() << tile << " as " << static_cast<int>(order));
        if (tile.order == order || tile.order == layout::dynamic) f(entry, lines{tile, order});
      }
    }
  }

  /// Memory holds random bits, which must move unchanged, NaNs too.
  void check(const tile_case<transfer_call>& entry, const lines& in_memory, transfer operation,
             const array_shape& array, where place, int shift = 0) {
    const tile_spec& tile = in_memory.tile;
    const std::size_t size = size_of(tile.type);
    const auto bytes =
        static_cast<std::size_t>((array.height - 1) * std::abs(array.stride) + array.width) * size;
    const std::size_t dense_bytes = size * tile.rows * tile.cols;
    std::byte* const start =
        place == where::before_guard ? first.end() - bytes : first.begin() + shift * size;
    const index_t origin = array.stride < 0 ? (array.height - 1) * -array.stride : 0;
    scramble(start, bytes);
    scramble(second.begin(), dense_bytes);
    int* const visits = third.tail(most_lanes, 0);

    std::vector<std::byte> memory(start, start + bytes);
    std::vector<std::byte> dense(second.begin(), second.begin() + dense_bytes);
    const bool stores = operation == transfer::store || operation == transfer::store_checked;
    const bool loads = operation == transfer::load || operation == transfer::load_checked;
    // A checked fill is given no layout, and takes an accumulator's array as row-major.
    const lines walk{tile, !stores && !loads && tile.order == layout::dynamic ? layout::row_major
                                                                              : in_memory.order};
    for (index_t i = 0; i < index_t{tile.rows} * tile.cols; ++i) {
      const index_t line = array.x + walk.line(i / tile.cols, i % tile.cols);
      const index_t offset = array.y + walk.offset(i / tile.cols, i % tile.cols);
      const bool inside = operation == transfer::fill ||
                          (line >= 0 && line < array.height && offset >= 0 && offset < array.width);
      const auto at = static_cast<std::size_t>(origin + line * array.stride + offset) * size;
      if (stores && inside) {
        std::memcpy(&memory[at], &dense[i * size], size);
      } else if (loads && inside) {
        std::memcpy(&dense[i * size], &memory[at], size);
      } else if (!stores) {
        set(tile.type, dense.data(), i, inside ? fill_constant : 0);
      }
    }

    entry.run({operation, start + origin * size, array.stride, in_memory.order, array.height,
               array.width, array.x, array.y, second.begin(), visits,
               place == where::local ? static_cast<int>(bytes) : 0,
               shift * static_cast<int>(size)});
    SCOPED_TRACE(testing::Message() << "operation " << static_cast<int>(operation) << ", stride "
                                    << array.stride << ", at " << array.x << ", " << array.y
                                    << ", shift " << shift << ", in " << static_cast<int>(place));
    ASSERT_TRUE(std::equal(dense.begin(), dense.end(), second.begin())) << "the tile is wrong";
    ASSERT_TRUE(std::equal(memory.begin(), memory.end(), start)) << "memory is wrong";
    ASSERT_EQ(std::accumulate(visits, visits + most_lanes, 0), tile.rows * tile.cols);
  }
};

/// Whole cache lines in every type.
constexpr index_t wide_stride = 256;

TEST_F(transfers, are_exact_at_any_stride_and_alignment) {
  for_each_case([&](const auto& entry, const lines& tile) {
    const index_t length = tile.length();
    check(entry, tile, transfer::fill, {1, 1, 1, 0, 0}, where::after_guard);
    for (const index_t stride :
         {length, length + 1, length + 2, length + 4, length + 16, wide_stride, -length}) {
      const array_shape array{tile.count(), length, stride, 0, 0};
      for (const transfer operation : {transfer::load, transfer::store}) {
        check(entry, tile, operation, array, where::before_guard);
        for (const int shift : {0, 1, 2})
          check(entry, tile, operation, array, where::after_guard, shift);
      }
      if (stride < 0 || stride == wide_stride) continue;
      for (const int shift : {0, 1, 4})
        check(entry, tile, transfer::load, array, where::local, shift);
    }
    check(entry, tile, transfer::load, {tile.count(), length, 0, 0, 0}, where::before_guard);
  });
}

TEST_F(transfers, are_exact_with_a_promise_of_alignment) {
  const auto check_aligned = [&](const auto& entry, const lines& tile) {
    const auto step = static_cast<int>(16 / size_of(tile.tile.type));
    const index_t least = detail::round_up(tile.length(), step);
    for (const index_t stride : {least, least + step}) {
      const array_shape array{tile.count(), tile.length(), stride, 0, 0};
      check(entry, tile, transfer::load, array, where::after_guard, step);
      check(entry, tile, transfer::load, array, where::local, step);
      check(entry, tile, transfer::store, array, where::after_guard, step);
    }
  };
  for_each_case(check_aligned, chosen_suite().aligned_transfers);
}

TEST_F(transfers, when_checked_touch_nothing_outside_the_array) {
  for_each_case([&](const auto& entry, const lines& tile) {
    const index_t height = tile.count();
    const index_t width = tile.length();
    const std::vector<array_shape> arrays{
        {height, width, width, 0, 0},              // Just fits.
        {height + 3, width + 8, width + 8, 3, 8},  // Fits, in the last corner.
        {height + 3, width + 5, width + 7, 4, 5},  // One line over.
        {height + 3, width + 5, width + 5, 3, 6},  // One element over.
        {2, 3, 3, 1, 1},                           // Mostly outside.
        {height, width, width, -1, -2},            // Begins before the array.
        {2, 3, 4, index_t{1} << 32, 0},            // Far below,
        {2, 3, 4, 0, index_t{1} << 32},            // and far to the right.
        // The same in arrays that Intel's 2D block instructions take.
        {height + 1, wide_stride, wide_stride, 2, wide_stride - 4},
        {height, wide_stride - 64, wide_stride, -1, -4},
        {1, 64, 64, index_t{1} << 32, 0},
        {1, 64, 64, 0, index_t{1} << 32},
    };
    for (const array_shape& array : arrays) {
      for (const transfer operation :
           {transfer::load_checked, transfer::store_checked, transfer::fill_checked,
            transfer::fill_checked_with_stride}) {
        check(entry, tile, operation, array,
              array.x < 0 ? where::after_guard : where::before_guard);
      }
    }
  });
}

}  // namespace
}  // namespace tenon::test
