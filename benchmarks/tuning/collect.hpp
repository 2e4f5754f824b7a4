// Timing the candidate plans of random products, through tenon::gemm.
#pragma once

#include <fmt/core.h>

#include <chrono>
#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <random>
#include <utility>
#include <vector>

#include "fit.hpp"
#include "measure/trial.hpp"
#include "sample_file.hpp"
#include "tuning/cost_model.hpp"

namespace tenon::tuning {

/// Sizes are log-uniform. The operands have no padding, so the sizes also decide their alignment.
inline measure::trial_spec random_product(const device_info& device, std::mt19937_64& random) {
  const auto pick = [&]<class T>(std::initializer_list<T> choices) {
    return choices.begin()[random() % choices.size()];
  };
  const bool on_cpu = device.kind == device_kind::cpu;
  // Larger products have many waves, where the choice matters little, and take long to check.
  const double most_bytes = 64 << 20;
  const double most_results = 6 << 20;
  const double most_operations = on_cpu ? 2e8 * device.compute_units : 1e11;
  using enum matrix_type;
  measure::trial_spec spec{};
  spec.input = on_cpu ? pick({fp32, fp32, fp64, bf16, sint8})
                      : pick({bf16, bf16, fp16, tf32, sint8, fp8_e4m3, fp32, fp64});
  spec.output = measure::usual_result(spec.input);
  spec.batch = random() % 8 == 0 ? pick({2, 5, 16, 48}) : 1;
  spec.a_col_major = spec.batch == 1 && random() % 4 == 0;
  spec.b_col_major = spec.batch == 1 && random() % 2 == 0;
  const int multiple = pick({1, 8, 16, 64, 64});
  const auto size = [&](double least, double most) {
    const double fraction = static_cast<double>(random()) * 0x1p-64;
    return detail::round_up(static_cast<index_t>(least * std::pow(most / least, fraction)),
                            multiple);
  };
  do {
    spec.shape = {size(8, 16384), size(32, 16384), size(32, 16384)};
  } while (spec.bytes() > most_bytes || spec.operations() > most_operations ||
           detail::real(spec.batch * spec.shape.m * spec.shape.n) > most_results);
  return spec;
}

/// Holds a probe on this thread's planning while it lives.
template <class Model>
class scoped_probe : public detail::plan_probe<Model> {
 public:
  scoped_probe() { Model::attach(this); }
  scoped_probe(const scoped_probe&) = delete;
  scoped_probe& operator=(const scoped_probe&) = delete;
  ~scoped_probe() { Model::attach(nullptr); }

  /// Repeating a plan keeps it in the cache, so timed calls take the ordinary path.
  void force(const typename Model::plan& plan) {
    if (this->forced == plan) return;
    this->forced = plan;
    Model::attach(this);
  }
};

/// Returns nothing if the product needs no plan, or has only one. Throws if a result is wrong.
template <class Model>
std::optional<sample<Model>> time_plans(const queue& q, const measure::trial_spec& spec,
                                        std::mt19937_64& random) {
  measure::trial trial(q, spec);
  const measure::contestant gemm = trial.tenon();
  scoped_probe<Model> probe;
  gemm.run(0);
  q.wait();
  if (!probe.seen) return std::nullopt;
  sample<Model> found{*probe.seen, shortlist<Model>(*probe.seen, random), {}};
  if (found.plans.size() < 2) return std::nullopt;

  std::vector<measure::contestant> contestants;
  for (const auto& plan : found.plans) {
    contestants.push_back(
        {fmt::format("{} with {}", measure::to_string(spec), nlohmann::json(plan).dump()),
         [&, plan](int call) {
           probe.force(plan);
           gemm.run(call);
         }});
    trial.verify(contestants.back(), {.budget = 5e4});
  }
  found.seconds = measure::race(q, contestants, {.rounds = 3, .seconds = 4e-4});
  return found;
}

struct collect_options {
  double seconds = 60;
  std::size_t products = 2000;
  std::uint64_t seed = 1;
};

template <class Model>
std::vector<sample<Model>> collect(const queue& q, const collect_options& options) {
  using clock = std::chrono::steady_clock;
  const auto deadline = clock::now() + std::chrono::duration<double>(options.seconds);
  // Two generators, so that a seed gives the same products whatever the table in use.
  std::mt19937_64 for_products(options.seed);
  std::mt19937_64 for_plans(options.seed + 1);
  std::vector<sample<Model>> samples;
  while (samples.size() < options.products && clock::now() < deadline) {
    if (auto found = time_plans<Model>(q, random_product(q.info(), for_products), for_plans))
      samples.push_back(std::move(*found));
  }
  return samples;
}

}  // namespace tenon::tuning
