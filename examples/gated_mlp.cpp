#include "gated_mlp.hpp"

#include "common.hpp"

int main() {
  using namespace tenon;
  constexpr index_t m = 333, n = 264, k = 200;
  const auto tokens = example::random_values<bfloat16>(m * k, 1);
  const auto gates = example::random_values<bfloat16>(k * n, 2, -0.1F, 0.1F);
  const auto ups = example::random_values<bfloat16>(k * n, 3, -0.1F, 0.1F);

  return example::on_every_device([&](const queue& q) {
    const buffer<bfloat16> x(q, tokens), gate(q, gates), up(q, ups), out(q, m * n);
    example::gated_mlp<bfloat16>(q, {x.data(), m, k}, {gate.data(), k, n}, {up.data(), k, n},
                                 {out.data(), m, n});
    return example::agrees(out.to_host(), 1e-2, [&](index_t i) {
      const double g = example::product_at(tokens, gates, n, k, i);
      return g / (1 + std::exp(-g)) * example::product_at(tokens, ups, n, k, i);
    });
  });
}
