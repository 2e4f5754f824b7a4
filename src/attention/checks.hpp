// Attention's checks. Nothing is written until all have passed.
#pragma once

#include <utility>
#include <vector>

#include "gemm/overlap.hpp"
#include "tenon/attention.hpp"
#include "tenon/kernels/attention/problem.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

class attention_call {
 public:
  /// Checks the operands and the options.
  attention_call(const queue& on, const attention_operands& operands,
                 const attention_options& options);

  /// The operands are as they were given.
  const attention_problem& problem() const { return problem_; }
  /// Whether the offsets are still to be checked, on the device.
  bool has_unread_offsets() const { return has_unread_offsets_; }

  tensor_layout shape_of_result() const;

  /// Inputs come first. Each must have the operands' type, and the sizes of `like`.
  void input(const char* role, const any_const_tensor& tensor, const tensor_layout& like);
  void output(const char* role, const any_const_tensor& tensor, const tensor_layout& like);
  void statistics(const any_const_tensor& tensor, bool is_output);

 private:
  void check_operands();
  void check_mask(const any_const_tensor& mask);
  void check_sequences(const packed_sequences& sequences);
  /// Returns the longest sequence.
  int check_offsets(const char* role, const std::int32_t* offsets, index_t tokens,
                    std::optional<index_t> most);
  void check_form(const char* role, const any_const_tensor& tensor, matrix_type type,
                  const tensor_layout& like) const;
  void note(const char* role, const any_const_tensor& tensor, bool is_output);

  const queue& queue_;
  attention_problem problem_{};
  bool has_unread_offsets_ = false;
  std::vector<std::pair<const char*, footprint>> arrays_;
};

}  // namespace detail
TENON_END_NAMESPACE
