// A source as pipelines read it.
#pragma once

#include <type_traits>

#include "tenon/block/dynamic_matrix.hpp"
#include "tenon/block/either.hpp"
#include "tenon/block/sources.hpp"
#include "tenon/core/layout.hpp"
#include "tenon/pipeline/common/tiling.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// Whether an operand's lines run along the axis that its product sums, as a GEMM's K.
enum class orientation : int { k_major, mn_major, either };

/// A flag that is a constant unless the orientation is `either`.
template <orientation Known>
TENON_INLINE constexpr bool is_k_major([[maybe_unused]] bool at_run_time) {
  return Known == orientation::either ? at_run_time : Known == orientation::k_major;
}

/// Calls f(std::bool_constant<k_major>), compiling only what Known allows.
template <orientation Known, class F>
TENON_INLINE void with_orientation([[maybe_unused]] bool k_major, F f) {
  if constexpr (Known != orientation::either) {
    f(std::bool_constant < Known == orientation::k_major > {});
  } else if (k_major) {
    f(std::true_type{});
  } else {
    f(std::false_type{});
  }
}

/// An input as lines that are contiguous, or quick to read along. A K-major one has a line for each
/// row of A or column of B. An MN-major one has a line for each k.
template <class Lines, orientation Known = orientation::either>
struct operand {
  using lines_type = Lines;
  using value_type = typename Lines::value_type;
  static constexpr orientation known = Known;

  Lines lines;
  bool k_major;
  bool is_second = false;  ///< Of an `either`.

  TENON_INLINE auto of_problem(index_t problem) const {
    return operand<single_problem<Lines>, Known>{problem_of(lines, problem), k_major, is_second};
  }
};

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

/// RowsAlongK is true for A, and false for B. Only a strided source chooses its orientation at run
/// time.
template <bool RowsAlongK, class Source>
TENON_HOST_INLINE auto make_operand(const Source& source) {
  using element = typename Source::value_type;
  if constexpr (is_dense<decltype(addressable(source))>) {
    const matrix_view<const element> view = addressable(source).first;
    const bool by_columns = lies_by_columns(view);
    return operand<batched_view<const element>>{
        {by_columns ? view.transposed() : view, addressable(source).batch_stride},
        RowsAlongK != by_columns};
  } else if constexpr (is_dynamic<Source>) {
    const dynamic_matrix& matrix = source.matrix;
    const bool by_columns = !matrix.is_indexed() && lies_by_columns(matrix.first);
    return operand<Source>{{by_columns ? matrix.transposed() : matrix},
                           RowsAlongK != by_columns,
                           !std::is_same_v<element, first_of<element>> &&
                               matrix.first.type == matrix_type_of<second_of<element>>};
  } else {
    static_assert(has_address<Source> || is_detected<element_call, Source> ||
                      is_detected<of_problem_call, Source>,
                  "tenon::for_each_tile: a source needs a const operator()(row, col), or a const "
                  "address(row, col) that returns a pointer.");
    constexpr orientation known = RowsAlongK ? orientation::k_major : orientation::mn_major;
    return operand<Source, known>{source, RowsAlongK};
  }
}

template <bool RowsAlongK, class Source>
TENON_HOST_INLINE auto make_operand(const transposed_source<Source>& source) {
  return make_operand<!RowsAlongK>(source.source);
}

template <bool RowsAlongK, class Source>
TENON_HOST_INLINE auto make_operand(const tf32_source<Source>& source) {
  return make_operand<RowsAlongK>(source.source);
}

template <class Inputs, int... Indices>
TENON_HOST_INLINE auto make_operands(const Inputs& all,
                                     std::integer_sequence<int, Indices...> /*indices*/) {
  return tuple<decltype(make_operand<element_t<Indices, Inputs>::axes::is_a>(
      get<Indices>(all).source))...>{
      {make_operand<element_t<Indices, Inputs>::axes::is_a>(get<Indices>(all).source)}...};
}

/// The tuple of a call's operands.
template <class Call>
TENON_HOST_INLINE auto operands_of(const Call& call) {
  return make_operands(call.inputs, std::make_integer_sequence<int, Call::spec::layout::count>{});
}

/// The type that an input multiplies as.
template <class Spec, int Input>
using factor_of =
    std::conditional_t<Spec::layout::template at<Input>::is_a, typename Spec::A, typename Spec::B>;

/// The way to store of a pipeline that has no TMA.
struct no_tma_store {
  TENON_INLINE static void settle() {}
  template <class T, class... Arguments>
  TENON_INLINE static bool try_store(const Arguments&... /*arguments*/) {
    return false;
  }
};

/// A declared output, for one problem.
template <int Index, class Outputs, class Store = no_tma_store>
TENON_INLINE auto output_of(const Outputs& all, index_t problem, const Store& store = {}) {
  static_assert(Index >= 0 && Index < Outputs::size,
                "tenon::block_output: for_each_tile's outputs(...) has no destination there.");
  const auto one = problem_of(addressable(get<Index>(all)), problem);
  return declared_output<std::remove_const_t<decltype(one)>, Store>{one, store};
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

/// The part of an operand that one slab holds, in lines and elements along them.
struct slab_bounds {
  index_t line, offset;
  int lines, length;
};

/// From its rows of A or columns of B, and its part of the axis that the product sums.
TENON_INLINE slab_bounds bounds_of(bool k_major, span outer, span inner) {
  return k_major ? slab_bounds{outer.first, inner.first, outer.count, inner.count}
                 : slab_bounds{inner.first, outer.first, inner.count, outer.count};
}

}  // namespace detail
TENON_END_NAMESPACE
