// Exits with 77, which CTest shows as skipped, where this machine cannot run what was asked for.
#include <dlfcn.h>
#include <gtest/gtest.h>

#include <cstdio>
#include <memory>
#include <sstream>
#include <string_view>

#include "runtime/cpu_features.hpp"
#include "support/device.hpp"

namespace tenon::test {
namespace {

constexpr int skipped = 77;
std::unique_ptr<queue> chosen_queue;
std::string chosen_backend;
int chosen_lanes = 0;
int share = 0, share_count = 1;

bool cpu_lacks(const std::string& name) {
  for (int i = 0; i <= static_cast<int>(architecture::neon_matrix); ++i) {
    const auto arch = static_cast<architecture>(i);
    if (name == name_of(arch)) return !detail::cpu_runs(arch);
  }
  return false;
}

/// Takes the next size in each repetition. Kernels are then compiled once for all of them.
struct lane_chooser : testing::EmptyTestEventListener {
  std::vector<int> sizes;
  void OnTestIterationStart(const testing::UnitTest& /*tests*/, int number) override {
    chosen_lanes = sizes.at(static_cast<std::size_t>(number));
    std::printf("sub-groups of %d\n", chosen_lanes);
  }
};

void repeat_for_lanes(const std::string& list) {
  auto* const chooser = new lane_chooser;
  std::istringstream text(list);
  for (std::string size; std::getline(text, size, ',');) chooser->sizes.push_back(std::stoi(size));
  GTEST_FLAG_SET(repeat, static_cast<int>(chooser->sizes.size()));
  testing::UnitTest::GetInstance()->listeners().Append(chooser);
}

/// A module that a SYCL compiler built may bring tests, kernels and the device "sycl".
void load(const std::string& module) {
  if (dlopen(module.c_str(), RTLD_NOW | RTLD_GLOBAL) == nullptr)
    throw std::runtime_error(dlerror());
}

queue* open(const std::string& device) {
  if (device != "sycl") return new queue(device);
  return reinterpret_cast<queue* (*)()>(dlsym(RTLD_DEFAULT, "tenon_test_open_sycl"))();
}

int run(int argc, char** argv) {
  std::string device = "cpu";
  std::string lanes;
  for (const std::string_view word : std::vector<std::string_view>(argv + 1, argv + argc)) {
    const std::string value(word.substr(word.find('=') + 1));
    if (word.starts_with("--device=")) device = value;
    if (word.starts_with("--backend=")) chosen_backend = value;
    if (word.starts_with("--lanes=")) lanes = value;
    if (word.starts_with("--share=")) {
      share = std::stoi(value);
      share_count = std::stoi(value.substr(value.find('/') + 1));
    }
    if (word.starts_with("--load=")) load(value);
  }
  testing::InitGoogleTest(&argc, argv);
  if (!lanes.empty()) repeat_for_lanes(lanes);
  if (cpu_lacks(chosen_backend)) {
    std::printf("skipped: this CPU lacks %s\n", chosen_backend.c_str());
    return skipped;
  }
  try {
    chosen_queue.reset(open(device));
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
bool in_test_share(int number) { return number % share_count == share; }
int test_lanes() { return chosen_lanes; }

}  // namespace tenon::test

int main(int argc, char** argv) {
  try {
    return tenon::test::run(argc, argv);
  } catch (const std::exception& problem) {
    std::printf("failed: %s\n", problem.what());
    return 1;
  }
}
