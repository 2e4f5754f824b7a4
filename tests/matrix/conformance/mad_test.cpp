#include <algorithm>
#include <cmath>
#include <limits>

#include "matrix/conformance/host.hpp"
#include "tenon/backend/combinations.hpp"

namespace tenon::test {
namespace {

class mads : public conformance {
 protected:
  enum class values : int { whole, real, identity };

  /// Writes an operand so that it ends at the guard. Returns its start; `logical` gets its values.
  template <class Value>
  const std::byte* write(const guarded_memory& memory, const lines& in_memory, index_t stride,
                         std::vector<long double>& logical, Value value) {
    const tile_spec& tile = in_memory.tile;
    const auto bytes =
        static_cast<std::size_t>((in_memory.count() - 1) * stride + in_memory.length()) *
        size_of(tile.type);
    std::byte* const start = memory.end() - bytes;
    // NaN in every floating type, so that a gap which is multiplied shows.
    std::fill_n(start, bytes, std::byte{0xFF});
    for (index_t i = 0; i < index_t{tile.rows} * tile.cols; ++i) {
      const index_t at = in_memory.index(i / tile.cols, i % tile.cols, stride);
      set(tile.type, start, at, value(tile.type, i / tile.cols, i % tile.cols));
      const auto held = static_cast<float>(get(tile.type, start, at));
      logical.push_back(
          tile.type == matrix_type::tf32
              ? detail::bit_cast<float>(detail::bit_cast<std::uint32_t>(held) >> 13 << 13)
              : get(tile.type, start, at));
    }
    return start;
  }

  double draw(values kind, matrix_type type) {
    if (kind == values::whole) return whole_number(-4, 4);
    // Integers take their whole range, and sums that wrap.
    if (type == matrix_type::sint32) return whole_number(INT32_MAX - 9999, INT32_MAX);
    if (measure::is_integer(type))
      return type == matrix_type::sint8 ? whole_number(-140, 140) : whole_number(0, 280);
    return between(-2, 2);
  }

  void check(const tile_case<mad_call>& entry, values kind, index_t gap, bool in_place) {
    const tile_spec& left = entry.tiles[0];
    const tile_spec& right = entry.tiles[1];
    const tile_spec& result = entry.tiles[3];
    const lines a_lines{left, left.order};
    const lines b_lines{right, right.order};
    const index_t n = result.cols;
    const index_t k = left.cols;
    std::vector<long double> a, b, c;
    const bool identity = kind == values::identity;
    mad_call call{
        nullptr, nullptr, nullptr, fourth.begin(), a_lines.length() + gap, b_lines.length() + gap,
        in_place};
    call.a = write(first, a_lines, call.a_stride, a, [&](matrix_type type, index_t i, index_t j) {
      return identity ? static_cast<double>(16 * i + j) : draw(kind, type);
    });
    call.b = write(second, b_lines, call.b_stride, b, [&](matrix_type type, index_t i, index_t j) {
      return identity ? (i == j ? 1 : 0) : draw(kind, type);
    });
    call.c =
        write(third, {entry.tiles[2], layout::row_major}, n, c,
              [&](matrix_type type, index_t, index_t) { return identity ? 0 : draw(kind, type); });
    std::fill(fourth.begin(), fourth.end(), std::byte{0x55});
    entry.run(call);

    const double epsilon = measure::visit_type(
        result.type, []<class T>(T) { return convert<double>(std::numeric_limits<T>::epsilon()); });
    for (index_t i = 0; i < index_t{mad_sub_groups} * result.rows * n; ++i) {
      const index_t row = i / n % result.rows;
      long double sum = c[row * n + i % n];
      long double magnitude = std::abs(sum);
      for (index_t j = 0; j < k; ++j) {
        sum += a[row * k + j] * b[j * n + i % n];
        magnitude += std::abs(a[row * k + j] * b[j * n + i % n]);
      }
      const double found = get(result.type, fourth.begin(), i);
      const bool right_value =
          result.type == matrix_type::sint32
              ? found == static_cast<std::int32_t>(static_cast<std::int64_t>(sum))
          : kind == values::real
              ? std::abs(found - sum) <= 2 * static_cast<double>(k) * epsilon * magnitude
              : found == rounded(result.type, static_cast<double>(sum));
      ASSERT_TRUE(right_value) << left << " by " << right << " into " << result << ": (" << row
                               << ", " << i % n << ") is " << found << ", not " << sum;
    }
  }
};

TEST_F(mads, of_whole_numbers_are_exact) {
  for (const auto& entry : share_of(chosen_suite().mads)) {
    check(entry, values::whole, 0, true);
    check(entry, values::whole, 3, false);
  }
}

TEST_F(mads, stay_within_the_bound_and_integers_wrap) {
  for (const auto& entry : share_of(chosen_suite().mads)) check(entry, values::real, 8, true);
}

TEST_F(mads, by_the_identity_give_a_in_every_pair_of_layouts) {
  const auto suits = [](const tile_case<mad_call>& entry) {
    const tile_spec& a = entry.tiles[0];
    return a.type == matrix_type::bf16 && a.rows == 16 && a.cols == 16 &&
           entry.tiles[3].type == matrix_type::fp32;
  };
  EXPECT_GE(std::ranges::count_if(chosen_suite().mads, suits), 6);
  for (const auto& entry : share_of(chosen_suite().mads)) {
    if (!suits(entry)) continue;
    check(entry, values::identity, 0, true);
    EXPECT_EQ(get(matrix_type::fp32, fourth.begin(), 1 * 16 + 2), 18);
    EXPECT_EQ(get(matrix_type::fp32, fourth.begin(), 2 * 16 + 1), 33);
  }
}

/// The cases were sized by matrix_params, so this also ties the two queries together.
TEST_F(mads, cover_all_that_the_query_lists) {
  device_info device;
  device.arch = chosen_suite().arch;
  const std::vector<combination> listed = matrix_combinations(device);
  EXPECT_EQ(listed.size(), 19U);
  for (const combination& c : listed) {
    EXPECT_TRUE((c.msize == 0) != (c.max_msize == 0) && (c.nsize == 0) != (c.max_nsize == 0) &&
                (c.ksize == 0) != (c.max_ksize == 0));
    EXPECT_TRUE(std::ranges::any_of(chosen_suite().mads,
                                    [&](const auto& entry) {
                                      const auto& t = entry.tiles;
                                      return t[0].type == c.atype && t[1].type == c.btype &&
                                             t[2].type == c.ctype && t[3].type == c.dtype &&
                                             t[0].rows == static_cast<int>(c.msize + c.max_msize) &&
                                             t[1].cols == static_cast<int>(c.nsize + c.max_nsize) &&
                                             t[0].cols == static_cast<int>(c.ksize + c.max_ksize);
                                    }))
        << name_of(c.atype) << " by " << name_of(c.btype);
  }
}

TEST_F(mads, never_multiply_padding) {
  auto* const out = first.tail<float>(15);
  chosen_suite().chain(out);
  for (int i = 0; i < 15; ++i) EXPECT_EQ(out[i], i < 3 ? INFINITY : 9) << i;
}

}  // namespace
}  // namespace tenon::test
