// Exits with 77, which CTest shows as skipped, where this machine cannot run what was asked for.
#include <gtest/gtest.h>

#include <cstdio>
#include <memory>
#include <string_view>

#include "runtime/cpu_features.hpp"
#include "support/device.hpp"

namespace tenon::test {
namespace {

constexpr int skipped = 77;
std::unique_ptr<queue> chosen_queue;
std::string chosen_backend;

bool cpu_lacks(const std::string& name) {
  for (int i = 0; i <= static_cast<int>(architecture::neon_matrix); ++i) {
    const auto arch = static_cast<architecture>(i);
    if (name == name_of(arch)) return !detail::cpu_runs(arch);
  }
  return false;
}

int run(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  std::string device = "cpu";
  for (const std::string_view word : std::vector<std::string_view>(argv + 1, argv + argc)) {
    if (word.starts_with("--device=")) device = word.substr(word.find('=') + 1);
    if (word.starts_with("--backend=")) chosen_backend = word.substr(word.find('=') + 1);
  }
  if (cpu_lacks(chosen_backend)) {
    std::printf("skipped: this CPU lacks %s\n", chosen_backend.c_str());
    return skipped;
  }
  try {
    chosen_queue = std::make_unique<queue>(device);
  } catch (const error& problem) {
    std::printf("skipped: %s\n", problem.what());
    return problem.kind() == error_kind::unavailable ? skipped : 1;
  }
  const int status = RUN_ALL_TESTS();
  chosen_queue.reset();
  return status == 0 && testing::UnitTest::GetInstance()->successful_test_count() == 0 ? skipped
                                                                                       : status;
}

}  // namespace

const queue& test_queue() { return *chosen_queue; }
const std::string& test_backend() { return chosen_backend; }

}  // namespace tenon::test

int main(int argc, char** argv) { return tenon::test::run(argc, argv); }
