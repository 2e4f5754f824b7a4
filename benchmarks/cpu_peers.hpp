// The CPU libraries that Tenon is measured against.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "measure/trial.hpp"

namespace tenon::bench {

// Each gives nothing if the library is absent or has no tuned kernel for the product.
std::optional<measure::contestant> openblas(const measure::trial& product, int threads);
std::optional<measure::contestant> mkl(const measure::trial& product, int threads);
std::optional<measure::contestant> onednn(const measure::trial& product, int threads);
std::optional<measure::contestant> libxsmm(const measure::trial& product, int threads);

/// A line for each peer: its version, or that it is missing.
std::string describe_cpu_peers();

/// Idle threads spin for up to ten milliseconds.
inline measure::race_options cpu_race(int threads) {
  return {
      .rounds = threads == 1 ? 9 : 7, .seconds = 0.02, .settle_seconds = threads == 1 ? 0 : 0.04};
}

}  // namespace tenon::bench
