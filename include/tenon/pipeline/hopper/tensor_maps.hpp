// Describing a matrix, a batch or a group to TMA.
#pragma once

#include "tenon/backend/scratch.hpp"
#include "tenon/block/checks.hpp"
#include "tenon/pipeline/hopper/arguments.hpp"

#ifdef TENON_CUDA_COMPILER
TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

template <class Source>
dynamic_matrix dynamic_form(const Source& source) {
  if constexpr (is_dynamic<Source>) {
    return source.matrix;
  } else {
    using T = typename Source::value_type;
    const auto& view = source.first;
    // Only the size of its type matters to TMA.
    constexpr matrix_type type = sizeof(T) == 8   ? matrix_type::fp64
                                 : sizeof(T) == 4 ? matrix_type::fp32
                                 : sizeof(T) == 2 ? matrix_type::fp16
                                                  : matrix_type::uint8;
    return {
        {const_cast<T*>(view.data), type, view.rows, view.cols, view.row_stride, view.col_stride},
        int{sizeof(T)},
        source.batch_stride * index_t{sizeof(T)}};
  }
}

/// Matrices whose rows are TMA's lines, and the axes that those and their columns follow. Each is
/// cut to its problem, so that TMA reads zeros, and writes nothing, beyond.
struct host_matrices {
  dynamic_matrix all;
  const tile_schedule& schedule;
  int row_axis, col_axis;
  /// Whether the problems' shapes are in `schedule.shapes_on_host`.
  bool is_ragged;

  /// Whether each problem needs a map of its own.
  bool is_group() const { return is_ragged || all.members != nullptr; }
  index_t map_count() const { return is_group() ? schedule.problems : 1; }

  tensor_shape shape(index_t problem, matrix_type type) const {
    const any_view view = is_group() ? all.of_problem_on_host(problem).first : all.first;
    const problem_shape limits = is_ragged ? schedule.shapes_on_host[problem] : schedule.shape(0);
    const index_t cols = min(view.cols, extent_of(limits, col_axis));
    // Threads copy whole chunks, so for them even a single element needs a step of 1.
    const bool adjacent = view.col_stride == 1 || (cols == 1 && !all.is_indexed());
    return {view.data,
            type,
            cols,
            all.is_indexed() ? view.rows : min(view.rows, extent_of(limits, row_axis)),
            !is_group() && all.batch_bytes != 0 ? schedule.problems : 1,
            view.row_stride * static_cast<index_t>(size_of(type)),
            all.batch_bytes,
            adjacent};
  }

  bool suit_loads(matrix_type type) const {
    for (index_t i = 0; i < map_count(); ++i) {
      const tensor_shape one = shape(i, type);
      if (one.is_empty() ? !is_group() : !one.suits_tma()) return false;
    }
    return true;
  }

  /// TMA stores whole chunks, so one that crossed the edge would spoil what lies beyond.
  bool suit_stores() const {
    for (index_t i = 0; i < map_count(); ++i) {
      if (shape(i, all.first.type).length * all.element_bytes % chunk_bytes != 0) return false;
    }
    return all.element_bytes >= 2 && !all.is_indexed() && suit_loads(all.first.type);
  }
};

/// Holds the scratch memory of a group's maps.
class tensor_maps {
 public:
  explicit tensor_maps(const queue& q) : device_(device_of(q)), maps_(q) {}

  tma_matrix map(const host_matrices& from, matrix_type type, int box_lines) {
    const auto map_of = [&](index_t problem) {
      const tensor_shape one = from.shape(problem, type);
      return one.is_empty() ? tensor_map{} : make_tensor_map(one, box_lines);
    };
    tma_matrix result{{}, nullptr, /*mapped=*/true, !from.is_group() && from.all.batch_bytes != 0};
    if (from.is_group()) {
      result.map_of_problem = maps_.make(from.map_count(), map_of);
    } else if (device_.runs_kernels()) {
      result.map = map_of(0);
    }
    return result;
  }

  tma_matrix map(const any_const_tensor& from, int box_lines) const {
    return {device_.runs_kernels() ? make_window_map(from, box_lines) : tensor_map{}, nullptr,
            /*mapped=*/true};
  }

  /// Of a declared output, if it is strided and suits TMA.
  template <class Schedule, class Destination>
  tma_matrix map_output([[maybe_unused]] const Schedule& schedule,
                        [[maybe_unused]] const Destination& to) {
    if constexpr (may_be_strided<decltype(addressable(to))>) {
      const host_matrices all{dynamic_form(addressable(to)), schedule, axis::m, axis::n,
                              !has_one_shape(schedule)};
      if (can_map_problems(schedule) && all.suit_stores())
        return map(all, all.all.first.type, result_box_lines);
    } else if constexpr (has_windows<Destination>) {
      any_const_tensor all = to.tensor;
      all.sizes[3] = min(all.sizes[3], schedule.n);
      const auto size = static_cast<index_t>(size_of(all.type));
      if (size >= 2 && all.sizes[3] * size % chunk_bytes == 0 && suits_tma(all))
        return map(all, result_box_lines);
    }
    return {};
  }

  /// Of one matrix that `map_output` has mapped, for tiles of `width` columns.
  template <class Destination>
  narrow_map map_narrow_output([[maybe_unused]] const tile_schedule& schedule,
                               [[maybe_unused]] const Destination& to,
                               [[maybe_unused]] int width) const {
    if constexpr (may_be_strided<decltype(addressable(to))>) {
      const dynamic_matrix matrix = dynamic_form(addressable(to));
      tensor_shape all =
          host_matrices{matrix, schedule, axis::m, axis::n, false}.shape(0, matrix.first.type);
      if (schedule.problems != 1 || all.length < width || !device_.runs_kernels()) return {};
      all.problems = (all.length - width) * matrix.element_bytes / chunk_bytes + 1;
      all.problem_stride = chunk_bytes;
      all.length = width;
      return {make_tensor_map(all, result_box_lines), 8 * matrix.element_bytes / chunk_bytes};
    }
    return {};
  }

  /// Whether the host knows the problems' shapes, and nvcc can fence a map in global memory.
  template <class Schedule>
  static bool can_map_problems(const Schedule& schedule) {
    return has_one_shape(schedule) || (TENON_HAS_PTX_8(3) && schedule.shapes_on_host != nullptr);
  }

 private:
  const device& device_;
  scratch_table<tensor_map> maps_;
};

/// Fills arguments.output_maps, and calls launch() while their scratch memory lives.
template <int Output = 0, class Arguments, class Launch>
void with_mapped_outputs(const queue& q, Arguments& arguments, const Launch& launch) {
  if constexpr (Output == decltype(arguments.outputs)::size) {
    launch();
  } else {
    tensor_maps maps(q);
    arguments.output_maps[Output] =
        maps.map_output(arguments.tiles.schedule, get<Output>(arguments.outputs));
    if constexpr (Arguments::has_narrow_tiles) {
      if (arguments.output_maps[Output].mapped && arguments.own_cols() % 64 != 0) {
        arguments.narrow_maps[Output] = maps.map_narrow_output(
            arguments.tiles.schedule, get<Output>(arguments.outputs), arguments.own_cols());
      }
    }
    with_mapped_outputs<Output + 1>(q, arguments, launch);
  }
}

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
#endif
