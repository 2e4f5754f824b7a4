// Checking a product against plain loops in long double.
#pragma once

#include <string>

#include "measure/host_matrix.hpp"

namespace tenon::measure {

struct product_claim {
  const host_matrix& a;
  const host_matrix& b;
  const host_matrix& d;
  const host_matrix* c = nullptr;
  double alpha = 1;
  double beta = 0;
  /// Random signs make errors cancel, so the bound can be tight enough to show one lost term.
  bool random_signs = false;
};

struct verdict {
  index_t checked = 0;
  /// The largest error, as a share of what rounding can explain.
  double worst = 0;
  /// Empty if all was right.
  std::string fault;
};

/// Checks every element if that takes at most `budget` multiply-adds, and else the corners and a
/// sample.
verdict check_product(const product_claim& claim, double budget);

}  // namespace tenon::measure
