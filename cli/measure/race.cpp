#include "measure/race.hpp"

#include <algorithm>
#include <chrono>
#include <thread>

namespace tenon::measure {

std::vector<double> race(const queue& q, const std::vector<contestant>& contestants,
                         const race_options& options) {
  int call = 0;
  const auto time_of = [&](const contestant& entry, int repeats) {
    const double total = q.time([&] {
      for (int i = 0; i < repeats; ++i) entry.run(call++);
    });
    return total / repeats;
  };

  const auto settle = [&] {
    std::this_thread::sleep_for(std::chrono::duration<double>(options.settle_seconds));
  };

  std::vector<int> repeats;
  for (const contestant& entry : contestants) {
    settle();
    time_of(entry, 1);
    repeats.push_back(static_cast<int>(std::clamp(options.seconds / time_of(entry, 2), 1.0, 1e5)));
  }

  std::vector<std::vector<double>> samples(contestants.size());
  for (int round = 0; round < options.rounds; ++round) {
    for (std::size_t turn = 0; turn < contestants.size(); ++turn) {
      // The order shifts, so that nobody always inherits the same rival's heat.
      const std::size_t i = (turn + static_cast<std::size_t>(round)) % contestants.size();
      settle();
      // Untimed: it wakes threads and clocks, and keeps a GPU busy while the timed calls are
      // queued.
      contestants[i].run(call++);
      samples[i].push_back(time_of(contestants[i], repeats[i]));
    }
  }

  std::vector<double> medians;
  for (std::vector<double>& times : samples) {
    std::ranges::sort(times);
    medians.push_back(times[times.size() / 2]);
  }
  return medians;
}

std::vector<double> speeds_of(const queue& q, const std::vector<contestant>& contestants,
                              double amount, const race_options& options) {
  std::vector<double> speeds = race(q, contestants, options);
  for (double& speed : speeds) speed = amount / speed;
  return speeds;
}

}  // namespace tenon::measure
