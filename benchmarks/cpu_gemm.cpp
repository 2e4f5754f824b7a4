// tenon::gemm on the CPU, against the best of its peers for each shape.
#include <fmt/core.h>
#include <unistd.h>

#include <fstream>
#include <set>
#include <thread>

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
    measure::trial product(q, {.shape = shape,
                               .input = type,
                               .output = measure::usual_result(type),
                               .seven_bit_a = type == matrix_type::uint8});
    std::vector<measure::contestant> contestants{product.tenon()};
    for (const auto peer : {openblas, onednn, mkl, libxsmm}) {
      if (const auto entry = peer(product, threads)) contestants.push_back(*entry);
    }
    if (contestants.size() == 1) {
      fmt::print("\n{}: skipped, since no peer has a tuned kernel here\n", suite);
      return;
    }
    const bool has_target =
        shape.m == shape.n && shape.m >= (type == matrix_type::fp32 ? 1024 : 2048);
    table.add({suite, measure::to_string(shape), q, contestants,
               product.run(contestants, cpu_race(threads)),
               has_target ? std::optional(0.9) : std::nullopt});
  }
}

double resident_mebibytes() {
  double size = 0;
  double pages = 0;
  std::ifstream("/proc/self/statm") >> size >> pages;
  return pages * static_cast<double>(sysconf(_SC_PAGESIZE)) / (1 << 20);
}

/// A thread keeps its scratch memory after a call, so a new thread's growth is what the call used.
void measure_memory(const report& table, const problem_shape& shape) {
  if (!table.wants("CPU memory", measure::to_string(shape))) return;
  const measure::trial product(queue("cpu", {.threads = 1}), {shape});
  // Once here first, so that the pages of D are not counted.
  product.tenon().run(0);
  std::thread([&] {
    const double before = resident_mebibytes();
    product.tenon().run(0);
    fmt::print(
        "CPU memory {}: {:.1f} MiB beyond the operands, on one thread  [target: at most 32]\n",
        measure::to_string(shape), resident_mebibytes() - before);
  }).join();
}

void run(report& table) {
  fmt::print("{}", describe_cpu_peers());
  for (const problem_shape& shape : {problem_shape{4096, 4096, 2048}, {600, 600, 65536}})
    measure_memory(table, shape);
  const std::set<int> thread_counts{1, queue("cpu").info().compute_units};
  using enum matrix_type;
  for (const matrix_type type : {fp32, fp64, bf16, fp16, uint8}) {
    for (const int threads : thread_counts) run_suite(table, type, threads);
  }
}

}  // namespace
}  // namespace tenon::bench

int main(int argc, char** argv) {
  return tenon::bench::run_benchmark(argc, argv, tenon::bench::run);
}
