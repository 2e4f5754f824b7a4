// The host's choice of how each operand reaches Hopper's stages: by the copy engine as it is, by
// the copy engine after a repacking pass, or by threads.
#pragma once

#include <type_traits>

#include "tenon/block/hopper/layout.hpp"
#include "tenon/block/repack.hpp"

#ifdef TENON_CUDA_COMPILER
namespace tenon::detail {
inline namespace TENON_TARGET {

/// Holds the scratch memory of one operand, which multiplies as T.
template <class T, bool IsA, class Schedule, class Operand>
class operand_preparer {
  using Lines = typename Operand::lines_type;
  using stored = typename Operand::value_type;
  static constexpr index_t size = sizeof(stored);

  /// Threads copy gathered rows, and the operands of problems that end before the array does.
  static constexpr bool always_copied =
      !is_general<Lines> &&
      (!is_uniform<Schedule> ||
       (!is_dense<Lines> && has_address<decltype(problem_of(std::declval<Lines>(), 0))>));
  static constexpr bool may_be_copied = always_copied || (is_general<Lines> && IsA);

 public:
  using ready = hopper_operand<std::conditional_t<may_be_copied, Operand, never_copied>>;

  static bool can_prepare(const Operand& from) { return !always_copied || faces_right(from); }

  explicit operand_preparer(const queue& q) : queue_(q), copy_(q), maps_(q) {}

  ready prepare(const Schedule& schedule, const Operand& from) {
    ready result{
        {},          nullptr, false, false, k_major_on_hopper<T>(IsA, from.k_major), from.is_second,
        copied(from)};
    if constexpr (!always_copied) {
      // With no stages, nothing is loaded.
      if (schedule.k == 0) return result;
      if constexpr (may_be_strided<Lines>) {
        const general_matrix lines = lines_of(schedule, from);
        if (faces_right(from) && is_aligned_throughout(lines, schedule)) {
          if (!lines.is_indexed()) map(result, lines, schedule);
          return result;
        }
      }
      map(result,
          repack<gpu_launcher, turns_on_hopper<T>>(queue_, copy_, schedule, from,
                                                   {IsA, result.k_major, differs_by_problem(from)},
                                                   real_type<T>(from.is_second)),
          schedule);
    }
    return result;
  }

 private:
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
    if constexpr (is_general<Lines>) {
      return from.lines.matrix.differs_by_problem();
    } else if constexpr (is_dense<Lines>) {
      return from.lines.batch_stride != 0;
    } else {
      return is_detected<of_problem_call, Lines>;
    }
  }

  /// No more of a matrix than the schedule reads, so that zeros lie beyond.
  static general_matrix lines_of([[maybe_unused]] const Schedule& schedule, const Operand& from) {
    if constexpr (is_general<Lines>) {
      return from.lines.matrix;
    } else {
      const auto& view = from.lines.first;
      const index_t count = IsA ? schedule.m : schedule.n;
      general_matrix lines;
      lines.first = {
          const_cast<stored*>(view.data),    matrix_type_of<T>, from.k_major ? count : schedule.k,
          from.k_major ? schedule.k : count, view.row_stride,   view.col_stride};
      lines.batch_bytes = from.lines.batch_stride * size;
      return lines;
    }
  }

  static tensor_shape shape_of(const general_matrix& lines, index_t problems) {
    const any_view& view = lines.first;
    return {view.data,        matrix_type_of<first_of<T>>,           view.cols,
            view.rows,        lines.batch_bytes != 0 ? problems : 1, view.row_stride * size,
            lines.batch_bytes};
  }

  static bool is_empty(const general_matrix& lines) {
    return lines.first.rows == 0 || lines.first.cols == 0;
  }

  static bool is_aligned_throughout(const general_matrix& lines, const Schedule& schedule) {
    const auto suits = [&](const general_matrix& one) {
      // Threads copy whole chunks, so even a single element needs a step of 1 there.
      const bool adjacent = one.first.col_stride == 1 || (one.first.cols == 1 && !one.is_indexed());
      return is_empty(one) || (adjacent && shape_of(one, schedule.problems).suits_copy_engine());
    };
    if (lines.members == nullptr) return !is_empty(lines) && suits(lines);
    for (index_t i = 0; i < schedule.problems; ++i) {
      if (!suits(lines.of_problem_on_host(i))) return false;
    }
    return true;
  }

  void map(ready& result, const general_matrix& lines, const Schedule& schedule) {
    const auto map_of = [&](const general_matrix& one) {
      return is_empty(one) ? tensor_map{}
                           : make_tensor_map(shape_of(one, schedule.problems),
                                             result.k_major ? block_lines : stage_depth<T>);
    };
    result.mapped = true;
    result.batched = lines.batch_bytes != 0;
    if (lines.members == nullptr) {
      if (device_of(queue_).runs_kernels()) result.map = map_of(lines);
    } else {
      result.map_of_problem = maps_.make(
          schedule.problems, [&](index_t i) { return map_of(lines.of_problem_on_host(i)); });
    }
  }

  const queue& queue_;
  operand_copy copy_;
  scratch_table<tensor_map> maps_;
};

}  // namespace TENON_TARGET
}  // namespace tenon::detail
#endif
