#include "report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <nlohmann/json.hpp>
#include <span>
#include <stdexcept>

#include "io/atomic_file.hpp"

namespace tenon::bench {

report::report(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  for (std::size_t i = 0; i < words.size(); i += 2) {
    if (i + 1 == words.size() || (words[i] != "--json" && words[i] != "--only")) {
      throw std::runtime_error("the arguments are [--json FILE] [--only TEXT]...");
    }
    if (words[i] == "--json") {
      detail::check_writable(json_path_.emplace(words[i + 1]));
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
  if (result.target) {
    json["target"] = *result.target;
    verdict = fmt::format("  [target {}: {}]", *result.target,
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
    first = end;
  }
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
