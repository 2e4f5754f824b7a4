// Tiles that a work-group holds, and the calls on them. All its work-items make each call together.
#pragma once

#include <type_traits>

#include "tenon/block/inputs.hpp"
#include "tenon/block/schedule.hpp"
#include "tenon/block/sources.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

template <class T>
using col_axis_of = constant<T::col_axis>;
template <class T>
inline constexpr bool is_accumulator = is_detected<col_axis_of, T>;

template <class T>
using axes_member = typename T::axes;

/// The axes of a product's operand, which is a slab of an input or an accumulator.
template <class T>
TENON_INLINE constexpr auto operand_axes() {
  if constexpr (is_accumulator<T>) {
    return input_axes<axis::m, T::col_axis>{};
  } else if constexpr (is_detected<axes_member, T>) {
    return typename T::axes{};
  } else {
    return input_axes<0, 0>{};
  }
}

/// A warp of 16 rows can hold this many bytes of each, in 192 registers a thread.
inline constexpr int most_accumulator_bytes = 1536;

template <class Group, int Cols, class Sum>
TENON_INLINE constexpr bool check_accumulator() {
  static_assert(Cols == axis::n || (Group::owns_rows && (Cols == axis::k || is_fixed_width(Cols))),
                "tenon: a block_accumulator's columns are axis::n or, if an input has a fixed "
                "width, also axis::k or a multiple of 16.");
  static_assert(ends_at_n(Cols) || Cols * int{sizeof(Sum)} <= most_accumulator_bytes,
                "tenon: this block_accumulator needs more registers than a work-group has. It may "
                "have 384 columns, or 192 of double.");
  return true;
}

template <class Item>
TENON_INLINE void refuse_product_after_merge(const Item& item) {
  item.fail("tenon::for_each_tile: a body with allows_split_k may not multiply after a wait.");
}

template <bool Adds, class Group, class Sum, class A, class B>
TENON_INLINE void multiply_blocks(Group& group, Sum& sum, const A& a, const B& b) {
  using left = decltype(operand_axes<A>());
  using right = decltype(operand_axes<B>());
  // Each rule assumes the ones before it, so that one mistake gives one message.
  constexpr bool roles = is_accumulator<Sum> && left::is_a && !right::is_a && right::rows != 0;
  constexpr bool sizes = !roles || (left::inner == right::inner &&
                                    decltype(operand_axes<Sum>())::cols == right::outer);
  constexpr bool rows = !roles || !sizes || !is_accumulator<A> || Group::owns_rows;
  static_assert(roles,
                "tenon: block_mad and block_mul take (group, sum, a, b). sum is a "
                "block_accumulator, a is an input with axis::m or an accumulator, and b is an "
                "input without axis::m. Check their order.");
  static_assert(sizes,
                "tenon: in block_mad and block_mul, a's columns must be the axis of b's rows, and "
                "the accumulator's columns that of b's: block_accumulator<Group, that axis>.");
  static_assert(rows,
                "tenon: an accumulator can be a product's A only where sub-groups own whole rows. "
                "Give an input a fixed width, as in streamed<axis::k, 128>(b).");
  if constexpr (roles && sizes && rows) sum.template multiply<Adds>(group, a, b);
}

template <class Sum>
using own_loop_of = std::enable_if_t<Sum::product_type::has_own_loop>;

template <class F, class Value>
using element_result = decltype(std::declval<F&>()(std::declval<Value>(), index_t{}, index_t{}));
template <class F>
using plain_call = decltype(&F::operator());

/// Whether f takes a copy of the element, and returns a result that nothing would use.
template <class F, class Value>
TENON_INLINE constexpr bool returns_a_changed_copy() {
  if constexpr (is_detected<plain_call, F>) {
    if constexpr (is_detected<element_result, F, Value>)
      return !std::is_void_v<element_result<F, Value>>;
  }
  return false;
}

template <class Destination>
TENON_INLINE constexpr bool is_destination() {
  if constexpr (!is_accumulator<Destination>) {
    using one = single_problem<decltype(addressable(std::declval<Destination>()))>;
    if constexpr (has_address<one>)
      return !std::is_const_v<std::remove_pointer_t<address_call<one>>>;
  }
  return false;
}

/// It reads no memory, so a pipeline may also call it beyond the tile's edge.
struct identity_epilogue {
  template <class T>
  TENON_INLINE T operator()(T sum, index_t /*row*/, index_t /*col*/) const {
    return sum;
  }
};

}  // namespace detail

/// The sums of the tile's rows by Cols, starting at zero. Cols is axis::n, axis::k or a fixed
/// width, and Group is the type that for_each_tile gives its body. The `value_type` is double for
/// double, int32_t for integers, and otherwise float.
///
/// It is also the joint_matrix of this sub-group's subtile, from block_wait to the next product.
template <class Group, int Cols = axis::n>
using block_accumulator = typename Group::template accumulator<Cols>;

/// sum += a·b. It may return before it has finished. An accumulator as `a` is first converted to
/// the inputs' type.
template <class Group, class Sum, class A, class B>
TENON_INLINE void block_mad(Group& group, Sum& sum, const A& a, const B& b) {
  detail::multiply_blocks<true>(group, sum, a, b);
}

