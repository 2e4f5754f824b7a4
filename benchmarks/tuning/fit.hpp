// Fitting a cost model's constants to measured times.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <random>
#include <span>
#include <vector>

#include "constants.hpp"

namespace tenon::tuning {

/// One product, and the time of each plan that was tried on it.
template <class Model>
struct sample {
  typename Model::product product;
  std::vector<typename Model::plan> plans;
  std::vector<double> seconds;
};

/// The plans worth timing: today's choice, its closest rivals, and a few others at random, which
/// show where the model is too pessimistic.
template <class Model>
std::vector<typename Model::plan> shortlist(const typename Model::product& product,
                                            std::mt19937_64& random) {
  constexpr std::size_t closest = 16, most = 24;
  constexpr double hopeless = 4;
  const auto cycles = [&](const typename Model::plan& plan) {
    return Model::cycles(product, plan, table_of<Model>::in_use);
  };
  const auto chosen = Model::choose(product, table_of<Model>::in_use);
  auto plans = Model::candidates(product);
  std::erase_if(plans, [&](const auto& plan) {
    return plan == chosen || cycles(plan) > hopeless * cycles(chosen);
  });
  std::ranges::sort(plans, {}, cycles);
  plans.insert(plans.begin(), chosen);
  if (plans.size() > most) {
    std::shuffle(plans.begin() + closest, plans.end(), random);
    plans.resize(most);
  }
  return plans;
}

/// How much slower a table's plans are than the fastest that were timed. 0.01 is 1%.
struct loss {
  double mean = 0, worst = 0;
  /// Products whose chosen plan was not timed. The table's favourite timed plan stands in for it.
  int untimed = 0;
};

template <class Model>
loss loss_of(std::span<const sample<Model>> samples, const typename Model::costs& table) {
  loss total;
  for (const sample<Model>& one : samples) {
    auto chosen = std::ranges::find(one.plans, Model::choose(one.product, table));
    if (chosen == one.plans.end()) {
      ++total.untimed;
      chosen = std::ranges::min_element(
          one.plans, {}, [&](const auto& plan) { return Model::cycles(one.product, plan, table); });
    }
    const double lost = one.seconds[chosen - one.plans.begin()] / std::ranges::min(one.seconds) - 1;
    total.mean += lost / static_cast<double>(samples.size());
    total.worst = std::max(total.worst, lost);
  }
  return total;
}

/// A smooth stand-in for the loss on one product, which is a step function of the table.
template <class Model>
double misfit(const sample<Model>& one, const typename Model::costs& table) {
  // A plan that is estimated 3% slower than another is picked 1/e times as often.
  constexpr double softness = 0.03;
  const double fastest = std::ranges::min(one.seconds);
  std::vector<double> estimates(one.plans.size());
  for (std::size_t i = 0; i < estimates.size(); ++i)
    estimates[i] = std::log(Model::cycles(one.product, one.plans[i], table));
  const double least = std::ranges::min(estimates);

  double weights = 0, weighted_loss = 0, errors = 0, squared_errors = 0;
  for (std::size_t i = 0; i < estimates.size(); ++i) {
    const double lost = std::log(one.seconds[i] / fastest);
    const double weight = std::exp((least - estimates[i]) / softness);
    const double error = estimates[i] - least - lost;
    weights += weight;
    weighted_loss += weight * lost;
    errors += error;
    squared_errors += error * error;
  }
  // The errors' variance ignores a common factor, so the clock rate need not be known.
  const auto count = static_cast<double>(estimates.size());
  return weighted_loss / weights + squared_errors / count - std::pow(errors / count, 2);
}

/// A coordinate search in log space, which starts from the table in use.
template <class Model>
typename Model::costs fit(std::span<const sample<Model>> samples) {
  using costs = typename Model::costs;
  // The price of moving a constant by a factor of e. It holds those that the samples say little of.
  constexpr double inertia = 0.02;
  constexpr int most_sweeps = 12;
  const auto objective = [&](const costs& table) {
    double sum = 0;
    for (const sample<Model>& one : samples) sum += misfit(one, table);
    for (const auto& [name, field] : table_of<Model>::constants)
      sum += inertia * std::pow(std::log(table.*field / table_of<Model>::in_use.*field), 2);
    return sum;
  };

  costs best = table_of<Model>::in_use;
  double least = objective(best);
  for (const double step : {1.5, 1.2, 1.08, 1.03}) {
    bool improved = true;
    for (int sweep = 0; improved && sweep < most_sweeps; ++sweep) {
      improved = false;
      for (const auto& [name, field] : table_of<Model>::constants) {
        for (const double factor : {step, 1 / step}) {
          costs next = best;
          next.*field *= factor;
          const double value = objective(next);
          if (!(value < least)) continue;
          best = next;
          least = value;
          improved = true;
          break;
        }
      }
    }
  }
  return best;
}

}  // namespace tenon::tuning
