// What the hardware can do at most, as measured by loops that do nothing else.
#pragma once

#include "measure/trial.hpp"

namespace tenon::bench {

struct ceilings {
  /// Of the instruction that Tenon multiplies the type with. 0 where none is measured.
  double operations_per_second = 0;
  /// Of reading memory.
  double bytes_per_second = 0;
};

/// With the queue's threads.
ceilings measure_cpu(const queue& q, matrix_type type);

/// On random bits, for as long as a contestant's turn, since the clock follows the power.
ceilings measure_hopper(const queue& q, matrix_type type);

}  // namespace tenon::bench