/// The same for each step of two streamed inputs. A GPU's pipeline then owns the loop, and keeps it
/// tighter than one of yours.
template <class Group, class Sum, class Stages>
TENON_INLINE void block_mad(Group& group, Sum& sum, Stages& stages) {
  if constexpr (detail::is_detected<detail::own_loop_of, Sum>) {
    if (sum.multiply_steps(group)) return;
  }
  for (auto stage : stages) block_mad(group, sum, stage.a, stage.b);
}

/// sum = a·b, in the same way.
template <class Group, class Sum, class A, class B>
TENON_INLINE void block_mul(Group& group, Sum& sum, const A& a, const B& b) {
  detail::multiply_blocks<false>(group, sum, a, b);
}

/// Waits for the accumulators' products, and adds the parts of a split K. Returns false if another
/// work-group is left with the total. The calls below begin with this one.
template <class Group, class... Sums>
TENON_INLINE bool block_wait(Group& group, Sums&... sums) {
  constexpr bool fits = sizeof...(Sums) != 0 && (detail::is_accumulator<Sums> && ...);
  static_assert(fits, "tenon::block_wait takes (group, accumulators...).");
  bool holds_total = true;
  if constexpr (fits) ((holds_total &= sums.wait(group)), ...);
  return holds_total;
}

/// Where this sub-group's subtile starts in the problem, and how much of the tile lies from there
/// on. What lies beyond holds anything.
template <class Group, class Sum>
TENON_INLINE block_tile block_subtile(const Group& group, const Sum& /*sum*/) {
  return group.template subtile<Sum::col_axis>();
}

/// The destination that was given to `outputs` in that place, for this tile's problem.
template <int Index, class Group>
TENON_INLINE auto block_output(const Group& group) {
  return group.template output<Index>();
}

/// Calls f(sum&, row, col) once for each element of the tile, in the problem's coordinates.
template <class Group, class Sum, class F>
TENON_INLINE void block_apply(Group& group, Sum& sum, F f) {
  static_assert(detail::is_accumulator<Sum>, "tenon::block_apply takes (group, accumulator, f).");
  if constexpr (detail::is_accumulator<Sum>) {
    using T = typename Sum::value_type;
    constexpr bool fits = detail::is_detected<detail::element_result, F, T&> &&
                          !detail::returns_a_changed_copy<F, T>();
    static_assert(fits,
                  "tenon::block_apply: f must take (T& sum, index_t row, index_t col), where T is "
                  "the accumulator's value_type, and change the sum through that reference.");
    if constexpr (fits) {
      if (sum.wait(group)) sum.apply(group, f);
    }
  }
}

/// destination(row, col) = f(sum, row, col), converted, for each element of the tile. f may
/// read the place that it is about to replace, but no other result.
template <class Group, class Sum, class Destination, class F>
TENON_INLINE void block_store(Group& group, Sum& sum, const Destination& destination, F f) {
  constexpr bool roles = detail::is_accumulator<Sum> && detail::is_destination<Destination>();
  static_assert(roles,
                "tenon::block_store takes (group, accumulator, destination, f). A destination is a "
                "view of writable memory, or has address(row, col).");
  if constexpr (roles) {
    using T = typename Sum::value_type;
    constexpr bool callable = detail::is_detected<detail::element_result, F, const T&>;
    if constexpr (callable) {
      constexpr bool returns = !std::is_void_v<detail::element_result<F, const T&>>;
      static_assert(returns, "tenon::block_store: f must return the value to store.");
      if constexpr (returns) {
        sum.store(group, detail::problem_of(detail::addressable(destination), group.tile().problem),
                  f);
      }
    }
    static_assert(callable,
                  "tenon::block_store: f must take (T sum, index_t row, index_t col), where T is "
                  "the accumulator's value_type, and return the value to store.");
  }
}

/// Has the last product write the sums to `to` itself, which saves a CPU a pass over them. Returns
/// false, having done nothing, where it cannot.
template <class Group, class Sum>
TENON_INLINE bool block_try_store(Group& group, Sum& sum,
                                  const matrix_view<typename Sum::value_type>& to) {
  return sum.try_store(group, to);
}

template <class Group, class Sum, class Destination>
TENON_INLINE void block_store(Group& group, Sum& sum, const Destination& destination) {
  if constexpr (detail::is_accumulator<Sum> && detail::is_destination<Destination>()) {
    const auto one = detail::problem_of(detail::addressable(destination), group.tile().problem);
    if constexpr (std::is_same_v<std::decay_t<decltype(detail::undeclared(one))>,
                                 batched_view<typename Sum::value_type>>) {
      if (block_try_store(group, sum, detail::undeclared(one).first)) return;
    }
  }
  block_store(group, sum, destination, detail::identity_epilogue{});
}

/// For an epilogue whose options are run-time values. Calls f(patch) on pieces of the tile, which
/// stay in registers or in L1 from one of the patch's passes to the next. The sums are used up.
template <class Group, class Sum, class F>
TENON_INLINE void block_for_each_patch(Group& group, Sum& sum, F f) {
  sum.for_each_patch(group, f);
}

TENON_END_NAMESPACE
