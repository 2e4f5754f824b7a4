// A random product on a device, for contestants to compute.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "measure/host_matrix.hpp"
#include "measure/race.hpp"
#include "tenon/block/schedule.hpp"
#include "tenon/gemm.hpp"

namespace tenon::measure {

struct trial_spec {
  problem_shape shape;
  matrix_type input = matrix_type::fp32;
  matrix_type output = matrix_type::fp32;
  bool a_col_major = false;
  bool b_col_major = false;

  double operations() const {
    return 2.0 * static_cast<double>(shape.m) * static_cast<double>(shape.n) *
           static_cast<double>(shape.k);
  }
};

std::string to_string(const problem_shape& shape);

/// The shapes that stand for what programs run on this kind of device.
std::vector<problem_shape> suite_for(device_kind kind);

/// On a GPU it holds several copies of the operands, so that successive calls do not find them in
/// L2.
class trial {
 public:
  trial(const queue& q, const trial_spec& spec);

  const trial_spec& spec() const { return spec_; }
  any_const_view a(int call) const { return a_.view_of(copy_for(call)); }
  any_const_view b(int call) const { return b_.view_of(copy_for(call) + b_offset_); }
  /// Row-major.
  any_view d(int call) const { return d_.view_of(copy_for(call) + d_offset_); }

  /// tenon::gemm on these operands.
  contestant tenon(const gemm_options& options = {}) const;

  /// Runs a contestant over a D full of NaN, and throws unless it leaves a·b there.
  void verify(const contestant& entry);

  /// Verifies all, and returns their speeds in operations a second.
  std::vector<double> run(const std::vector<contestant>& contestants,
                          const race_options& options = {});

 private:
  std::byte* copy_for(int call) const {
    return memory_.data() + static_cast<std::size_t>(call) % copies_ * copy_bytes_;
  }

  queue queue_;
  trial_spec spec_;
  host_matrix a_, b_, d_;
  std::size_t b_offset_, d_offset_, copy_bytes_, copies_;
  buffer<std::byte> memory_;
};

}  // namespace tenon::measure
