// The host's choice of how each operand reaches Hopper's stages: by TMA as it is, by
// TMA after a repacking pass, or by threads.
#pragma once

#include <optional>
#include <type_traits>

#include "tenon/pipeline/common/repack.hpp"
#include "tenon/pipeline/hopper/plan.hpp"
#include "tenon/pipeline/hopper/tensor_maps.hpp"

#ifdef TENON_CUDA_COMPILER
TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

/// Holds the scratch memory of one operand, which multiplies as T.
template <class T, bool IsA, class Schedule, class Operand>
class operand_preparer {
  using Lines = typename Operand::lines_type;
  using stored = typename Operand::value_type;
  static constexpr index_t size = sizeof(stored);
  static constexpr matrix_type type = matrix_type_of<first_of<T>>;

 public:
  /// Threads copy gathered rows, and the operands of problems that end before the array does.
  static constexpr bool always_copied =
      !is_dynamic<Lines> &&
      (!is_uniform<Schedule> ||
       (!is_dense<Lines> && has_address<decltype(problem_of(std::declval<Lines>(), 0))>));
  static constexpr bool may_be_copied = always_copied || (is_dynamic<Lines> && IsA);
  static constexpr bool may_be_unaligned = !always_copied && may_be_strided<Lines>;

  using ready = hopper_operand<std::conditional_t<may_be_copied, Operand, never_copied>>;

  static bool can_prepare(const Operand& from) { return !always_copied || faces_right(from); }

  /// What a plan needs to know.
  static hopper_input describe(const Schedule& schedule, const Operand& from) {
    hopper_input input{/*can_multicast=*/!always_copied && schedule.shapes_on_host == nullptr,
                       k_major_on_hopper<T>(IsA, from.k_major)};
    input.is_irregular = always_copied || !has_one_shape(schedule);
    if constexpr (may_be_unaligned) {
      const auto view = strided_form(from.lines);
      input.can_multicast &= is_strided(from.lines);
      input.is_irregular |= !is_strided(from.lines);
      input.is_unaligned = !input.is_irregular && is_unaligned(schedule, from);
      input.straddles = input.can_multicast && faces_right(from) && !input.is_unaligned &&
                        !lines_aligned(view.data, view.row_stride, 32);
    }
    return input;
  }

  explicit operand_preparer(const queue& q) : queue_(q), copy_(q), mapper_(q) {}

  /// A tile has `count` rows of A, or columns of B.
  ready prepare(const Schedule& schedule, const Operand& from, int count, bool shared,
                [[maybe_unused]] bool loads_unaligned) {
    const bool k_major = k_major_on_hopper<T>(IsA, from.k_major);
    const index_t exist = round_up(IsA ? schedule.m : schedule.n, k_major ? 8 : stage_depth<T>);
    if (!shared && exist < count) count = static_cast<int>(exist);
    ready result{{}, {}, false, k_major, from.is_second, count, shared, copied(from)};
    if constexpr (!always_copied) {
      // With no stages, nothing is loaded.
      if (schedule.k == 0) return result;
      if constexpr (may_be_strided<Lines>) {
        const dynamic_matrix lines = lines_of(schedule, from);
        if (loads_unaligned && is_unaligned(schedule, from)) {
          result.unaligned = {static_cast<const std::byte*>(lines.first.data), lines.batch_bytes,
                              static_cast<unsigned>(lines.first.row_stride * size),
                              static_cast<unsigned>(span_of(lines))};
          return result;
        }
        if (faces_right(from) && tensor_maps::suits(lines, type, schedule.problems)) {
          if (!lines.is_indexed()) map(result, schedule, lines);
          return result;
        }
      }
      pending_.emplace(prepare_copy(copy_, schedule, from, {IsA, k_major, differs_by_problem(from)},
                                    real_type<T>(from.is_second)));
      map(result, schedule, pending_->to);
    }
    return result;
  }

  /// Makes the copies that `prepare` has promised, for this operand and the other.
  template <class Other>
  void make_copies(const Other& other) const {
    if constexpr (may_be_unaligned && Other::may_be_unaligned) {
      if (pending_ && other.pending() &&
          repack_together<gpu_launcher>(queue_, *pending_, *other.pending()))
        return;
    }
    make_copy();
    other.make_copy();
  }

  void make_copy() const {
    if constexpr (!always_copied) {
      if (pending_) repack<gpu_launcher, has_fixed_major<T>>(queue_, *pending_);
    }
  }

  const std::optional<pending_copy<Lines>>& pending() const { return pending_; }

 private:
  void map(ready& to, const Schedule& schedule, const dynamic_matrix& lines) {
    const int box_lines = !to.k_major ? stage_depth<T> : to.shared ? to.count / 2 : to.count;
    to.engine = mapper_.map(lines, type, schedule.problems, box_lines);
    const auto edge_lines =
        round_up(static_cast<int>((IsA ? schedule.m : schedule.n) % box_lines), 8);
    to.has_edge = to.k_major && has_one_shape(schedule) && edge_lines % box_lines != 0;
    if (to.has_edge) to.edge = mapper_.map(lines, type, schedule.problems, edge_lines).map;
  }

  static index_t span_of(const dynamic_matrix& lines) {
    return ((lines.first.rows - 1) * lines.first.row_stride + lines.first.cols) * size;
  }

  static bool is_unaligned(const Schedule& schedule, const Operand& from) {
    const dynamic_matrix lines = lines_of(schedule, from);
    return schedule.k != 0 && faces_right(from) && lines.first.col_stride == 1 &&
           lines.first.row_stride >= 0 && span_of(lines) <= highest_value<int> &&
           !tensor_maps::suits(lines, type, schedule.problems);
  }

  static bool faces_right(const Operand& from) {
    return from.k_major == k_major_on_hopper<T>(IsA, from.k_major);
  }

  static auto copied([[maybe_unused]] const Operand& from) {
    if constexpr (may_be_copied) {
      return from;
    } else {
      return never_copied{};
    }
  }

  static bool differs_by_problem([[maybe_unused]] const Operand& from) {
    if constexpr (is_dynamic<Lines>) {
      return from.lines.matrix.differs_by_problem();
    } else if constexpr (is_dense<Lines>) {
      return from.lines.batch_stride != 0;
    } else {
      return is_detected<of_problem_call, Lines>;
    }
  }

  /// No more of a matrix than the schedule reads, so that zeros lie beyond.
  static dynamic_matrix lines_of([[maybe_unused]] const Schedule& schedule, const Operand& from) {
    if constexpr (is_dynamic<Lines>) {
      return from.lines.matrix;
    } else {
      const auto& view = from.lines.first;
      const index_t count = IsA ? schedule.m : schedule.n;
      dynamic_matrix lines;
      lines.first = {
          const_cast<stored*>(view.data),    matrix_type_of<T>, from.k_major ? count : schedule.k,
          from.k_major ? schedule.k : count, view.row_stride,   view.col_stride};
      lines.batch_bytes = from.lines.batch_stride * size;
      return lines;
    }
  }

  const queue& queue_;
  operand_copy copy_;
  std::optional<pending_copy<Lines>> pending_;
  tensor_maps mapper_;
};

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
#endif
