#include <fmt/core.h>
#include <unistd.h>

#include <charconv>
#include <cstdio>
#include <nlohmann/json.hpp>

#include "commands.hpp"
#include "measure/trial.hpp"
#include "tenon/core/message.hpp"

namespace tenon::cli {
namespace {

problem_shape parse_shape(const std::string& text) {
  problem_shape shape{};
  const char* at = text.data();
  const char* const end = at + text.size();
  for (index_t* size : {&shape.m, &shape.n, &shape.k}) {
    const auto [stop, problem] = std::from_chars(at, end, *size);
    const bool last = size == &shape.k;
    if (problem != std::errc{} || *size < 1 || (last ? stop != end : *stop != 'x')) {
      detail::reject("--shape is \"", text,
                     "\", but must be three positive sizes, such as 1024x512x256.");
    }
    at = stop + 1;
  }
  const auto [m, n, k] = std::array{static_cast<double>(shape.m), static_cast<double>(shape.n),
                                    static_cast<double>(shape.k)};
  // The host and the device each hold a copy, of up to 8 bytes an element.
  if (16 * (m * k + k * n + m * n) > static_cast<double>(queue("cpu").info().memory_bytes)) {
    detail::reject("--shape ", text, " needs more memory than this machine has.");
  }
  return shape;
}

/// A line on a terminal that says what is being timed. It is gone when this is.
class progress {
 public:
  progress(std::size_t done, std::size_t total, const std::string& label) {
    constexpr std::size_t width = 24;
    if (!shown_) return;
    const std::string bar =
        std::string(width * done / total, '#') + std::string(width - width * done / total, '.');
    fmt::print(stderr, "[{}] {}/{} {}", bar, done + 1, total, label);
  }
  progress(const progress&) = delete;
  progress& operator=(const progress&) = delete;
  ~progress() {
    if (shown_) std::fputs("\r\x1b[K", stderr);
  }

 private:
  bool shown_ = isatty(STDERR_FILENO) != 0;
};

struct job {
  queue device;
  measure::trial_spec spec;
};

std::vector<job> list_jobs(const bench_arguments& arguments) {
  std::vector<problem_shape> chosen;
  chosen.reserve(arguments.shapes.size());
  for (const std::string& text : arguments.shapes) chosen.push_back(parse_shape(text));
  std::vector<std::string> ids;
  if (arguments.device) {
    ids.push_back(*arguments.device);
  } else {
    for (const device_info& device : devices()) ids.push_back(device.id);
  }

  std::vector<job> jobs;
  for (const std::string& id : ids) {
    const queue q(id, {.threads = arguments.threads});
    const matrix_type type = arguments.type.value_or(
        q.kind() == device_kind::cpu ? matrix_type::fp32 : matrix_type::bf16);
    for (const problem_shape& shape : chosen.empty() ? measure::suite_for(q.kind()) : chosen) {
      jobs.push_back({q, {shape, type, measure::usual_result(type)}});
    }
  }
  return jobs;
}

}  // namespace

void run_bench(const bench_arguments& arguments) {
  const std::vector<job> jobs = list_jobs(arguments);
  auto results = nlohmann::ordered_json::array();
  if (!arguments.json)
    fmt::print("{:<8}{:<13}{:<6}{:<19}{:>12}{:>12}  {}\n", "device", "kernels", "type", "MxNxK",
               "time (ms)", "GFLOP/s", "result");
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    const auto& [q, spec] = jobs[i];
    const device_info& device = q.info();
    std::fflush(stdout);
    double speed = 0;
    {
      const progress line(i, jobs.size(), device.id + " " + measure::to_string(spec.shape));
      measure::trial product(q, spec);
      speed = product.run({product.tenon()}, {.rounds = 5}).front();
    }
    const double seconds = spec.operations() / speed;
    results.push_back({{"device", device.id},
                       {"instruction_set", device.instruction_set},
                       {"compute_units", device.compute_units},
                       {"type", name_of(spec.input)},
                       {"m", spec.shape.m},
                       {"n", spec.shape.n},
                       {"k", spec.shape.k},
                       {"seconds", seconds},
                       {"gflops", speed / 1e9}});
    if (!arguments.json) {
      fmt::print("{:<8}{:<13}{:<6}{:<19}{:>12.4f}{:>12.1f}  checked\n", device.id,
                 device.instruction_set, name_of(spec.input), measure::to_string(spec.shape),
                 seconds * 1e3, speed / 1e9);
    }
  }
  if (arguments.json)
    fmt::print("{}\n",
               nlohmann::ordered_json{{"version", TENON_VERSION}, {"results", results}}.dump(2));
}

}  // namespace tenon::cli
