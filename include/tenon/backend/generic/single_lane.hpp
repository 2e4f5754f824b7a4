// Element-wise loops and reductions over a row-major tile that one lane holds whole.
//
// At -O2, g++ vectorises a loop only if its length is a constant multiple of the vector's, it makes
// no call, and it needs no run-time test for overlap. So these loops go in runs of a fixed length,
// are flattened, and take the tile through a restrict pointer. They make no promise about the
// caller's function, which may carry a value from one element to the next.
#pragma once

#include <type_traits>
#include <utility>

#include "tenon/backend/generic/fragment.hpp"
#include "tenon/backend/generic/operations.hpp"

#ifdef TENON_CPU_PASS
#include "tenon/backend/cpu/simd.hpp"
#endif

TENON_BEGIN_NAMESPACE
namespace detail {

/// A row-major block of memory. Each extent is an int or a constant<>.
template <class T, class Rows, class Cols>
struct row_view {
  T* data;
  index_t stride;
  Rows rows;
  Cols cols;

  TENON_INLINE T* row(int number) const { return data + number * stride; }

  /// The part inside this view of the block of `height` by `width` at (top, left).
  TENON_INLINE row_view<T, int, int> block(int top, int left, int height, int width) const {
    height = min(height, rows - top);
    width = min(width, cols - left);
    if (height <= 0 || width <= 0) return {data, stride, 0, 0};
    return {row(top) + left, stride, height, width};
  }
};

template <class T, class Rows, class Cols>
TENON_INLINE row_view<T, Rows, Cols> view_rows(T* data, index_t stride, Rows rows, Cols cols) {
  return {data, stride, rows, cols};
}

template <class T, int MaxRows, int MaxCols>
struct memory_fragment;

template <class Fragment>
inline constexpr bool is_in_memory = false;
template <class T, int MaxRows, int MaxCols>
inline constexpr bool is_in_memory<memory_fragment<T, MaxRows, MaxCols>> = true;
template <class Fragment>
inline constexpr bool is_in_memory<const Fragment> = is_in_memory<Fragment>;

/// Whether rows_of takes the fragment. A B tile that interleaves its rows is not row-major.
template <class Fragment>
inline constexpr bool is_row_major = is_in_memory<Fragment>;
template <class T, class Map, int Rows, int Cols>
inline constexpr bool is_row_major<fragment<T, Map, Rows, Cols>> =
    Map::lanes == 1 && Map::row_map::run == 1;
template <class Fragment>
inline constexpr bool is_row_major<const Fragment> = is_row_major<Fragment>;

/// The size of AVX-512's register file. A tile that might fit must not reach the flattened loops,
/// since those may be real calls.
inline constexpr int register_file_bytes = 2048;

/// Whether an operation on these fragments should use the loops below.
template <class... Fragments>
inline constexpr bool uses_row_loops =
    (is_row_major<Fragments> && ...) &&
    ((is_in_memory<Fragments> || sizeof(Fragments) > register_file_bytes) || ...);

/// A fragment's elements, without its padding.
template <class Fragment>
TENON_INLINE auto rows_of(Fragment& tile) {
  if constexpr (is_in_memory<Fragment>) {
    using T = typename Fragment::value_type;
    using element = std::conditional_t<std::is_const_v<Fragment>, const T, T>;
    return view_rows<element>(tile.data, tile.stride, tile.used_rows, tile.used_cols);
  } else {
    return view_rows(&tile.registers[0], Fragment::local_cols, constant<Fragment::rows>{},
                     constant<Fragment::cols>{});
  }
}

template <class First, class Second>
TENON_INLINE auto shorter(First first, [[maybe_unused]] Second second) {
  if constexpr (std::is_same_v<First, int> || std::is_same_v<Second, int>) {
    return min<int>(first, second);
  } else {
    return constant<min(First::value, Second::value)>{};
  }
}

/// How many floats, and how many bytes, fill the widest vector.
inline constexpr int short_run = 16;
inline constexpr int long_run = 64;

/// A run as an array. g++ forgets `restrict` against a named variable that f has captured, but it
/// knows that an array cannot lie inside a smaller object.
template <int Length, class T>
TENON_INLINE auto& as_array(T* first) {
  return *reinterpret_cast<T(*)[Length]>(first);
}

/// Stands for the second tile in a loop over one.
struct no_tile {};

/// f works on copies of the elements, so that a conditional write needs no masked store.
template <int Length, class T, class U, class F>
TENON_INLINE void visit_run(T* x_row, [[maybe_unused]] U* y_row, [[maybe_unused]] int row, int col,
                            F& f) {
  auto& xs = as_array<Length>(x_row + col);
  for (int i = 0; i < Length; ++i) {
    auto x = xs[i];
    if constexpr (std::is_same_v<U, no_tile>) {
      f(x, row, col + i);
    } else {
      auto& ys = as_array<Length>(y_row + col);
      auto y = ys[i];
      f(x, y);
      if constexpr (!std::is_const_v<U>) ys[i] = y;
    }
    if constexpr (!std::is_const_v<T>) xs[i] = x;
  }
}

/// No lambda may capture the two pointers: under nvcc, g++ then loses their `restrict`.
template <class T, class U, class Rows, class Cols, class F>
TENON_FLATTEN void restricted_loop(T* __restrict__ xs, index_t x_stride, U* __restrict__ ys,
                                   index_t y_stride, Rows rows, Cols cols, F f) {
  for (int row = 0; row < rows; ++row) {
    T* const x_row = xs + row * x_stride;
    U* const y_row = ys + row * y_stride;
    int col = 0;
    // Not `col + run <= cols`: Intel's CPU compiler for SYCL can run such a loop once too often.
    for (; col <= cols - long_run; col += long_run) visit_run<long_run>(x_row, y_row, row, col, f);
    for (; col <= cols - short_run; col += short_run)
      visit_run<short_run>(x_row, y_row, row, col, f);
    for (; col < cols; ++col) visit_run<1>(x_row, y_row, row, col, f);
  }
}

/// Calls f(element&, row, col) for each element. f must not reach the view in any other way.
template <class View, class F>
TENON_INLINE void for_each_element(const View& view, F f) {
  restricted_loop(view.data, view.stride, static_cast<no_tile*>(nullptr), 0, view.rows, view.cols,
                  f);
}

/// Calls f(x&, y&) at each place that both views have. They are the same memory, or do not overlap.
template <class First, class Second, class F>
TENON_INLINE void for_each_pair(const First& xs, const Second& ys, F f) {
  const auto rows = shorter(xs.rows, ys.rows);
  const auto cols = shorter(xs.cols, ys.cols);
  if constexpr (std::is_same_v<const std::remove_pointer_t<decltype(xs.data)>,
                               const std::remove_pointer_t<decltype(ys.data)>>) {
    if (xs.data == ys.data) {
      return for_each_element(view_rows(xs.data, xs.stride, rows, cols),
                              [&](auto& x, int /*row*/, int /*col*/)
                                  TENON_INLINE_LAMBDA { f(x, x); });
    }
  }
  restricted_loop(xs.data, xs.stride, ys.data, ys.stride, rows, cols, f);
}

/// Combines the first 2·Half values of `partial` as a tree, of which each level is one vector.
template <int Half, class T, class Operation>
TENON_INLINE T reduce_tree(const T* partial, Operation& operation) {
  if constexpr (Half == 0) {
    return partial[0];
  } else {
    T next[Half];
    for (int i = 0; i < Half; ++i) next[i] = operation(partial[i], partial[Half + i]);
    return reduce_tree<Half / 2>(next, operation);
  }
}

/// Combines convert(element) over `count` elements, a multiple of short_run.
template <class T, class From, class Convert, class Operation>
TENON_INLINE T reduce_runs(const From* from, int count, Convert convert, Operation& operation) {
#ifdef TENON_CPU_PASS
  // In explicit vectors, since g++ -O3 unrolls the loops below before it can vectorise them.
  if constexpr (is_own_operation<Operation> && std::is_same_v<T, From> &&
                std::is_floating_point_v<T>) {
    simd<T> partial = simd_load(from);
    for (int i = simd_width<T>; i < count; i += simd_width<T>)
      partial = operation(partial, simd_load(from + i));
    return simd_reduce<simd_width<T> / 2>(partial, operation,
                                          std::make_integer_sequence<int, simd_width<T>>{});
  }
#endif
  T partial[short_run];
  for (int i = 0; i < short_run; ++i) partial[i] = convert(from[i]);
  for (int first = short_run; first < count; first += short_run) {
    for (int i = 0; i < short_run; ++i)
      partial[i] = operation(partial[i], convert(from[first + i]));
  }
  return reduce_tree<short_run / 2>(partial, operation);
}

/// totals[row] = the combination of convert(element) over each row. Empty rows have no total.
template <class T, class View, class Convert, class Operation>
TENON_INLINE void reduce_rows(T* totals, const View& view, Convert convert, Operation& operation) {
  if (view.cols <= 0) return;
  const int in_runs = view.cols / short_run * short_run;
  for (int row = 0; row < view.rows; ++row) {
    const auto* const from = view.row(row);
    // An operation has no identity, so the first elements start the totals.
    T total = in_runs == 0 ? convert(from[0]) : reduce_runs<T>(from, in_runs, convert, operation);
    for (int col = max(in_runs, 1); col < view.cols; ++col)
      total = operation(total, convert(from[col]));
    totals[row] = total;
  }
}

template <class T, class View, class Convert, class Operation>
TENON_FLATTEN void reduce_many_rows(T* totals, View view, Convert convert, Operation& operation) {
  reduce_rows(totals, view, convert, operation);
}

/// The same for each column.
template <class T, class View, class Convert, class Operation>
TENON_INLINE void reduce_columns(T* totals, const View& view, Convert convert,
                                 Operation& operation) {
  if (view.rows <= 0) return;
  restricted_loop(totals, 0, view.data, 0, constant<1>{}, view.cols,
                  [&](T& total, const auto& x) TENON_INLINE_LAMBDA { total = convert(x); });
  restricted_loop(totals, 0, view.row(1), view.stride, view.rows - 1, view.cols,
                  [&](T& total, const auto& x)
                      TENON_INLINE_LAMBDA { total = operation(total, convert(x)); });
}

}  // namespace detail
TENON_END_NAMESPACE
