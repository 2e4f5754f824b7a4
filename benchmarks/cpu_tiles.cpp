// Users' f32 kernels on joint_matrix alone, against OpenBLAS on one thread.
#include <fmt/core.h>

#include "cpu_peers.hpp"
#include "report.hpp"
#include "tile_kernels.hpp"

namespace tenon::bench {
namespace {

template <class Kernel>
void measure_kernel(report& table, const std::string& work) {
  const std::string suite = "CPU joint_matrix f32, 256x256x256";
  if (!table.wants(suite, work)) return;
  const queue q("cpu", {.threads = 1});
  measure::trial product(q, {{256, 256, 256}});
  const auto peer = openblas(product, 1);
  if (!peer) return fmt::print("{}: skipped, since OpenBLAS is missing\n", suite);
  const std::vector contestants{launched<Kernel>("Tenon", q, product), *peer};
  table.add({suite, work, q, contestants, product.run(contestants, {.rounds = 21}), 0.7});
}

void run(report& table) {
  measure_kernel<tiled_product<float, 16, 16, 16>>(table, "one 16x16x16 tile");
  measure_kernel<tiled_product<float, 16, 16, 16, 2>>(table, "2x2 of 16x16x16");
  measure_kernel<tiled_product<float, 32, 64, 32>>(table, "one 32x64x32 tile");
}

}  // namespace
}  // namespace tenon::bench

int main(int argc, char** argv) {
  return tenon::bench::run_benchmark(argc, argv, tenon::bench::run);
}
