// Random products, on which no choice in the library can have been tuned.
#pragma once

#include <cmath>
#include <cstdint>
#include <random>
#include <vector>

#include "measure/trial.hpp"

namespace tenon::bench {

/// 100 shapes whose sizes are log-uniform from 8 to 8192, each in one of the four layouts.
inline std::vector<measure::trial_spec> random_products(matrix_type type, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  // Not a distribution of the standard library's, so that a seed means the same everywhere.
  const auto size = [&] {
    return std::llround(8 * std::pow(1024.0, static_cast<double>(random()) * 0x1p-64));
  };
  std::vector<measure::trial_spec> products(100);
  for (measure::trial_spec& spec : products) {
    spec = {{size(), size(), size()},
            type,
            measure::usual_result(type),
            random() % 2 == 0,
            random() % 2 == 0};
  }
  return products;
}

}  // namespace tenon::bench
