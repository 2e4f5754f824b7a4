#include <algorithm>
#include <array>
#include <cmath>

#include "matrix/conformance/host.hpp"

namespace tenon::test {
namespace {

class elements : public conformance {
 protected:
  std::vector<double> fill_with_whole_numbers(const tile_spec& tile, void* array, int least,
                                              int most) {
    std::vector<double> values;
    for (index_t i = 0; i < index_t{tile.rows} * tile.cols; ++i) {
      set(tile.type, array, i, whole_number(least, most));
      values.push_back(get(tile.type, array, i));
    }
    return values;
  }
};

/// The host's conversions are checked against the formats' definitions in the core tests.
TEST_F(elements, are_copied_and_converted_across_type_use_and_layout) {
  constexpr std::array<std::uint32_t, 10> hard_floats{
      0x7F800001, 0x7FFFFFFF, 0x3F808000, 0x3F818000, 0x3F808001,
      0x7F800000, 0xFF800000, 0x80000000, 0x477FF000, 0x33000001};
  for (const auto& entry : share_of(chosen_suite().copies)) {
    const tile_spec& from = entry.tiles[0];
    const tile_spec& to = entry.tiles[1];
    const index_t count = index_t{from.rows} * from.cols;
    for (index_t i = 0; i < count; ++i) {
      set(from.type, first.begin(), i,
          measure::is_integer(from.type)
              ? between(-128, 127)
              : std::ldexp(between(-1, 1), static_cast<int>(whole_number(-12, 10))));
    }
    if (from.type == matrix_type::fp32)
      std::memcpy(first.begin(), hard_floats.data(), sizeof(hard_floats));
    entry.run({first.begin(), second.begin(), false});
    for (index_t i = 0; i < count; ++i) {
      const double wanted = rounded(to.type, get(from.type, first.begin(), i));
      const double found = get(to.type, second.begin(), i);
      ASSERT_TRUE(std::isnan(wanted)
                      ? std::isnan(found)
                      : found == wanted && std::signbit(found) == std::signbit(wanted))
          << from << " to " << to << ": element " << i << " is " << found << ", not " << wanted;
    }
  }
}

TEST_F(elements, of_two_tiles_meet_and_are_both_written_back) {
  for (const auto& entry : share_of(chosen_suite().copies)) {
    const std::vector<double> x = fill_with_whole_numbers(entry.tiles[0], first.begin(), 0, 4);
    const std::vector<double> y = fill_with_whole_numbers(entry.tiles[1], second.begin(), 0, 4);
    entry.run({first.begin(), second.begin(), true});
    for (index_t i = 0; i < std::ssize(x); ++i) {
      ASSERT_EQ(get(entry.tiles[0].type, first.begin(), i), x[i] + y[i])
          << entry.tiles[0] << " with " << entry.tiles[1];
      ASSERT_EQ(get(entry.tiles[1].type, second.begin(), i), x[i] - y[i])
          << entry.tiles[0] << " with " << entry.tiles[1];
    }
  }
}

TEST_F(elements, keep_their_operands_in_order_and_are_visited_once) {
  auto* const out = first.tail<float>(256);
  chosen_suite().operators(out);
  constexpr std::array<float, 7> row{6, -6, 4, 1, 5, 5, 4};
  for (std::size_t i = 0; i < 256; ++i)
    ASSERT_EQ(out[i], row.at(std::min<std::size_t>(i % 16, 6))) << i;
}

TEST_F(elements, of_a_tile_or_vector_given_twice_are_one) {
  auto* const out = first.tail<float>(256);
  chosen_suite().aliases(out);
  EXPECT_EQ(std::count(out, out + 256, 14), 256) << out[0];
}

TEST_F(elements, of_a_slice_are_extracted_and_inserted) {
  for (const auto& [whole, part, top, left, run] : share_of(chosen_suite().slices)) {
    std::vector<double> outer = fill_with_whole_numbers(whole, first.begin(), -120, 120);
    std::vector<double> inner = fill_with_whole_numbers(part, second.begin(), -120, 120);
    run({first.begin(), second.begin()});
    for (int i = 0; i < std::ssize(inner); ++i) {
      std::swap(inner[i], outer[(top + i / part.cols) * whole.cols + left + i % part.cols]);
      ASSERT_EQ(get(part.type, second.begin(), i), inner[i]) << part << " out of " << whole;
    }
    for (int i = 0; i < std::ssize(outer); ++i)
      ASSERT_EQ(get(whole.type, first.begin(), i), outer[i]) << part << " into " << whole;
  }
}

TEST_F(elements, reduce_and_broadcast_along_rows_and_columns) {
  for (const auto& entry : share_of(chosen_suite().reductions)) {
    // All of one sign, so that a zero from the padding would win a maximum or a minimum.
    for (const int sign : {-1, 1}) {
      const tile_spec& tile = entry.tiles.front();
      const std::vector<double> values =
          fill_with_whole_numbers(tile, first.begin(), sign * 50 - 40, sign * 50 + 40);
      auto* const offsets = second.tail<double>(most_lanes);
      std::generate_n(offsets, most_lanes, [&] { return whole_number(1, 9); });
      std::vector<double> expected(std::size_t{4} * most_lanes, -999);
      auto* const results = third.tail<double>(expected.size());
      std::ranges::copy(expected, results);
      entry.run({first.begin(), offsets, results});

      for (int i = 0; i < tile.rows * tile.cols; ++i) {
        const int row = i / tile.cols;
        const int col = i % tile.cols;
        const auto merge = [&](int place, bool starts, auto operation) {
          expected[place] = starts ? values[i] : operation(expected[place], values[i]);
        };
        merge(row, col == 0, std::plus{});
        merge(most_lanes + row, col == 0, std::ranges::max);
        merge(2 * most_lanes + col, row == 0, std::plus{});
        merge(3 * most_lanes + col, row == 0, std::ranges::min);
        ASSERT_EQ(get(tile.type, first.begin(), i),
                  values[i] + 2 * offsets[row] + 1 - (col + 1 < tile.cols ? offsets[col] : 0))
            << tile;
      }
      ASSERT_EQ(std::vector<double>(results, results + expected.size()), expected) << tile;
    }
  }
}

TEST_F(elements, come_through_ldg_from_the_end_of_an_allocation) {
  for (const ldg_case& entry : share_of(chosen_suite().read_only_loads)) {
    std::byte* const from = first.end() - detail::round_up(entry.bytes, entry.alignment);
    scramble(from, entry.bytes);
    entry.run(from, second.begin());
    EXPECT_EQ(std::memcmp(from, second.begin(), entry.bytes), 0)
        << entry.bytes << " bytes aligned to " << entry.alignment;
  }
}

}  // namespace
}  // namespace tenon::test
