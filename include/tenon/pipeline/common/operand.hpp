// A source as pipelines read it.
#pragma once

#include <type_traits>

#include "tenon/block/dynamic_matrix.hpp"
#include "tenon/block/either.hpp"
#include "tenon/block/sources.hpp"
#include "tenon/core/layout.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// A or B as lines that are quick to read along. If k_major, there is a line for each row of A or
/// column of B, and it runs along K; otherwise there is a line for each k.
template <class Lines>
struct operand {
  using lines_type = Lines;
  using value_type = typename Lines::value_type;

  Lines lines;
  bool k_major;
  bool is_second = false;  ///< Of an `either`.

  TENON_INLINE auto of_problem(index_t problem) const {
    return operand<decltype(problem_of(lines, problem))>{problem_of(lines, problem), k_major,
                                                         is_second};
  }
};

template <class Operand>
inline constexpr bool is_dynamic_operand = false;
template <class T>
inline constexpr bool is_dynamic_operand<operand<dynamic_view<T>>> = true;

/// Whether a view's elements are closest down its columns. A stride of 0 says nothing about that,
/// nor does that of an axis with one element, unless it is 1.
template <class View>
TENON_HOST_INLINE bool lies_by_columns(const View& view) {
  const auto distance = [](index_t stride, index_t extent) TENON_INLINE_LAMBDA {
    return stride == 0 || (extent == 1 && stride != 1) ? highest_value<index_t>
                                                       : max(stride, -stride);
  };
  const index_t down = distance(view.row_stride, view.rows);
  const index_t across = distance(view.col_stride, view.cols);
  return down < across || (down == across && view.rows > view.cols);
}

/// `rows_along_k` is true for A, and false for B.
template <class Source>
TENON_HOST_INLINE operand<Source> make_operand(const Source& source, bool rows_along_k) {
  static_assert(has_address<Source> || is_detected<element_call, Source> ||
                    is_detected<of_problem_call, Source>,
                "tenon::for_each_tile: a source needs a const operator()(row, col), or a const "
                "address(row, col) that returns a pointer.");
  return {source, rows_along_k};
}

template <class T>
TENON_HOST_INLINE operand<batched_view<const T>> make_operand(const batched_view<T>& source,
                                                              bool rows_along_k) {
  const matrix_view<const T> view = source.first;
  const bool by_columns = lies_by_columns(view);
  return {{by_columns ? view.transposed() : view, source.batch_stride}, rows_along_k != by_columns};
}

template <class T>
TENON_HOST_INLINE operand<batched_view<const T>> make_operand(const matrix_view<T>& source,
                                                              bool rows_along_k) {
  return make_operand(addressable(source), rows_along_k);
}

template <class T>
TENON_HOST_INLINE operand<dynamic_view<T>> make_operand(const dynamic_view<T>& source,
                                                        bool rows_along_k) {
  using element = std::remove_const_t<T>;
  const dynamic_matrix& matrix = source.matrix;
  const bool by_columns = !matrix.is_indexed() && lies_by_columns(matrix.first);
  return {{by_columns ? matrix.transposed() : matrix},
          rows_along_k != by_columns,
          !std::is_same_v<element, first_of<element>> &&
              matrix.first.type == matrix_type_of<second_of<element>>};
}

template <class Source>
TENON_HOST_INLINE auto make_operand(const transposed_source<Source>& source, bool rows_along_k) {
  return make_operand(source.source, !rows_along_k);
}

template <class Source>
TENON_HOST_INLINE auto make_operand(const tf32_source<Source>& source, bool rows_along_k) {
  return make_operand(source.source, rows_along_k);
}

/// An element of an operand of T, in the type of its sums.
template <class T, class Stored>
TENON_INLINE sum_type<T> as_factor(Stored x) {
  if constexpr (std::is_same_v<T, precision::tf32>) {
    return round_to_tf32(x);
  } else {
    return convert<sum_type<T>>(x);
  }
}

/// The part of an operand that one stage takes, in the operand's own terms.
struct slab_bounds {
  index_t line, offset;
  int lines, length;
};

/// `count` rows of A or columns of B from `first`, by `depth` of K from `k`.
TENON_INLINE slab_bounds bounds_of(bool k_major, index_t first, int count, index_t k, int depth) {
  return k_major ? slab_bounds{first, k, count, depth} : slab_bounds{k, first, depth, count};
}

}  // namespace detail
TENON_END_NAMESPACE
