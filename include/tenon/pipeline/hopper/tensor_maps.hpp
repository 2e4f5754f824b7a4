// Describing a matrix, a batch or a group to TMA.
#pragma once

#include "tenon/backend/scratch.hpp"
#include "tenon/pipeline/hopper/layout.hpp"

#ifdef TENON_CUDA_COMPILER
TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

/// Holds the scratch memory of a group's maps. A matrix's rows are the engine's lines.
class tensor_maps {
 public:
  explicit tensor_maps(const queue& q) : device_(device_of(q)), maps_(q) {}

  static bool suits(const dynamic_matrix& lines, matrix_type type, index_t problems) {
    const auto is_aligned = [&](const dynamic_matrix& one) {
      // Threads copy whole chunks, so for them even a single element needs a step of 1.
      const bool adjacent = one.first.col_stride == 1 || (one.first.cols == 1 && !one.is_indexed());
      return is_empty(one) || (adjacent && shape_of(one, type, problems).suits_tma());
    };
    if (lines.members == nullptr) return !is_empty(lines) && is_aligned(lines);
    for (index_t i = 0; i < problems; ++i) {
      if (!is_aligned(lines.of_problem_on_host(i))) return false;
    }
    return true;
  }

  /// The engine stores whole chunks, so one that crossed the edge would spoil what lies beyond.
  static bool suits_stores(const dynamic_matrix& lines, index_t problems) {
    for (index_t i = 0; i < (lines.members != nullptr ? problems : 1); ++i) {
      if (lines.of_problem_on_host(i).first.cols * lines.element_bytes % chunk_bytes != 0)
        return false;
    }
    return !lines.is_indexed() && suits(lines, lines.first.type, problems);
  }

  tma_matrix map(const dynamic_matrix& lines, matrix_type type, index_t problems, int box_lines) {
    const auto map_of = [&](const dynamic_matrix& one) {
      return is_empty(one) ? tensor_map{}
                           : make_tensor_map(shape_of(one, type, problems), box_lines);
    };
    tma_matrix result{{}, nullptr, /*mapped=*/true, /*batched=*/lines.batch_bytes != 0};
    if (lines.members != nullptr) {
      result.map_of_problem =
          maps_.make(problems, [&](index_t i) { return map_of(lines.of_problem_on_host(i)); });
    } else if (device_.runs_kernels()) {
      result.map = map_of(lines);
    }
    return result;
  }

 private:
  static bool is_empty(const dynamic_matrix& lines) {
    return lines.first.rows == 0 || lines.first.cols == 0;
  }

  static tensor_shape shape_of(const dynamic_matrix& lines, matrix_type type, index_t problems) {
    const any_view& view = lines.first;
    return {view.data,
            type,
            view.cols,
            view.rows,
            lines.batch_bytes != 0 ? problems : 1,
            view.row_stride * static_cast<index_t>(size_of(type)),
            lines.batch_bytes};
  }

  const device& device_;
  scratch_table<tensor_map> maps_;
};

/// The engine stores sums as they are, and floats as 16 bits, for an epilogue that names its
/// result.
template <class Sum, class Body>
tma_matrix map_result([[maybe_unused]] tensor_maps& mapper,
                      [[maybe_unused]] const tile_schedule& schedule,
                      [[maybe_unused]] const Body& body) {
  if constexpr (is_detected<result_call, Body>) {
    const dynamic_matrix& d = body.epilogue.result();
    const bool has_form =
        d.element_bytes == sizeof(Sum) || (d.element_bytes == 2 && sizeof(Sum) == 4);
    if (has_form && tensor_maps::suits_stores(d, schedule.problems))
      return mapper.map(d, d.first.type, schedule.problems, result_box_lines);
  }
  return {};
}

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
#endif
