// A benchmark's table of ratios, printed as it fills, and saved as JSON.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ceilings.hpp"
#include "measure/race.hpp"
#include "tenon/backend/queue.hpp"

namespace tenon::bench {

/// Takes the command line of every benchmark: [--json FILE] [--seed NUMBER] [--only TEXT]...
class report {
 public:
  report(int argc, char** argv);

  /// Whether a row's "suite work" contains one of the texts of --only.
  bool wants(const std::string& suite, const std::string& work) const;

  /// For random shapes: that of --seed, or else a fresh one.
  std::uint64_t seed() const { return seed_; }

  /// The part of a ceiling that a speed reaches.
  struct share {
    const char* of;
    double reached;
  };

  struct row {
    std::string suite, work;
    const queue& device;
    /// The first is Tenon, and the rest are its peers.
    const std::vector<measure::contestant>& contestants;
    std::vector<double> speeds;
    std::optional<double> target = std::nullopt;
    /// What a speed counts each second.
    const char* unit = "FLOP";
    std::optional<share> of_ceiling = std::nullopt;
  };
  void add(const row& result);

  /// Prints each suite's geometric mean and worst row, and writes the file.
  void finish() const;

 private:
  struct record {
    std::string suite, work, json;
    double ratio;
  };

  std::uint64_t seed_;
  std::optional<std::string> json_path_;
  std::vector<std::string> filters_;
  std::vector<record> records_;
};

/// Of the ceiling that binds the product. Nothing for one so small that neither does.
std::optional<report::share> share_of(const ceilings& most, const measure::trial_spec& spec,
                                      double speed);

/// Runs a benchmark and returns its exit status. A wrong result fails it; a missed target only
/// shows.
int run_benchmark(int argc, char** argv, void (*body)(report&));

/// The first CUDA queue, or a line that says why the GPU rows are skipped.
std::optional<queue> open_gpu();

}  // namespace tenon::bench
