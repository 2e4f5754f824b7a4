// Unchanged SYCL programs on the OpenCL CPU device, against a plain SYCL loop.
#include "cpu_kernels.hpp"
#include "cpu_peers.hpp"
#include "report.hpp"

namespace tenon::bench {
namespace {

constexpr int size = 1024;

template <class Run>
measure::contestant entry(const char* name, const queue& q, const measure::trial& product,
                          Run run) {
  return {name, [&q, &product, run](int call) {
            run(q, {product.a(call).data, product.b(call).data, product.d(call).as<float>().data,
                    size});
          }};
}

void measure_tiles(report& table, const queue& q, int lanes) {
  const std::string suite = "SYCL joint_matrix bf16, 1024^3";
  const std::string work =
      lanes == 0 ? "the usual sub-groups" : "sub-groups of " + std::to_string(lanes);
  if (!table.wants(suite, work)) return;
  measure::trial product(q, {{size, size, size}, matrix_type::bf16}, /*rotates=*/false);
  const std::vector contestants{
      entry("Tenon", q, product,
            [lanes](const queue& on, const square_product& p) { one_tile_bf16(on, p, lanes); }),
      entry("plain loop", q, product, plain_loop_bf16)};
  table.add({suite, work, q, contestants, product.run(contestants), 3});
}

void measure_cutlass(report& table, const queue& q) {
  const std::string suite = "sycl-tla's f32 GEMM, 1024^3";
  if (!table.wants(suite, "")) return;
  measure::trial product(q, {{size, size, size}}, /*rotates=*/false);
  const measure::contestant own = entry("Tenon", q, product, cutlass_f32);
  const std::vector in_sycl{own, entry("plain loop", q, product, plain_loop_f32)};
  table.add({suite, "against a plain loop", q, in_sycl, product.run(in_sycl), 5});
  const int threads = q.info().compute_units;
  if (const auto peer = openblas(product, threads)) {
    const std::vector contestants{own, *peer};
    table.add(
        {suite, "against OpenBLAS", q, contestants, product.run(contestants, cpu_race(threads))});
  }
}

void run(report& table) {
  const queue q = open_sycl_cpu();
  for (const int lanes : {0, 16, 32}) measure_tiles(table, q, lanes);
  measure_cutlass(table, q);
}

}  // namespace
}  // namespace tenon::bench

int main(int argc, char** argv) {
  return tenon::bench::run_benchmark(argc, argv, tenon::bench::run);
}
