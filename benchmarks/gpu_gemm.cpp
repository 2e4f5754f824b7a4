// tenon::gemm on CUDA, against the better of cuBLAS and cuBLASLt for each shape.
#include <fmt/core.h>

#include "gpu_peers.hpp"
#include "report.hpp"

namespace tenon::bench {
namespace {

void compare(report& table, const queue& q, const std::string& suite,
             const measure::trial_spec& spec, pipeline_choice pipeline,
             std::optional<double> target) {
  const std::string work = fmt::format("{} {}{}", measure::to_string(spec.shape),
                                       spec.a_col_major ? 'T' : 'N', spec.b_col_major ? 'T' : 'N');
  if (!table.wants(suite, work)) return;
  measure::trial product(q, spec);
  const std::vector contestants{product.tenon({.pipeline = pipeline}), cublas(q, product),
                                cublas_lt(q, product)};
  table.add({suite, work, q, contestants, product.run(contestants, {.rounds = 9, .seconds = 0.01}),
             target});
}

void run(report& table) {
  using enum matrix_type;
  const auto gpu = open_gpu();
  if (!gpu) return;
  fmt::print("{}\n", cublas_version());
  for (const matrix_type type : {bf16, fp16, fp32, fp64}) {
    for (const problem_shape& shape : measure::suite_for(device_kind::cuda)) {
      const bool has_target = size_of(type) == 2 && shape.m >= 4096 && shape.m == shape.n;
      compare(table, *gpu, fmt::format("GPU {} suite", name_of(type)),
              {shape, type, type, false, true}, pipeline_choice::automatic,
              has_target ? std::optional(0.85) : std::nullopt);
    }
  }
  for (const pipeline_choice pipeline : {pipeline_choice::automatic, pipeline_choice::generic}) {
    const bool generic = pipeline == pipeline_choice::generic;
    for (int layouts = 0; layouts < 4; ++layouts) {
      compare(table, *gpu, generic ? "GPU bf16 layouts, generic pipeline" : "GPU bf16 layouts",
              {{4096, 4096, 4096}, bf16, bf16, layouts / 2 == 1, layouts % 2 == 1}, pipeline,
              generic ? 0.45 : 0.85);
    }
  }
  compare(table, *gpu, "GPU bf16 to f32", {{4096, 4096, 4096}, bf16, fp32},
          pipeline_choice::automatic, 0.85);
}

}  // namespace
}  // namespace tenon::bench

int main(int argc, char** argv) {
  return tenon::bench::run_benchmark(argc, argv, tenon::bench::run);
}
