#include "log_sum_exp.hpp"

#include "common.hpp"

int main() {
  using namespace tenon;
  constexpr int width = 64;
  constexpr index_t m = 333, n = 1000;
  const auto rows = example::random_values<bfloat16>(m * width, 1, -8, 8);
  const auto weights = example::random_values<bfloat16>(width * n, 2, -2, 2);

  return example::on_every_device([&](const queue& q) {
    const buffer<bfloat16> x(q, rows), w(q, weights);
    const buffer<float> result(q, m);
    example::log_sum_exp<width, bfloat16>(q, {x.data(), m, width}, {w.data(), width, n},
                                          result.data());
    return example::agrees(result.to_host(), 1e-3, [&](index_t row) {
      double total = 0;
      for (index_t col = 0; col < n; ++col)
        total += std::exp(example::product_at(rows, weights, n, width, row * n + col));
      return std::log(total);
    });
  });
}
