#include "fused_mlp.hpp"

#include "common.hpp"

int main() {
  using namespace tenon;
  constexpr index_t rows = 1003, width = fused_mlp::width;
  const auto x = example::random_values<bfloat16>(rows * width, 1);
  const auto w1 = example::random_values<bfloat16>(width * width, 2, -0.25F, 0.25F);
  const auto w2 = example::random_values<bfloat16>(width * width, 3, -0.25F, 0.25F);
  const fused_mlp on_host{x.data(), w1.data(), w2.data(), nullptr, rows};

  return example::on_every_device([&](const queue& q) {
    const buffer<bfloat16> input(q, x), first(q, w1), second(q, w2), y(q, rows * width);
    launch(q, fused_mlp::grid(q),
           fused_mlp{input.data(), first.data(), second.data(), y.data(), rows});
    return example::agrees(y.to_host(), 0.02, [&](index_t i) { return on_host.expected(i); });
  });
}
