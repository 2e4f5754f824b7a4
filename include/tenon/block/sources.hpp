// Where a product's operands come from, and where its results go.
//
// A source is a copyable object with a `value_type` and one of:
//   value_type operator()(index_t row, index_t col)      any values at all;
//   const value_type* address(index_t row, index_t col)  values in memory; null stands for zeros.
// `address` lets pipelines copy whole runs. Columns are adjacent unless the source has `step()`,
// and a run is a whole row unless it has `run_length()`, at whose multiples a new address is asked
// for. `of_problem(index_t)`, if present, returns the source for one problem of a batch or group.
// A destination is the same, with an `address` that is not const; null drops a row.
//
// A source may also say how it gathers, so that a pipeline can fetch indices ahead of the copies,
// or skip work. Its runs are then multiples of 16 bytes, which zeros fill beyond the matrix's
// columns, K is whole runs, and all sizes fit an int.
//   matrix, row_indices(run)     run s of row r is row row_indices(s)[r] of `matrix`. With several
//                                runs, each list is aligned and padded to 32 indices.
//   matrix, present_rows(...)    the same as a row_list, for a matrix with contiguous rows.
//   layers, layer_count,         run s of row r is row r of matrix layer_of(s) of a batched_view.
//     layer_of(run)              Only layer_of may differ between problems.
//   tensor, window(problem)      the problem's matrix is that window of a tensor_view.
#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

#include "tenon/core/tensor_view.hpp"

TENON_BEGIN_NAMESPACE

/// Matrices of one shape, `batch_stride` elements apart. With a stride of 0 all problems share one.
template <class T>
struct batched_view {
  using value_type = std::remove_const_t<T>;

  matrix_view<T> first;
  index_t batch_stride = 0;

  TENON_INLINE T* address(index_t row, index_t col) const { return &first(row, col); }
  TENON_INLINE index_t step() const { return first.col_stride; }
  TENON_INLINE batched_view of_problem(index_t problem) const {
    batched_view one = *this;
    one.first.data += problem * batch_stride;
    return one;
  }
};

/// Row r is row indices[r] of `matrix`: a gathering source, or a scattering destination. An index
/// outside the matrix, such as -1, gives a row of zeros or drops the row.
template <class T, class Index = std::int32_t>
struct indexed_rows {
  using value_type = std::remove_const_t<T>;

  matrix_view<T> matrix;
  const Index* indices = nullptr;

  TENON_INLINE T* address(index_t row, index_t col) const {
    const auto chosen = static_cast<index_t>(indices[row]);
    return chosen >= 0 && chosen < matrix.rows ? &matrix(chosen, col) : nullptr;
  }
  TENON_INLINE index_t step() const { return matrix.col_stride; }
  TENON_INLINE const Index* row_indices(int /*run*/) const { return indices; }
};

/// `rows` rows, from `first` on, of a tensor's matrix (i, j).
struct tensor_window {
  int i, j, first, rows;
};

/// A source or a destination whose problems lie anywhere in one tensor, as the heads and sequences
/// of attention do. window_of(problem) gives a tensor_window with the rows that the schedule names.
template <class T, class WindowOf>
struct tensor_windows {
  using value_type = std::remove_const_t<T>;

  tensor_view<T> tensor;
  WindowOf window_of;

  TENON_INLINE tensor_window window(index_t problem) const { return window_of(problem); }
  TENON_INLINE matrix_view<T> of_problem(index_t problem) const {
    const tensor_window own = window(problem);
    return {&tensor(own.i, own.j, own.first, 0), own.rows, tensor.sizes[3], tensor.strides[2],
            tensor.strides[3]};
  }
};

/// What present_rows(run, first, count) gives: of those rows, rows[i] has row sources[i] of the
/// matrix in that run, and the others have zeros. `rows` ascends.
struct row_list {
  const std::int32_t *rows, *sources;
  int count;
};

/// A source with rows and columns exchanged. Gathered rows then lie along K of A, or N of B.
template <class Source>
struct transposed_source {
  using value_type = typename Source::value_type;
  Source source;
};

template <class Source>
transposed_source<Source> transposed(const Source& source) {
  return {source};
}

/// A source of floats that may be multiplied with only 11 significant bits of each.
template <class Source>
struct tf32_source {
  static_assert(std::is_same_v<typename Source::value_type, float>,
                "tenon::as_tf32: the source's value_type must be float.");
  using value_type = precision::tf32;
  Source source;
};

template <class Source>
tf32_source<Source> as_tf32(const Source& source) {
  return {source};
}

