// A random product on a device, for contestants to compute.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "measure/host_matrix.hpp"
#include "measure/race.hpp"
#include "measure/reference.hpp"
#include "tenon/block/schedule.hpp"
#include "tenon/gemm.hpp"

namespace tenon::measure {

struct trial_spec {
  problem_shape shape;
  matrix_type input = matrix_type::fp32;
  matrix_type output = matrix_type::fp32;
  bool a_col_major = false;
  bool b_col_major = false;
  /// A u8 A of 7 bits by an i8 B: the one 8-bit product that all CPU peers get right.
  bool seven_bit_a = false;
  /// The matrices of a batch are row-major, and lie one below the other.
  index_t batch = 1;

  double operations() const {
    return 2.0 * static_cast<double>(batch * shape.m) * static_cast<double>(shape.n) *
           static_cast<double>(shape.k);
  }

  /// Of A, B and D.
  double bytes() const;
};

/// The type of D in benchmarks.
matrix_type usual_result(matrix_type input);

std::string to_string(const problem_shape& shape);
/// With its layouts, where N is row-major and T column-major.
std::string to_string(const trial_spec& spec);

/// The shapes that stand for what programs run on this kind of device.
std::vector<problem_shape> suite_for(device_kind kind);

/// On a GPU it holds several copies of the operands, so that successive calls do not find them in
/// L2.
class trial {
 public:
  trial(const queue& q, const trial_spec& spec, bool rotates = true);

  const trial_spec& spec() const { return spec_; }
  int copies() const { return static_cast<int>(copies_); }
  any_const_view a(int call) const { return a_.view_of(copy_for(call)); }
  any_const_view b(int call) const { return b_.view_of(copy_for(call) + b_offset_); }
  /// Row-major.
  any_view d(int call) const { return d_.view_of(copy_for(call) + d_offset_); }

  /// tenon::gemm on these operands.
  contestant tenon(gemm_options options = {}) const;

  /// Runs a contestant over a D full of NaN, and throws unless it leaves a·b there.
  void verify(const contestant& entry, const check_options& options = {});
  /// Its two halves, for a contestant that computes several trials at once.
  void spoil_result();
  void check_result(const std::string& name, const check_options& options = {});

  /// Verifies all, and returns their speeds in operations a second.
  std::vector<double> run(const std::vector<contestant>& contestants,
                          const race_options& options = {});

 private:
  std::size_t copy_number(int call) const {
    return copies_ == 1 ? 0 : static_cast<std::size_t>(call) % copies_;
  }
  std::byte* copy_for(int call) const { return memory_.data() + copy_number(call) * copy_bytes_; }

  queue queue_;
  trial_spec spec_;
  host_matrix a_, b_, d_;
  std::size_t b_offset_, d_offset_, copy_bytes_, copies_;
  buffer<std::byte> memory_;
};

}  // namespace tenon::measure
