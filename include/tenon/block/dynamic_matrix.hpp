// An operand whose form is chosen at run time, so that one compiled kernel serves them all.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "tenon/block/schedule.hpp"
#include "tenon/block/sources.hpp"
#include "tenon/core/index_list.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// A matrix, a batch or a group of them, whose rows may go through an index list.
struct dynamic_matrix {
  /// Of a group, a member that is typical of the layout.
  any_view first;
  /// Only an epilogue needs it.
  int element_bytes = 0;
  index_t batch_bytes = 0;
  /// Unused if its data is null. Rows outside the matrix are zeros, or are dropped.
  index_list rows = {};
  /// A group's members, on the device and on the host.
  const any_view* members = nullptr;
  const any_view* members_on_host = nullptr;
  bool members_transposed = false;
  /// Whether `first.data` is in the order of a CPU's engine.
  bool in_panels = false;

  TENON_INLINE bool is_indexed() const { return rows.data != nullptr; }

  TENON_INLINE bool has_aligned_rows(int bytes) const {
    const auto address = static_cast<std::uint32_t>(reinterpret_cast<std::uintptr_t>(first.data));
    return first.col_stride == 1 &&
           (address | static_cast<std::uint32_t>(first.row_stride) * element_bytes) % bytes == 0;
  }

  /// The offsets, plus `along`, of the rows from `row` on, `step` apart. Returns a bit for each
  /// that is among the first `left` and has a good index. The others get row 0, which loads need
  /// not skip.
  template <int Count>
  TENON_INLINE unsigned find_rows(index_t (&offsets)[Count], index_t row, int step, int left,
                                  index_t along) const {
    unsigned found = 0;
    if (is_indexed()) {
      TENON_UNROLL_ON_GPU
      for (int i = 0; i < Count; ++i) {
        const index_t chosen = rows[i * step < left ? row + i * step : 0];
        const bool exists = i * step < left && static_cast<std::uint64_t>(chosen) <
                                                   static_cast<std::uint64_t>(first.rows);
        offsets[i] = (exists ? chosen : 0) * first.row_stride + along;
        found |= unsigned{exists} << i;
      }
    } else {
      TENON_UNROLL_ON_GPU
      for (int i = 0; i < Count; ++i) {
        offsets[i] = i * step < left ? (row + i * step) * first.row_stride + along : along;
        found |= unsigned{i * step < left} << i;
      }
    }
    return found;
  }

  bool differs_by_problem() const { return members != nullptr || batch_bytes != 0; }

  TENON_INLINE dynamic_matrix of_problem(index_t problem) const { return from(members, problem); }
  dynamic_matrix of_problem_on_host(index_t problem) const {
    return from(members_on_host, problem);
  }

  /// Not for indexed rows.
  dynamic_matrix transposed() const {
    dynamic_matrix other = *this;
    other.first = first.transposed();
    other.members_transposed = !members_transposed;
    return other;
  }

 private:
  TENON_INLINE dynamic_matrix from(const any_view* table, index_t problem) const {
    dynamic_matrix one = *this;
    one.members = nullptr;
    if (table != nullptr) {
      const any_view member = table[problem];
      one.first = members_transposed ? member.transposed() : member;
    } else {
      one.first.data = static_cast<std::byte*>(first.data) + problem * batch_bytes;
    }
    return one;
  }
};

/// A dynamic_matrix as a source, or a destination, of T.
template <class T>
struct dynamic_view {
  using value_type = std::remove_const_t<T>;

  dynamic_matrix matrix;

  TENON_INLINE T* address(index_t row, index_t col) const {
    if (matrix.is_indexed()) {
      row = matrix.rows[row];
      if (row < 0 || row >= matrix.first.rows) return nullptr;
    }
    return &matrix.first.as<T>()(row, col);
  }
  TENON_INLINE index_t step() const { return matrix.first.col_stride; }
  TENON_INLINE dynamic_view of_problem(index_t problem) const {
    return {matrix.of_problem(problem)};
  }
};

template <class S>
inline constexpr bool is_dynamic = false;
template <class T>
inline constexpr bool is_dynamic<dynamic_view<T>> = true;

/// Whether a source of this type can be a plain strided matrix, whether this one is, and which.
template <class S>
inline constexpr bool may_be_strided = is_dense<S> || is_dynamic<S>;

template <class S>
TENON_INLINE bool is_strided([[maybe_unused]] const S& source) {
  if constexpr (is_dynamic<S>) {
    return !source.matrix.is_indexed();
  } else {
    return is_dense<S>;
  }
}

template <class T>
TENON_INLINE matrix_view<T> strided_form(const batched_view<T>& source) {
  return source.first;
}
template <class T>
TENON_INLINE matrix_view<T> strided_form(const dynamic_view<T>& source) {
  return source.matrix.first.template as<T>();
}

/// One product, a batch, or with `shapes` a group.
struct dynamic_schedule : tile_schedule {
  const problem_shape* shapes = nullptr;

  TENON_INLINE problem_shape shape(index_t problem) const {
    return shapes != nullptr ? shapes[problem] : problem_shape{m, n, k};
  }
};

/// Whether all problems have the schedule's full size.
template <class Schedule>
TENON_HOST_INLINE bool has_one_shape([[maybe_unused]] const Schedule& schedule) {
  if constexpr (std::is_same_v<Schedule, dynamic_schedule>) {
    return schedule.shapes == nullptr;
  } else {
    return is_uniform<Schedule>;
  }
}

}  // namespace detail
TENON_END_NAMESPACE