namespace detail {

template <class S>
using address_call = decltype(std::declval<const S&>().address(index_t{}, index_t{}));
template <class S>
using element_call = decltype(std::declval<const S&>()(index_t{}, index_t{}));
template <class S>
using step_call = decltype(std::declval<const S&>().step());
template <class S>
using run_length_call = decltype(std::declval<const S&>().run_length());
template <class S>
using of_problem_call = decltype(std::declval<const S&>().of_problem(index_t{}));

template <class S>
using row_indices_call = std::enable_if_t<
    std::is_same_v<decltype(std::declval<const S&>().row_indices(0)), const std::int32_t*>>;
template <class S>
using present_rows_call = decltype(std::declval<const S&>().present_rows(0, index_t{}, 0));
template <class S>
using layer_of_call = decltype(std::declval<const S&>().layer_of(0));

template <class S>
using window_call = decltype(std::declval<const S&>().window(index_t{}));

template <class S>
inline constexpr bool has_windows = is_detected<window_call, S>;
template <class S>
inline constexpr bool gathers_rows = is_detected<row_indices_call, S>;
template <class S>
inline constexpr bool lists_rows = is_detected<present_rows_call, S>;
template <class S>
inline constexpr bool picks_layers = is_detected<layer_of_call, S>;
template <class S>
inline constexpr bool has_address = is_detected<address_call, S>;
template <class S>
inline constexpr bool has_runs = is_detected<run_length_call, S>;

template <class S>
inline constexpr bool is_dense = false;
template <class T>
inline constexpr bool is_dense<batched_view<T>> = true;

template <class S>
TENON_INLINE index_t step_of([[maybe_unused]] const S& source) {
  if constexpr (is_detected<step_call, S>) {
    return source.step();
  } else {
    return 1;
  }
}

/// How many of the `wanted` elements from `col` on lie in one run.
template <class S>
TENON_INLINE int run_from([[maybe_unused]] const S& source, [[maybe_unused]] index_t col,
                          int wanted) {
  if constexpr (has_runs<S>) {
    const auto length = static_cast<index_t>(source.run_length());
    return static_cast<int>(min<index_t>(wanted, length - col % length));
  } else {
    return wanted;
  }
}

/// A plain view in the form that pipelines take.
template <class S>
TENON_INLINE S addressable(const S& source) {
  return source;
}
template <class T>
TENON_INLINE batched_view<T> addressable(const matrix_view<T>& view) {
  return {view, 0};
}

template <class S>
TENON_INLINE auto problem_of(const S& source, [[maybe_unused]] index_t problem) {
  if constexpr (is_detected<of_problem_call, S>) {
    return addressable(source.of_problem(problem));
  } else {
    return source;
  }
}

/// What a source is for one of its problems.
template <class S>
using single_problem = decltype(problem_of(std::declval<const S&>(), 0));

template <class S>
TENON_INLINE typename S::value_type element_of(const S& source, index_t row, index_t col) {
  using T = typename S::value_type;
  if constexpr (has_address<S>) {
    const T* const at = source.address(row, col);
    return at != nullptr ? *at : T{};
  } else {
    return convert<T>(source(row, col));
  }
}

/// The elements of one row, whose address is looked up once if it is one run.
template <class S, class = void>
struct line_reader {
  const S& source;
  index_t row;

  TENON_INLINE line_reader(const S& from, index_t line) : source(from), row(line) {}
  TENON_INLINE auto operator()(index_t col) const { return element_of(source, row, col); }
};

template <class S>
struct line_reader<S, std::enable_if_t<has_address<S> && !has_runs<S>>> {
  using T = typename S::value_type;
  const T* first;
  index_t step;

  TENON_INLINE line_reader(const S& from, index_t line)
      : first(from.address(line, 0)), step(step_of(from)) {}
  TENON_INLINE T operator()(index_t col) const {
    return first != nullptr ? first[col * step] : T{};
  }
};

/// What block_output gives: a destination for one problem, and how the pipeline stores to it.
template <class Destination, class Store>
struct declared_output {
  using value_type = typename Destination::value_type;
  Destination destination;
  Store store;

  TENON_INLINE auto* address(index_t row, index_t col) const {
    return destination.address(row, col);
  }
};

template <class D>
inline constexpr bool is_declared = false;
template <class D, class Store>
inline constexpr bool is_declared<declared_output<D, Store>> = true;

template <class D>
TENON_INLINE const auto& undeclared(const D& to) {
  if constexpr (is_declared<D>) {
    return to.destination;
  } else {
    return to;
  }
}

}  // namespace detail

/// A source whose values are converted to T on the way.
template <class T, class Source>
struct converted_source {
  using value_type = T;
  Source source;

  TENON_INLINE T operator()(index_t row, index_t col) const {
    return convert<T>(detail::element_of(source, row, col));
  }
  TENON_INLINE auto of_problem(index_t problem) const {
    const auto one = detail::problem_of(source, problem);
    return converted_source<T, std::remove_const_t<decltype(one)>>{one};
  }
};

template <class T, class Source>
converted_source<T, Source> converted(const Source& source) {
  return {source};
}

TENON_END_NAMESPACE
