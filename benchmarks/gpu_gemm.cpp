// tenon::gemm on CUDA, against the better of cuBLAS and cuBLASLt for each shape.
#include <fmt/core.h>

#include "gpu_peers.hpp"
#include "report.hpp"

namespace tenon::bench {
namespace {

using enum matrix_type;

/// cuBLAS has no u8, and no e5m2 by e5m2, so it gets the other type of that width.
matrix_type nearest_for_cublas(matrix_type type) {
  return type == uint8 ? sint8 : type == fp8_e5m2 ? fp8_e4m3 : type;
}

void compare(report& table, const queue& q, const std::string& suite,
             const measure::trial_spec& spec, pipeline_choice pipeline,
             std::optional<double> target) {
  const std::string work = fmt::format("{} {}{}", measure::to_string(spec.shape),
                                       spec.a_col_major ? 'T' : 'N', spec.b_col_major ? 'T' : 'N');
  if (!table.wants(suite, work)) return;
  measure::trial product(q, spec);
  measure::trial_spec nearest = spec;
  nearest.input = nearest_for_cublas(spec.input);
  std::optional<measure::trial> substitute;
  measure::trial& theirs = nearest.input == spec.input ? product : substitute.emplace(q, nearest);

  std::vector<measure::contestant> contestants = gpu_peers(q, theirs);
  if (contestants.empty()) return fmt::print("  {:<24}skipped, since cuBLAS refuses it\n", work);
  for (const measure::contestant& peer : contestants) theirs.verify(peer);
  contestants.insert(contestants.begin(), product.tenon({.pipeline = pipeline}));
  product.verify(contestants.front());
  table.add({suite, work, q, contestants,
             measure::speeds_of(q, contestants, spec.operations(), {.rounds = 9, .seconds = 0.01}),
             target});
}

void compare_layouts(report& table, const queue& q, matrix_type type, pipeline_choice pipeline,
                     double target) {
  const std::string suite =
      fmt::format("GPU {} layouts{}", name_of(type),
                  pipeline == pipeline_choice::generic ? ", generic pipeline" : "");
  for (int layouts = 0; layouts < 4; ++layouts) {
    compare(
        table, q, suite,
        {{4096, 4096, 4096}, type, measure::usual_result(type), layouts / 2 == 1, layouts % 2 == 1},
        pipeline, target);
  }
}

void run(report& table) {
  const auto gpu = open_gpu();
  if (!gpu) return;
  fmt::print("{}\n", cublas_version());
  for (const matrix_type type : {bf16, fp16, tf32, fp32, fp64, sint8, fp8_e4m3}) {
    for (const problem_shape& shape : measure::suite_for(device_kind::cuda)) {
      const bool has_target = size_of(type) == 2 && shape.m >= 4096 && shape.m == shape.n;
      compare(table, *gpu, fmt::format("GPU {} suite", name_of(type)),
              {shape, type, measure::usual_result(type), false, true}, pipeline_choice::automatic,
              has_target ? std::optional(0.85) : std::nullopt);
    }
  }
  for (const matrix_type type : {bf16, fp16, tf32, fp32, fp64, sint8, uint8, fp8_e4m3, fp8_e5m2})
    compare_layouts(table, *gpu, type, pipeline_choice::automatic, 0.85);
  compare_layouts(table, *gpu, bf16, pipeline_choice::generic, 0.45);
  compare(table, *gpu, "GPU bf16 to f32", {{4096, 4096, 4096}, bf16, fp32},
          pipeline_choice::automatic, 0.85);
}

}  // namespace
}  // namespace tenon::bench

int main(int argc, char** argv) {
  return tenon::bench::run_benchmark(argc, argv, tenon::bench::run);
}
