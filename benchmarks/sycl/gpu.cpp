// One SYCL source on Tenon's headers against the same on DPC++'s, on an NVIDIA GPU.
#include "measure/trial.hpp"
#include "report.hpp"
#include "sycl/cuda_module.hpp"

namespace tenon::bench {
namespace {

void measure_source(report& table, const queue& q, const std::string& form,
                    const std::string& work) {
  const std::string suite = "SYCL joint_matrix bf16, 4x4 tiles, 4096^3";
  if (!table.wants(suite, work)) return;
  static constexpr int size = 4096;
  measure::trial product(q, {{size, size, size}, matrix_type::bf16});
  const auto built_on = [&](const std::string& headers, const char* name) {
    return measure::contestant{
        name, [&, module = test::cuda_module(headers + "_" + form)](int call) {
          const void* const pointers[] = {product.a(call).data, product.b(call).data,
                                          product.d(call).data};
          module.launch(q, "N11tenon_bench13tiled_productILi4EEE", {size / 64, size / 64, 32, 0},
                        {&pointers[0], &pointers[1], &pointers[2], &size, &size});
        }};
  };
  const std::vector contestants{built_on("tenon", "Tenon"), built_on("dpcpp", "DPC++'s headers")};
  table.add({suite, work, q, contestants, product.run(contestants), 1.8});
}

void run(report& table) {
  const auto gpu = open_gpu();
  if (!gpu) return;
  measure_source(table, *gpu, "pragmas", "loops with unroll pragmas");
  measure_source(table, *gpu, "plain", "plain loops");
}

}  // namespace
}  // namespace tenon::bench

int main(int argc, char** argv) {
  return tenon::bench::run_benchmark(argc, argv, tenon::bench::run);
}
