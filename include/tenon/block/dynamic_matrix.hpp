// A source or destination whose form is chosen at run time, so that one compiled kernel serves them
// all.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "tenon/block/sources.hpp"
#include "tenon/core/index_list.hpp"

TENON_BEGIN_NAMESPACE

/// How a B lies that was packed for a CPU's micro-kernel: in panels of `cols` columns, with a line
/// for each 32 bits of K. Widths are 0 for any other matrix.
struct panel_format {
  std::uint8_t cols = 0, element_bytes = 0;
  std::uint8_t depth_step = 0;  ///< K is padded to a multiple of it.
  bool is_tf32 = false;

  /// The elements from one panel to the next. A cache line of padding keeps panels in different
  /// sets of the cache.
  TENON_INLINE constexpr index_t stride(index_t k) const {
    const int line = 64 / element_bytes;
    return detail::round_up(detail::round_up(k, depth_step) * cols + line, line);
  }

  TENON_INLINE constexpr index_t offset(index_t k, index_t row, index_t col) const {
    const int word = detail::max(1, 4 / element_bytes);
    return col / cols * stride(k) + (row / word * cols + col % cols) * word + row % word;
  }

  constexpr bool operator==(const panel_format& other) const {
    return cols == other.cols && element_bytes == other.element_bytes &&
           depth_step == other.depth_step && is_tf32 == other.is_tf32;
  }
};

/// A matrix, a batch or a group of them, whose rows may go through an index list.
struct dynamic_matrix {
  /// Of a group, a member that is typical of the layout.
  any_view first;
  int element_bytes = 0;
  index_t batch_bytes = 0;
  /// Unused if its data is null. Rows outside the matrix are zeros, or are dropped.
  index_list rows = {};
  /// A group's members, on the device and on the host.
  const any_view* members = nullptr;
  const any_view* members_on_host = nullptr;
  /// Whether `first` is the transpose of the members, or of what the panels hold.
  bool is_transposed = false;
  panel_format panels = {};

  TENON_INLINE bool in_panels() const { return panels.cols != 0; }
  TENON_INLINE bool is_indexed() const { return rows.data != nullptr; }

  TENON_INLINE bool has_aligned_rows(int bytes) const {
    const auto address = static_cast<std::uint32_t>(reinterpret_cast<std::uintptr_t>(first.data));
    return first.col_stride == 1 &&
           (address | static_cast<std::uint32_t>(first.row_stride) * element_bytes) % bytes == 0;
  }

  /// Writes the offsets, plus `along`, of Count rows that start at `row` and are `step` apart.
  /// Returns a mask of those that are less than `left` on and have a valid index. The others get
  /// row 0's offset, so that loads need no branch.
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
    other.is_transposed = !is_transposed;
    return other;
  }

 private:
  TENON_INLINE dynamic_matrix from(const any_view* table, index_t problem) const {
    dynamic_matrix one = *this;
    one.members = nullptr;
    if (table != nullptr) {
      const any_view member = detail::read_aligned<any_view>(table + problem);
      one.first = is_transposed ? member.transposed() : member;
    } else {
      one.first.data = static_cast<std::byte*>(first.data) + problem * batch_bytes;
    }
    one.first.data = detail::as_global(one.first.data);
    one.rows.data = detail::as_global(rows.data);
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

/// A matrix of its own for each problem. The two tables hold the same views of T, one in the
/// device's memory and one in the host's.
template <class T, class Void>
dynamic_view<T> grouped(const untyped_view<Void>* members, const untyped_view<Void>* on_host) {
  static_assert(std::is_const_v<T> || !std::is_const_v<Void>,
                "tenon::grouped: views of const data need a const T.");
  dynamic_matrix matrix{detail::read_as<any_view>(on_host), int{sizeof(T)}};
  matrix.members = reinterpret_cast<const any_view*>(members);
  matrix.members_on_host = reinterpret_cast<const any_view*>(on_host);
  return {matrix};
}

/// A packed_matrix as a source. A pipeline reads it in place if it was packed for that pipeline's
/// instructions, and by its values otherwise.
template <class T>
struct packed_view {
  using value_type = T;

  dynamic_matrix matrix;

  TENON_INLINE T operator()(index_t row, index_t col) const {
    const any_view& view = matrix.first;
    if (!matrix.in_panels()) return view.as<const T>()(row, col);
    const index_t at = matrix.is_transposed ? matrix.panels.offset(view.cols, col, row)
                                            : matrix.panels.offset(view.rows, row, col);
    // Narrow types are widened to what the CPU has an instruction for.
    using wider = std::conditional_t<std::is_integral_v<T>, std::int16_t, bfloat16>;
    if (matrix.panels.element_bytes == sizeof(T)) return static_cast<const T*>(view.data)[at];
    return matrix.panels.element_bytes == 2 ? convert<T>(static_cast<const wider*>(view.data)[at])
                                            : convert<T>(static_cast<const float*>(view.data)[at]);
  }
};

namespace detail {

template <class S>
using dynamic_member = std::enable_if_t<std::is_same_v<decltype(S::matrix), dynamic_matrix>>;

/// Whether a source describes itself by a member `dynamic_matrix matrix`.
template <class S>
inline constexpr bool is_dynamic = is_detected<dynamic_member, S>;

/// Whether a source of this type can be a plain strided matrix, whether this one is, and which.
template <class S>
inline constexpr bool may_be_strided = is_dense<S> || is_dynamic<S>;

template <class S>
TENON_INLINE bool is_strided([[maybe_unused]] const S& source) {
  if constexpr (is_dynamic<S>) {
    return !source.matrix.is_indexed() && (has_address<S> || !source.matrix.in_panels());
  } else {
    return is_dense<S>;
  }
}

template <class S>
TENON_INLINE auto strided_form(const S& source) {
  if constexpr (!is_dynamic<S>) {
    return source.first;
  } else if constexpr (has_address<S>) {
    return source.matrix.first.template as<std::remove_pointer_t<address_call<S>>>();
  } else {
    return source.matrix.first.template as<const typename S::value_type>();
  }
}

}  // namespace detail
TENON_END_NAMESPACE
