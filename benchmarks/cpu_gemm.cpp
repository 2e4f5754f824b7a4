// tenon::gemm on the CPU, against the best of its peers for each shape.
#include <fmt/core.h>

#include <set>

#include "cpu_peers.hpp"
#include "report.hpp"

namespace tenon::bench {
namespace {

void run_suite(report& table, matrix_type type, int threads) {
  const queue q("cpu", {.threads = threads});
  const std::string suite =
      fmt::format("CPU {}, {} thread{}", name_of(type), threads, threads == 1 ? "" : "s");
  for (const problem_shape& shape : measure::suite_for(device_kind::cpu)) {
    if (!table.wants(suite, measure::to_string(shape))) continue;
    measure::trial product(q, {shape, type, type});
    std::vector<measure::contestant> contestants{product.tenon()};
    for (const auto peer : {openblas, onednn, mkl, libxsmm}) {
      if (const auto entry = peer(product, threads)) contestants.push_back(*entry);
    }
    if (contestants.size() == 1) {
      fmt::print("\n{}: skipped, since no peer has a tuned kernel here\n", suite);
      return;
    }
    const bool has_target = type == matrix_type::fp32 && shape.m >= 1024 && shape.m == shape.n;
    table.add({suite, measure::to_string(shape), q, contestants,
               product.run(contestants, cpu_race(threads)),
               has_target ? std::optional(0.9) : std::nullopt});
  }
}

void run(report& table) {
  fmt::print("{}", describe_cpu_peers());
  const std::set<int> thread_counts{1, queue("cpu").info().compute_units};
  for (const matrix_type type : {matrix_type::fp32, matrix_type::fp64, matrix_type::bf16}) {
    for (const int threads : thread_counts) run_suite(table, type, threads);
  }
}

}  // namespace
}  // namespace tenon::bench

int main(int argc, char** argv) {
  return tenon::bench::run_benchmark(argc, argv, tenon::bench::run);
}
