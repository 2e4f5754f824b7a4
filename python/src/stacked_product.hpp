// A product with any number of batch axes, as few calls of gemm.
#pragma once

#include <array>
#include <vector>

#include "tenon/gemm.hpp"

namespace tenon::python {

struct stacked_product {
  enum operand { a, b, d, c, bias, operand_count };

  /// An axis, with each operand's stride along it.
  struct axis {
    index_t extent = 1;
    std::array<index_t, operand_count> strides{};
  };

  /// The first product's matrices. C and the bias count only where the options have one.
  std::array<any_view, operand_count> first;
  /// Outermost first. None is empty.
  std::vector<axis> batch;
  const packed_matrix* packed_b = nullptr;
  gemm_options options;

  double terms() const;
  /// It leaves the members changed.
  void run(const queue& q);

 private:
  void merge_axes();
  void run_one(const queue& q, const std::array<any_view, operand_count>& views);
};

}  // namespace tenon::python
