#include "product.hpp"

#include "common.hpp"

int main() {
  using namespace tenon;
  constexpr index_t m = 64, n = 48, k = 80;
  const auto a = example::random_values<bfloat16>(m * k, 1);
  const auto b = example::random_values<bfloat16>(k * n, 2);

  return example::on_every_device([&](const queue& q) {
    const buffer<bfloat16> left(q, a), right(q, b);
    const buffer<float> d(q, m * n);
    launch(q, grid{m / 16, n / 16}, product{left.data(), right.data(), d.data(), n, k});
    return example::agrees(d.to_host(), 1e-4,
                           [&](index_t i) { return example::product_at(a, b, n, k, i); });
  });
}
