#include "attention.hpp"

#include "common.hpp"

int main() {
  using namespace tenon;
  constexpr int width = 128;
  constexpr index_t heads = 2, tokens = 300, size = tokens * width;
  const auto queries = example::random_values<bfloat16>(heads * size, 1, -3, 3);
  const auto keys = example::random_values<bfloat16>(heads * size, 2);
  const auto values = example::random_values<bfloat16>(heads * size, 3);

  std::vector<double> expected(heads * size);
  for (index_t row = 0; row < heads * tokens; ++row) {
    double total = 0;
    for (index_t key = row / tokens * tokens; key <= row; ++key) {
      double score = 0;
      for (int i = 0; i < width; ++i)
        score += static_cast<double>(queries[row * width + i]) *
                 static_cast<double>(keys[key * width + i]);
      const double weight = std::exp(score / std::sqrt(width));
      total += weight;
      for (int i = 0; i < width; ++i)
        expected[row * width + i] += weight * static_cast<double>(values[key * width + i]);
    }
    for (int i = 0; i < width; ++i) expected[row * width + i] /= total;
  }

  return example::on_every_device([&](const queue& on) {
    const buffer<bfloat16> q(on, queries), k(on, keys), v(on, values), out(on, heads * size);
    example::attention<width, bfloat16>(
        on, heads, {{q.data(), tokens, width}, size}, {{k.data(), tokens, width}, size},
        {{v.data(), tokens, width}, size}, {{out.data(), tokens, width}, size}, /*causal=*/true);
    return example::agrees(out.to_host(), 6e-3, [&](index_t i) { return expected[i]; });
  });
}
