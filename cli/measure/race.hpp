// Timing several ways of doing one job, fairly.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tenon/backend/queue.hpp"

namespace tenon::measure {

struct contestant {
  std::string name;
  /// Does the job once on the queue's stream. The argument counts calls, so that inputs can rotate.
  std::function<void(int)> run;
};

struct race_options {
  int rounds = 9;
  /// Each timing repeats the job for about this long.
  double seconds = 0.02;
  /// A pause between contestants, in which the last one's threads stop spinning.
  double settle_seconds = 0;
};

/// Each contestant's median seconds for one job. They warm up, and then take turns.
std::vector<double> race(const queue& q, const std::vector<contestant>& contestants,
                         const race_options& options = {});

/// The same as speeds, where a job is `amount` of something.
std::vector<double> speeds_of(const queue& q, const std::vector<contestant>& contestants,
                              double amount, const race_options& options = {});

}  // namespace tenon::measure
