// A function of ours at the end of the tuned main loop: d = silu(x·w) * up, the gate of a SwiGLU
// layer.
#include <tenon/tenon.hpp>

#include "common.hpp"

struct gate {
  tenon::matrix_view<const float> up;

  TENON_DEVICE float operator()(float sum, tenon::index_t row, tenon::index_t col) const {
    return tenon::silu(sum) * up(row, col);
  }
};

int main() {
  using namespace tenon;
  constexpr index_t m = 300, n = 264, k = 136;
  const auto inputs = example::random_values<half>(m * k, 1);
  const auto weights = example::random_values<half>(k * n, 2);
  const auto ups = example::random_values<float>(m * n, 3);

  return example::on_every_device([&](const queue& q) {
    const buffer<half> x(q, inputs), w(q, weights);
    const buffer<float> up(q, ups), d(q, m * n);
    fused_gemm(q, matrix_view<half>{x.data(), m, k}, matrix_view<half>{w.data(), k, n},
               matrix_view<float>{d.data(), m, n}, gate{{up.data(), m, n}});
    return example::agrees(d.to_host(), 1e-4, [&](index_t i) {
      const double sum = example::product_at(inputs, weights, n, k, i);
      return sum / (1 + std::exp(-sum)) * ups[i];
    });
  });
}
