// The CPU's two uses of AMX, on its model: the pipeline's micro-kernel, and the fall-back when
// Linux refuses.
#include <algorithm>
#include <tenon/tenon.hpp>
#include <vector>

#include "../../examples/attention.hpp"
#include "matrix/models/amx.hpp"
#include "support/expect.hpp"

namespace tenon::test {
namespace {

template <bool Permitted>
using route = detail::cpu_route_with<amx_model<Permitted>>;

template <bool Permitted>
void check_pipeline() {
  constexpr index_t m = 45, n = 70, k = 601;
  for (const bool by_rows : {true, false}) {
    const matrix<bfloat16> a(m, k, by_rows ? placement{k, 1} : placement{1, m}, whole_numbers(1));
    const matrix<bfloat16> b(k, n, by_rows ? placement{n, 1} : placement{1, k}, whole_numbers(2));
    matrix<float> d(m, n, all(0));
    for_each_tile(test_queue(), tile_schedule{m, n, k}, gemm_inputs(a.view(), b.view()),
                  outputs(d.view()), gemm_body{store_output{}}, route<Permitted>{});
    EXPECT_TRUE(holds(d, product_of(a, b, k)));
  }
}

TEST(amx, pipeline_is_right_on_the_model) { check_pipeline<true>(); }
TEST(amx, pipeline_falls_back_when_refused) { check_pipeline<false>(); }

/// Row r has row r / 2 of the matrix in every run, unless r + the run is a multiple of 3.
struct listed_rows {
  using value_type = bfloat16;
  matrix_view<const bfloat16> matrix;
  const std::vector<std::int32_t>*rows, *sources;

  static int run_length() { return 48; }
  row_list present_rows(int run, index_t first, int count) const {
    const auto begin = std::ranges::lower_bound(rows[run], first) - rows[run].begin();
    const auto end = std::ranges::lower_bound(rows[run], first + count) - rows[run].begin();
    return {rows[run].data() + begin, sources[run].data() + begin, static_cast<int>(end - begin)};
  }
  bfloat16 operator()(index_t row, index_t k) const {
    return (row + k / 48) % 3 != 0 && k % 48 < matrix.cols ? matrix(row / 2, k % 48) : bfloat16{};
  }
};

TEST(amx, listed_rows_are_gathered_on_the_model) {
  constexpr index_t m = 301, n = 70, k = 2 * index_t{48};
  const matrix<bfloat16> features(m, 43, whole_numbers(1)), b(k, n, whole_numbers(2));
  std::vector<std::int32_t> rows[2], sources[2];
  for (int i = 0; i < 2 * m; ++i) {
    if ((i / 2 + i % 2) % 3 == 0) continue;
    rows[i % 2].push_back(i / 2);
    sources[i % 2].push_back(i / 4);
  }
  const listed_rows a{features.view(), rows, sources};
  matrix<float> d(m, n, all(-1));
  for_each_tile(test_queue(), tile_schedule{m, n, k}, gemm_inputs(a, b.view()), outputs(d.view()),
                gemm_body{store_output{}}, route<true>{});
  EXPECT_TRUE(holds(d, product_of(a, b, k)));
}

TEST(amx, an_accumulator_becomes_an_a_on_the_model) {
  constexpr index_t tokens = 275, width = 48;
  // With equal scores, each result is the mean of the values, which are equal too.
  const matrix<bfloat16> zeros(tokens, width, all(0)), keys(tokens, width, whole_numbers(1)),
      values(tokens, width, [](index_t, index_t col) { return col; });
  matrix<bfloat16> out(tokens, width, all(-1));
  example::attention<width, bfloat16>(test_queue(), 1, {zeros.view()}, {keys.view()},
                                      {values.view()}, {out.view()}, true, route<true>{});
  EXPECT_TRUE(holds(out, [](index_t, index_t col) { return col; }));
}

TEST(amx, tiles_fall_back_when_refused) {
  using item = model_item<detail::cpu_tiles<amx_model<false>>, 1>;
  using group = basic_sub_group<item>;
  const group sg(item{0, 0});
  joint_matrix<group, std::uint8_t, use::a, 16, 64, layout::row_major> a;
  joint_matrix<group, std::int8_t, use::b, 64, 16, layout::ext_intel_packed> b;
  joint_matrix<group, std::int32_t, use::accumulator, 16, 16> sum;
  joint_matrix_fill(sg, a, 255);
  joint_matrix_fill(sg, b, -128);
  joint_matrix_fill(sg, sum, 1);
  joint_matrix_mad(sg, sum, a, b, sum);
  joint_matrix_apply(sg, sum, [](std::int32_t& x) { EXPECT_EQ(x, 1 - 64 * 255 * 128); });
}

}  // namespace
}  // namespace tenon::test
