// The checks that the convolutions' arguments share.
#pragma once

#include <initializer_list>
#include <optional>
#include <utility>
#include <vector>

#include "gemm/overlap.hpp"
#include "tenon/conv/continuous.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// In the place of a size that is not prescribed.
inline constexpr index_t any = -1;

/// Each throws invalid_argument in the call's name. Inputs come before results.
class conv_call {
 public:
  conv_call(const char* name, const queue& q) : name_(name), queue_(q) {}

  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    reject(name_, ": ", parts...);
  }

  /// Takes the type that all later arrays must have.
  void choose_type(const char* role, matrix_type type, std::initializer_list<matrix_type> allowed);

  void input(const char* role, const any_const_view& view, index_t rows, index_t cols);
  void input(const char* role, const any_const_weights& weights, index_t taps, index_t rows,
             index_t cols);
  /// Gives a null view if there is none.
  any_const_view input(const char* role, const std::optional<any_const_view>& view, index_t rows,
                       index_t cols);
  /// An input with adjacent columns.
  void features(const char* role, const any_const_view& view, index_t rows, index_t cols);
  /// An input that has its own type.
  template <class T>
  void integers(const char* role, const matrix_view<const T>& view) {
    note_input(role, any_const_weights{view, 1, 0});
  }
  any_const_view bias_of(const conv_options& options, index_t cols);

  /// Its columns are adjacent too.
  void result(const char* role, const any_view& view, index_t rows, index_t cols);
  void result(const char* role, const any_weights& weights, index_t taps, index_t rows,
              index_t cols);

  /// Throws `unavailable` unless the steps can run on the queue.
  void needs_cpu_or_cuda() const;

 private:
  void check_form(const char* role, const any_const_view& view, index_t rows, index_t cols) const;
  void check_adjacent(const char* role, const any_const_view& view) const;
  std::optional<footprint> locate(const char* role, const any_const_weights& array) const;
  void note_input(const char* role, const any_const_weights& array);

  const char* name_;
  const queue& queue_;
  const char* type_role_ = nullptr;
  matrix_type type_ = matrix_type::fp32;
  std::vector<std::pair<const char*, footprint>> inputs_;
};

inline bool runs_steps(const queue& q) {
  return q.kind() == device_kind::cpu || q.kind() == device_kind::cuda;
}

}  // namespace detail
TENON_END_NAMESPACE
