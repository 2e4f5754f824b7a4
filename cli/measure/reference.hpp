// Checking a product against plain loops in long double.
#pragma once

#include <functional>
#include <string>

#include "measure/host_matrix.hpp"

namespace tenon::measure {

struct check_options {
  /// Every element is checked if that takes at most so many multiply-adds, and else the corners and
  /// a sample.
  double budget = 2e6;
  /// If given, row i of the product takes row rows_of_a[i] of A.
  const std::int32_t* rows_of_a = nullptr;
  /// If given, the element for a sum in a column. Its slope is at most about 1.
  std::function<long double(long double, index_t)> finish = {};
  /// An error that is allowed beyond rounding, for a peer that approximates.
  double slack = 0;
};

struct product_claim {
  const host_matrix& a;
  const host_matrix& b;
  const host_matrix& d;
  const host_matrix* c = nullptr;
  double alpha = 1;
  double beta = 0;
  /// Random signs make errors cancel, so the bound can be tight enough to show one lost term.
  bool random_signs = false;
  device_kind device = device_kind::cpu;
  /// So many products lie one below the other.
  index_t batch = 1;
};

struct verdict {
  index_t checked = 0;
  /// The largest error, as a share of what rounding can explain.
  double worst = 0;
  /// Empty if all was right.
  std::string fault;
};

verdict check_product(const product_claim& claim, const check_options& options);

}  // namespace tenon::measure
