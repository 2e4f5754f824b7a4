// A product that is checked and set up once, and run many times.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "tenon/gemm.hpp"

TENON_BEGIN_NAMESPACE

/// It keeps the operands' addresses, so their values may change from run to run. One thread may use
/// it at a time.
class TENON_API gemm_plan {
 public:
  /// These take the arguments of gemm and grouped_gemm. Bad ones show in can_run(), and make the
  /// other calls throw.
  gemm_plan(const queue& q, const any_const_view& a, const any_const_view& b, const any_view& d,
            const gemm_options& options = {});
  gemm_plan(const queue& q, const any_const_view& a, const packed_matrix& b, const any_view& d,
            const gemm_options& options = {});
  gemm_plan(const queue& q, const std::vector<gemm_operands>& problems,
            const gemm_options& options = {});
  gemm_plan(gemm_plan&& other) noexcept;
  gemm_plan& operator=(gemm_plan&& other) noexcept;
  ~gemm_plan();

  bool can_run() const;
  /// Empty if it can.
  std::string why_not() const;

  std::size_t workspace_bytes() const;

  /// Checks the index lists, and prepares a workspace in the device's memory, at any alignment. The
  /// plan needs it to itself from now until its last run has finished.
  void initialize(void* workspace, std::size_t bytes);
  /// The same, with a workspace that the plan allocates and frees.
  void initialize();

  /// Adds the product to the queue. It allocates nothing and never waits for a GPU, so a CUDA graph
  /// can capture it.
  void run();

 private:
  struct state;
  state& runnable() const;

  std::unique_ptr<state> state_;
};

TENON_END_NAMESPACE
