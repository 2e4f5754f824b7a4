// The library's own GEMM body, with a source and an epilogue of ours: d = relu(table[tokens]·w +
// bias). The looked-up rows are never written to memory, and the main loop is the device's tuned
// one.
#include <cstdint>
#include <tenon/tenon.hpp>

#include "common.hpp"

struct token_rows {
  using value_type = tenon::bfloat16;
  const value_type* table;
  const std::int32_t* tokens;
  tenon::index_t width;

  TENON_DEVICE const value_type* address(tenon::index_t row, tenon::index_t col) const {
    return table + tokens[row] * width + col;
  }
};

struct bias_and_relu {
  const float* bias;
  tenon::matrix_view<float> d;

  template <class Group>
  TENON_INLINE void operator()(Group& group, tenon::block_accumulator<Group>& sum,
                               const tenon::block_tile& /*tile*/) const {
    tenon::block_store(group, sum, d,
                       [offsets = bias](float value, tenon::index_t /*row*/, tenon::index_t col) {
                         value += offsets[col];
                         return value > 0 ? value : 0;
                       });
  }
};

int main() {
  using namespace tenon;
  constexpr index_t words = 500, m = 333, n = 200, k = 136;
  const auto table = example::random_values<bfloat16>(words * k, 1);
  const auto tokens = example::random_values<std::int32_t>(m, 2, 0, words - 1);
  const auto weights = example::random_values<bfloat16>(k * n, 3);
  const auto bias = example::random_values<float>(n, 4);

  return example::on_every_device([&](const queue& q) {
    const buffer<bfloat16> rows(q, table), w(q, weights);
    const buffer<std::int32_t> chosen(q, tokens);
    const buffer<float> offsets(q, bias), d(q, m * n);
    for_each_tile(q, tile_schedule{m, n, k}, token_rows{rows.data(), chosen.data(), k},
                  matrix_view<const bfloat16>{w.data(), k, n},
                  gemm_body{bias_and_relu{offsets.data(), {d.data(), m, n}}});
    return example::agrees(d.to_host(), 1e-4, [&](index_t i) {
      return std::max(
          0.0, example::product_at(table, weights, n, k, tokens[i / n] * n + i % n) + bias[i % n]);
    });
  });
}
