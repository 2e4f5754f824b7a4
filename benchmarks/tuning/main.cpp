// tenon_tune: fits a cost model's constants to this machine. See docs/tuning.md.
#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <cstdio>
#include <fstream>
#include <string>

#include "collect.hpp"
#include "io/atomic_file.hpp"

namespace tenon::tuning {
namespace {

template <class Model>
void fit_and_print(const nlohmann::json& record) {
  using table = table_of<Model>;
  const auto samples = record.at("samples").get<std::vector<sample<Model>>>();
  if (samples.size() < 4) {
    detail::reject("there are ", samples.size(),
                   " products, but a fit needs at least 4. Raise --seconds or --products.");
  }
  const std::span held_out = std::span(samples).last(samples.size() / 4);
  const std::span training = std::span(samples).first(samples.size() - held_out.size());
  const typename Model::costs fitted = fit<Model>(training);

  const auto machine = record.at("machine").get<std::string>();
  fmt::print("{}: loss against the fastest plan timed\n\n", machine);
  fmt::print("{:<16}{:<8}{:>8}{:>8}{:>9}\n", "products", "table", "mean", "worst", "untimed");
  for (const auto& [name, part] : {std::pair("training", training), {"held out", held_out}}) {
    for (const auto& [when, costs] : {std::pair("before", table::in_use), {"after", fitted}}) {
      const loss lost = loss_of<Model>(part, costs);
      fmt::print("{:<16}{:<8}{:>7.1f}%{:>7.1f}%{:>9}\n", fmt::format("{} {}", part.size(), name),
                 when, 100 * lost.mean, 100 * lost.worst, lost.untimed);
    }
  }

  fmt::print("\nFor src/tuning/{}_cost.hpp:\n\n", table::name);
  fmt::print("// Fitted to {} products on {}.\n", training.size(), machine);
  fmt::print("inline constexpr {0}_costs {0}_table{{\n", table::name);
  for (const auto& [name, field] : table::constants)
    fmt::print("    .{} = {:.5g},\n", name, fitted.*field);
  fmt::print("}};\n");
}

template <class Model>
nlohmann::json record_of(const queue& q, const collect_options& options) {
  const device_info& device = q.info();
  return {{"model", table_of<Model>::name},
          {"machine",
           fmt::format("{} ({} x {})", device.name, device.compute_units, device.instruction_set)},
          {"samples", collect<Model>(q, options)}};
}

nlohmann::json measure_device(const queue& q, const collect_options& options) {
  if (q.kind() == device_kind::cpu) {
    if (q.info().compute_units == 1)
      detail::reject("one thread has only one plan to choose from. Use at least 2.");
    return record_of<cpu_model>(q, options);
  }
  if (!detail::suits_hopper(q.info(), {1, 1, 1})) {
    detail::reject(q.info().id, " is ", q.info().instruction_set,
                   ", but only CPUs and sm_90 have a cost model.");
  }
  return record_of<hopper_model>(q, options);
}

int run(int argc, char** argv) {
  std::string device = "cpu";
  std::string save, load;
  int threads = 0;
  collect_options options;
  CLI::App app("Fits a cost model's constants to this machine, and prints its table.");
  app.option_defaults()->always_capture_default();
  CLI::Option* const from_file =
      app.add_option("--load", load, "Fit saved samples, and time nothing")
          ->check(CLI::ExistingFile);
  for (CLI::Option* const timing :
       {app.add_option("--device", device, "cpu, cuda or cuda:N"),
        app.add_option("--threads", threads, "CPU threads; 0 takes all"),
        app.add_option("--seconds", options.seconds, "Start no product after this long")
            ->check(CLI::Range(0.0, 1e6)),
        app.add_option("--products", options.products, "Stop after this many products")
            ->check(CLI::Range(4, 1000000)),
        app.add_option("--seed", options.seed, "Of the random products"),
        app.add_option("--save", save, "Write the samples to this JSON file")})
    timing->excludes(from_file);
  CLI11_PARSE(app, argc, argv);

  nlohmann::json record;
  if (load.empty()) {
    if (!save.empty()) detail::check_writable(save);
    record = measure_device(queue(device, {.threads = threads}), options);
    const std::string text = record.dump();
    if (!save.empty()) detail::replace_file(save, {std::as_bytes(std::span(text))});
  } else {
    record = nlohmann::json::parse(std::ifstream(load));
  }

  const auto model = record.at("model").get<std::string>();
  if (model == table_of<cpu_model>::name) {
    fit_and_print<cpu_model>(record);
  } else if (model == table_of<hopper_model>::name) {
    fit_and_print<hopper_model>(record);
  } else {
    detail::reject(load, " is for the model \"", model, "\", but there are only cpu and hopper.");
  }
  return 0;
}

}  // namespace
}  // namespace tenon::tuning

int main(int argc, char** argv) {
  try {
    return tenon::tuning::run(argc, argv);
  } catch (const std::exception& problem) {
    std::fprintf(stderr, "tenon_tune: %s\n", problem.what());
    return 1;
  }
}
