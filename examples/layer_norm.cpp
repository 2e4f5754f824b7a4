#include "layer_norm.hpp"

#include "common.hpp"

int main() {
  using namespace tenon;
  constexpr index_t rows = 37, width = 1024;
  using kernel = layer_norm<width>;
  // x and the residual, then a row each of bias, scale and shift.
  const auto inputs = example::random_values<bfloat16>((2 * rows + 3) * width, 1);
  const auto kernel_for = [](const bfloat16* in, bfloat16* out) {
    const auto row = [&](index_t i) {
      return reinterpret_cast<const kernel::eight*>(in + i * width);
    };
    return kernel{row(0),
                  row(rows),
                  row(2 * rows),
                  row(2 * rows + 1),
                  row(2 * rows + 2),
                  reinterpret_cast<kernel::eight*>(out),
                  rows};
  };
  const kernel on_host = kernel_for(inputs.data(), nullptr);

  return example::on_every_device([&](const queue& q) {
    const buffer<bfloat16> in(q, inputs), y(q, rows * width);
    launch_options options;
    options.sub_groups = 4;
    launch(q, grid{(rows + 3) / 4}, kernel_for(in.data(), y.data()), options);
    return example::agrees(y.to_host(), 0.02, [&](index_t i) { return on_host.expected(i); });
  });
}
