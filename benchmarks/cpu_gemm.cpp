// tenon::gemm on the CPU, against the best of its peers for each shape.
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <memory>
#include <set>
#include <stdexcept>
#include <thread>

#include "cpu_peers.hpp"
#include "report.hpp"
#include "sweep.hpp"
#include "tenon/gemm_plan.hpp"

namespace tenon::bench {
namespace {

measure::contestant planned(const measure::trial& product, const queue& q) {
  const auto plan = std::make_shared<gemm_plan>(q, product.a(0), product.b(0), product.d(0));
  plan->initialize();
  return {"Tenon", [plan](int /*call*/) { plan->run(); }};
}

/// Returns false if no peer has a tuned kernel for the product.
bool compare(report& table, const queue& q, const std::string& suite, measure::trial_spec spec,
             const measure::race_options& timing, const ceilings& most,
             std::optional<double> target, bool by_plan = false) {
  spec.seven_bit_a = spec.input == matrix_type::uint8;
  measure::trial product(q, spec);
  std::vector<measure::contestant> contestants{by_plan ? planned(product, q) : product.tenon()};
  for (const auto peer : {openblas, onednn, mkl, libxsmm}) {
    if (const auto entry = peer(product, q.info().compute_units)) contestants.push_back(*entry);
  }
  if (contestants.size() == 1) return false;
  const std::vector<double> speeds = product.run(contestants, timing);
  table.add({suite, to_string(spec), q, contestants, speeds, target, "FLOP",
             share_of(most, spec, speeds.front())});
  return true;
}

std::string name_for(matrix_type type, int threads) {
  return fmt::format("CPU {}, {} thread{}", name_of(type), threads, threads == 1 ? "" : "s");
}

void run_suite(report& table, matrix_type type, int threads) {
  const queue q("cpu", {.threads = threads});
  const std::string suite = name_for(type, threads);
  std::vector<measure::trial_spec> products;
  for (const problem_shape& shape : measure::suite_for(device_kind::cpu))
    products.push_back({shape, type, measure::usual_result(type)});
  products.push_back({{32, 32, 32}, type, measure::usual_result(type)});
  products.back().batch = 1000;
  std::erase_if(products, [&](const auto& spec) { return !table.wants(suite, to_string(spec)); });
  if (products.empty()) return;

  const ceilings most = measure_cpu(q, type);
  fmt::print("\n{} ceilings: {:.4g} GFLOP/s and {:.4g} GB/s\n", suite,
             most.operations_per_second / 1e9, most.bytes_per_second / 1e9);
  const double worst_allowed = size_of(type) >= 4 ? 0.9 : 0.85;
  for (const measure::trial_spec& spec : products) {
    if (!compare(table, q, suite, spec, cpu_race(threads), most, worst_allowed))
      return fmt::print("\n{}: skipped, since no peer has a tuned kernel here\n", suite);
  }
}

/// With B transposed, as a linear layer has its weights.
void run_layers(report& table, int threads) {
  const queue q("cpu", {.threads = threads});
  const std::string suite = name_for(matrix_type::fp32, threads) + ", layers";
  for (const problem_shape& shape : {problem_shape{1, 4096, 4096},
                                     {1, 768, 768},
                                     {16, 4096, 4096},
                                     {32, 3072, 768},
                                     {128, 3072, 768},
                                     {128, 768, 3072}}) {
    const measure::trial_spec spec{.shape = shape, .b_col_major = true};
    if (table.wants(suite, to_string(spec)))
      compare(table, q, suite, spec, cpu_race(threads), {}, 1.0);
  }
}

void run_plans(report& table) {
  const queue q("cpu", {.threads = 1});
  const std::string suite = "CPU f32, a plan";
  for (const index_t side : {8, 16, 32, 64}) {
    const measure::trial_spec spec{{side, side, side}};
    if (table.wants(suite, to_string(spec)))
      compare(table, q, suite, spec, cpu_race(1), {}, 0.9, /*by_plan=*/true);
  }
}

void run_sweep(report& table, int threads) {
  const queue q("cpu", {.threads = threads});
  const std::string suite = name_for(matrix_type::fp32, threads) + ", sweep";
  measure::race_options timing = cpu_race(threads);
  timing.rounds = 3;
  timing.seconds = 0.01;
  for (const measure::trial_spec& spec : random_products(matrix_type::fp32, table.seed())) {
    if (table.wants(suite, to_string(spec)))
      compare(table, q, suite, spec, timing, {}, std::nullopt);
  }
}

/// The process's first product, with its queue, its threads and its scratch memory.
void time_first_call(const report& table) {
  if (!table.wants("CPU first call", "")) return;
  constexpr index_t size = 256;
  const std::vector<float> ones(size * size, 1);
  std::vector<float> result(ones.size());
  const auto start = std::chrono::steady_clock::now();
  gemm(queue("cpu"), matrix_view(ones.data(), size, size), matrix_view(ones.data(), size, size),
       matrix_view(result.data(), size, size));
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
  if (std::ranges::count(result, size) != size * size)
    throw std::runtime_error("the first call is wrong.");
  fmt::print("CPU first call, 256x256x256: {:.1f} ms  [target: at most 50]\n", time.count());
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
  time_first_call(table);
  fmt::print("{}", describe_cpu_peers());
  for (const problem_shape& shape : {problem_shape{4096, 4096, 2048}, {600, 600, 65536}})
    measure_memory(table, shape);
  const std::set<int> thread_counts{1, queue("cpu").info().compute_units};
  using enum matrix_type;
  for (const matrix_type type : {fp32, fp64, bf16, fp16, uint8}) {
    for (const int threads : thread_counts) run_suite(table, type, threads);
  }
  for (const int threads : thread_counts) run_layers(table, threads);
  run_plans(table);
  for (const int threads : thread_counts) run_sweep(table, threads);
}

}  // namespace
}  // namespace tenon::bench

int main(int argc, char** argv) {
  return tenon::bench::run_benchmark(argc, argv, tenon::bench::run);
}
