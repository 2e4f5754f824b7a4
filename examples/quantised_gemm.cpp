// A quantised product, d = a·(b - zero_point), in exact integers. Since that is a·b less zero_point
// times the sum of each row of a, the 8-bit instructions do the product and a reduction does the
// rest.
#include <cstdint>
#include <tenon/tiles.hpp>

#include "common.hpp"

struct quantised_gemm {
  const std::uint8_t* a;
  const std::int8_t* b;
  std::int32_t zero_point;
  std::int32_t* d;
  tenon::index_t n, k;

  TENON_DEVICE void operator()(tenon::work_group group) const {
    using namespace tenon;
    const sub_group sg = group.get_sub_group();
    const std::size_t row = group.get_group_id(0) * 16, col = group.get_group_id(1) * 16;
    joint_matrix<sub_group, std::uint8_t, use::a, 16, 64, layout::row_major> ta;
    joint_matrix<sub_group, std::int8_t, use::b, 64, 16, layout::row_major> tb;
    joint_matrix<sub_group, std::int32_t, use::accumulator, 16, 16> sum;
    joint_vector<decltype(ta), per::row> row_sums;
    joint_matrix_fill(sg, sum, 0);
    for (index_t i = 0; i < k; i += 64) {
      joint_matrix_load(sg, ta, a + row * k + i, k);
      joint_matrix_load(sg, tb, b + i * n + col, n);
      joint_matrix_mad(sg, sum, ta, tb, sum);
      joint_matrix_reduce(sg, ta, row_sums, plus{});
      joint_matrix_broadcast(sg, sum, row_sums, [&](std::int32_t& x, std::int32_t row_sum) {
        x -= zero_point * row_sum;
      });
    }
    joint_matrix_store(sg, sum, d + row * n + col, n, layout::row_major);
  }
};

int main() {
  using namespace tenon;
  constexpr index_t m = 48, n = 32, k = 192;
  constexpr std::int32_t zero_point = 7;
  const auto a = example::random_values<std::uint8_t>(m * k, 1, 0, 256);
  const auto b = example::random_values<std::int8_t>(k * n, 2, -129, 128);
  std::vector<std::int32_t> shifted(b.begin(), b.end());
  for (std::int32_t& value : shifted) value -= zero_point;

  return example::on_every_device([&](const queue& q) {
    const buffer<std::uint8_t> left(q, a);
    const buffer<std::int8_t> right(q, b);
    const buffer<std::int32_t> d(q, m * n);
    launch(q, grid{m / 16, n / 16},
           quantised_gemm{left.data(), right.data(), zero_point, d.data(), n, k});
    return example::agrees(d.to_host(), 0,
                           [&](index_t i) { return example::product_at(a, shifted, n, k, i); });
  });
}
