#include "ragged_gemm.hpp"

#include "common.hpp"

int main() {
  using namespace tenon;
  constexpr index_t m = 101, n = 67, k = 75;
  const auto a = example::random_values<bfloat16>(m * k, 1);
  const auto b = example::random_values<bfloat16>(k * n, 2);

  return example::on_every_device([&](const queue& q) {
    const buffer<bfloat16> left(q, a), right(q, b);
    const buffer<float> d(q, m * n);
    const ragged_gemm kernel{left.data(), right.data(), d.data(), m, n, k};
    launch(q, kernel.grid(), kernel);
    return example::agrees(d.to_host(), 1e-4,
                           [&](index_t i) { return example::product_at(a, b, n, k, i); });
  });
}
