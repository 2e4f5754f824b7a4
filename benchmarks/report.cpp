#include "report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdio>
#include <nlohmann/json.hpp>
#include <random>
#include <span>
#include <stdexcept>

#include "io/atomic_file.hpp"

namespace tenon::bench {

report::report(int argc, char** argv) : seed_(std::random_device()()) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  for (std::size_t i = 0; i < words.size(); i += 2) {
    if (i + 1 == words.size() ||
        (words[i] != "--json" && words[i] != "--only" && words[i] != "--seed")) {
      throw std::runtime_error("the arguments are [--json FILE] [--seed NUMBER] [--only TEXT]...");
    }
    if (words[i] == "--json") {
      detail::check_writable(json_path_.emplace(words[i + 1]));
    } else if (words[i] == "--seed") {
      const std::string& text = words[i + 1];
      const auto [end, fault] = std::from_chars(text.data(), text.data() + text.size(), seed_);
      if (fault != std::errc{} || end != text.data() + text.size())
        throw std::runtime_error("--seed is \"" + text + "\", but must be a whole number.");
    } else {
      filters_.push_back(words[i + 1]);
    }
  }
}

bool report::wants(const std::string& suite, const std::string& work) const {
  const std::string name = suite + " " + work;
  return filters_.empty() || std::ranges::any_of(filters_, [&](const std::string& text) {
           return name.find(text) != std::string::npos;
         });
}

void report::add(const row& result) {
  const device_info& device = result.device.info();
  if (records_.empty() || records_.back().suite != result.suite) {
    fmt::print("\n{} ({}, {})\n", result.suite, device.name, device.instruction_set);
  }
  const double ratio =
      result.speeds.front() / *std::max_element(result.speeds.begin() + 1, result.speeds.end());
  const bool tera = device.kind != device_kind::cpu && device.kind != device_kind::sycl;
  nlohmann::ordered_json json{{"suite", result.suite},
                              {"work", result.work},
                              {"device", device.name},
                              {"unit", result.unit},
                              {"ratio", ratio}};
  std::string speeds;
  for (std::size_t i = 0; i < result.speeds.size(); ++i) {
    json["per_second"][result.contestants[i].name] = result.speeds[i];
    speeds += fmt::format("{} {:.4g}, ", result.contestants[i].name,
                          result.speeds[i] / (tera ? 1e12 : 1e9));
  }
  std::string verdict;
  if (const auto& part = result.of_ceiling) {
    json["share"][part->of] = part->reached;
    verdict = fmt::format("  {:.0f}% of the {}", 100 * part->reached, part->of);
  }
  if (result.suite.ends_with("sweep")) json["seed"] = seed_;
  if (result.target) {
    json["target"] = *result.target;
    verdict += fmt::format("  [target {}: {}]", *result.target,
                           ratio >= *result.target ? "met" : "MISSED");
  }
  fmt::print("  {:<24}{:6.2f}x  {}{}{}/s{}\n", result.work, ratio, speeds, tera ? 'T' : 'G',
             result.unit, verdict);
  std::fflush(stdout);
  records_.push_back({result.suite, result.work, json.dump(), ratio});
}

void report::finish() const {
  std::string list;
  for (const record& entry : records_) list += (list.empty() ? "\n" : ",\n") + entry.json;
  if (json_path_)
    detail::replace_file(*json_path_, {std::as_bytes(std::span<const char>("[" + list + "\n]\n"))});

  fmt::print("\n");
  for (auto first = records_.begin(); first != records_.end();) {
    const auto end = std::find_if(first, records_.end(),
                                  [&](const record& other) { return other.suite != first->suite; });
    double logarithms = 0;
    for (auto entry = first; entry != end; ++entry) logarithms += std::log(entry->ratio);
    const auto worst = std::ranges::min_element(first, end, {}, &record::ratio);
    fmt::print("{}: geometric mean {:.2f}x, worst {:.2f}x ({})\n", first->suite,
               std::exp(logarithms / static_cast<double>(end - first)), worst->ratio, worst->work);
    if (first->suite.ends_with("sweep")) fmt::print("  Its seed was {}.\n", seed_);
    first = end;
  }
}

std::optional<report::share> share_of(const ceilings& most, const measure::trial_spec& spec,
                                      double speed) {
  if (most.operations_per_second == 0) return std::nullopt;
  const double of_peak = speed / most.operations_per_second;
  const double of_bandwidth = speed / spec.operations() * spec.bytes() / most.bytes_per_second;
  // Smaller operands stay in a CPU's cache, and take a GPU less time than a launch does.
  if (spec.bytes() > 8 << 20 && of_bandwidth > of_peak) return {{"bandwidth", of_bandwidth}};
  if (spec.operations() > 1e8) return {{"peak", of_peak}};
  return std::nullopt;
}

int run_benchmark(int argc, char** argv, void (*body)(report&)) {
  try {
    report table(argc, argv);
    body(table);
    table.finish();
    return 0;
  } catch (const std::exception& problem) {
    fmt::print(stderr, "{}: {}\n", argv[0], problem.what());
    return 1;
  }
}

std::optional<queue> open_gpu() {
  try {
    return queue("cuda");
  } catch (const error& problem) {
    if (problem.kind() != error_kind::unavailable) throw;
    fmt::print("GPU rows skipped. {}\n", problem.what());
    return std::nullopt;
  }
}

}  // namespace tenon::bench
