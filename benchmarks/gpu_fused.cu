// The fused examples, against what a program would otherwise do.
#include <cmath>
#include <stdexcept>

#include "fused_mlp.hpp"
#include "gpu_peers.hpp"
#include "layer_norm.hpp"
#include "report.hpp"

namespace tenon::bench {
namespace {

using measure::contestant;
using measure::host_matrix;

const bfloat16* values_of(const std::byte* bytes) {
  return reinterpret_cast<const bfloat16*>(bytes);
}

/// Runs a contestant over a cleared `y`, and compares a spread of its elements with
/// on_host.expected.
template <class Kernel>
void verify(const queue& q, const contestant& entry, const buffer<bfloat16>& y,
            const Kernel& on_host, double tolerance) {
  detail::device_of(q).zero(y.data(), y.size() * sizeof(bfloat16));
  entry.run(0);
  const std::vector<bfloat16> found = y.to_host();
  for (auto i = static_cast<index_t>(found.size()) - 1; i >= 0; i -= 20011) {
    const double expected = on_host.expected(i);
    if (!(std::abs(found[i] - expected) <= tolerance + std::abs(expected) / 128)) {
      throw std::runtime_error(entry.name + " is wrong at element " + std::to_string(i));
    }
  }
}

void compare_mlp(report& table, const queue& q) {
  constexpr index_t rows = 1 << 20, width = fused_mlp::width;
  const std::string suite = "fused MLP", work = "2^20 x 64, bf16";
  if (!table.wants(suite, work)) return;
  // x, and then the two weights.
  const host_matrix inputs =
      host_matrix::random(matrix_type::bf16, rows + 2 * width, width, false, 1);
  const buffer<std::byte> resident(q, inputs.bytes);
  const buffer<bfloat16> hidden(q, rows * width), y(q, rows * width);
  const auto kernel_for = [&](const bfloat16* x) {
    return fused_mlp{x, x + rows * width, x + (rows + width) * width, y.data(), rows};
  };
  const fused_mlp kernel = kernel_for(values_of(resident.data()));

  const measure::trial layer(q, {{rows, width, width}, matrix_type::bf16, matrix_type::bf16});
  const product_call first = tuned_cublas_lt(q, layer, fused::relu),
                     second = tuned_cublas_lt(q, layer, fused::nothing);
  const std::vector<contestant> contestants{
      {"Tenon", [&](int) { launch(q, fused_mlp::grid(q), kernel); }},
      {"two cuBLASLt calls", [&](int) {
         first(kernel.x, kernel.w1, hidden.data());
         second(hidden.data(), kernel.w2, y.data());
       }}};
  for (const contestant& entry : contestants)
    verify(q, entry, y, kernel_for(values_of(inputs.bytes.data())), 0.05);
  table.add({suite, work, q, contestants,
             measure::speeds_of(q, contestants, 4.0 * rows * width * width), 1.5});
}

template <bool ReadOnly>
void compare_layer_norm(report& table, const queue& q) {
  constexpr index_t rows = 1 << 16, width = 1024;
  using kernel = layer_norm<width, ReadOnly>;
  const std::string suite = "layer norm against a copy",
                    work = ReadOnly ? "65536 x 1024, ldg" : "65536 x 1024, plain";
  if (!table.wants(suite, work)) return;
  // x and the residual, then a row each of bias, scale and shift.
  const host_matrix inputs = host_matrix::random(matrix_type::bf16, 2 * rows + 3, width, false, 1);
  const buffer<std::byte> resident(q, inputs.bytes);
  const buffer<bfloat16> y(q, rows * width);
  const auto kernel_for = [&](const std::byte* in) {
    const auto row = [&](index_t i) {
      return reinterpret_cast<const typename kernel::eight*>(values_of(in) + i * width);
    };
    return kernel{row(0),
                  row(rows),
                  row(2 * rows),
                  row(2 * rows + 1),
                  row(2 * rows + 2),
                  reinterpret_cast<typename kernel::eight*>(y.data()),
                  rows};
  };
  // The copy moves as many bytes: half of them read, and half written.
  constexpr std::size_t moved = 3 * rows * width * sizeof(bfloat16);
  const buffer<std::byte> spare(q, moved / 2);
  const std::vector<contestant> contestants{
      {"Tenon", [&](int) { launch(q, grid{rows / 4}, kernel_for(resident.data()), {4}); }},
      {"copy", [&](int) { q.copy(spare.data(), resident.data(), moved / 2); }}};
  verify(q, contestants.front(), y, kernel_for(inputs.bytes.data()), 0.002);
  table.add({suite, work, q, contestants, measure::speeds_of(q, contestants, moved), 0.8, "B"});
}

void run(report& table) {
  const auto gpu = open_gpu();
  if (!gpu) return;
  compare_mlp(table, *gpu);
  compare_layer_norm<true>(table, *gpu);
  compare_layer_norm<false>(table, *gpu);
}

}  // namespace
}  // namespace tenon::bench

int main(int argc, char** argv) {
  return tenon::bench::run_benchmark(argc, argv, tenon::bench::run);
}
