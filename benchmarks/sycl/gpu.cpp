// One SYCL source on Tenon's headers against the same on DPC++'s, on an NVIDIA GPU.
#include "measure/trial.hpp"
#include "report.hpp"
#include "sycl/cuda_module.hpp"

namespace tenon::bench {
namespace {

void measure_source(report& table, const queue& q, bool staged, const std::string& form) {
  const std::string suite = "SYCL joint_matrix bf16, 4x4 tiles, 4096^3";
  const std::string work = (staged ? "through local memory, " : "from global memory, ") + form;
  if (!table.wants(suite, work)) return;
  static constexpr int size = 4096;
  measure::trial product(q, {{size, size, size}, matrix_type::bf16});
  const auto built_on = [&](const std::string& headers, const char* name) {
    return measure::contestant{
        name, [&, module = test::cuda_module(headers + "_" + form)](int call) {
          const auto address = [](const void* data) {
            return reinterpret_cast<std::uintptr_t>(data);
          };
          const std::uintptr_t pointers[] = {address(product.a(call).data),
                                             address(product.b(call).data),
                                             address(product.d(call).data)};
          const test::cuda_module::shape in_local{size / 128, size / 128, 128, 20 << 10};
          const test::cuda_module::shape direct{size / 64, size / 64, 32, 0};
          module.launch(
              q,
              staged ? "N11tenon_bench14staged_productE" : "N11tenon_bench13tiled_productILi4EEE",
              staged ? in_local : direct, {&pointers[0], &pointers[1], &pointers[2], &size, &size});
        }};
  };
  const std::vector contestants{built_on("tenon", "Tenon"), built_on("dpcpp", "DPC++'s headers")};
  table.add({suite, work, q, contestants, product.run(contestants), 1.8});
}

void run(report& table) {
  const auto gpu = open_gpu();
  if (!gpu) return;
  for (const bool staged : {true, false}) {
    for (const char* form : {"pragmas", "plain"}) measure_source(table, *gpu, staged, form);
  }
}

}  // namespace
}  // namespace tenon::bench

int main(int argc, char** argv) {
  return tenon::bench::run_benchmark(argc, argv, tenon::bench::run);
}
