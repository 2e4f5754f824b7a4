// A CPU's sums for one tile: a block that stays in cache, over which the micro-kernel runs.
#pragma once

#include <cstring>
#include <utility>

#include "tenon/block/accumulator.hpp"
#include "tenon/matrix/joint_matrix.hpp"
#include "tenon/pipeline/cpu/decoding.hpp"
#include "tenon/pipeline/cpu/group.hpp"
#include "tenon/pipeline/cpu/macrokernel.hpp"
#include "tenon/pipeline/cpu/plan.hpp"
#include "tenon/pipeline/cpu/row_epilogue.hpp"
#include "tenon/pipeline/cpu/sparse_macrokernel.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

template <class Microkernel, class Sum>
void multiply_once_compiled(int rows, int cols, const slab_of_rows& a, const slab_of_panels& b,
                            const block_of_sums<Sum>& earlier, const block_of_sums<Sum>& to) {
  multiply_slabs<Microkernel>(rows, cols, a, b, earlier, to);
}

/// Its block has a row for each of the tile's, and a spare one.
///
/// A body that allows split K touches its sums only at the end. So its block is never zeroed, and
/// its last product is deferred, so that a plain store can have it written to the destination.
template <class Group, int Cols>
class cpu_accumulator : public joint_matrix<typename Group::sub_group, typename Group::sum,
                                            use::accumulator, Group::memory_type::largest.rows,
                                            Group::memory_type::largest.extent(Cols)> {
  using Sum = typename Group::sum;
  using block = typename Group::memory_type::template block<Cols>;
  static constexpr bool is_lazy = Group::may_split;
  static constexpr bool defers = is_lazy && Group::memory_type::may_defer;
  static_assert(check_accumulator<Group, Cols, Sum>());

 public:
  static constexpr int col_axis = Cols;

  TENON_HOST_INLINE explicit cpu_accumulator(Group& group)
      : block_(group.memory), merges_(Group::may_split && !group.has_accumulator) {
    group.has_accumulator = true;
    sums() = {
        block_.data(), block_.stride(), group.tile().rows,
        Cols == axis::n || ends_at_n(Cols) ? group.tile().cols : group.memory.size.extent(Cols)};
    if (!merges_) clear();
  }
  cpu_accumulator(const cpu_accumulator&) = delete;
  cpu_accumulator& operator=(const cpu_accumulator&) = delete;
  ~cpu_accumulator() = default;

  TENON_HOST_INLINE auto& sums() { return access::data(*this); }
  TENON_HOST_INLINE const auto& sums() const { return access::data(*this); }

  template <bool Adds, class A, class Microkernel, class Axes>
  TENON_HOST_INLINE void multiply(Group& group, const A& a,
                                  const panel_slab<Microkernel, Axes>& b) {
    if (merges_ && merged_) refuse_product_after_merge(group.item());
    if constexpr (defers) catch_up();
    if constexpr (Cols == axis::k) sums().used_cols = group.cursor.depth();
    if constexpr (!Adds) empty_ = true, has_excess_ = false;
    if constexpr (is_accumulator<A>) {
      add_accumulator<Microkernel>(group, a, b);
    } else if constexpr (is_listed<A>) {
      if (empty_) clear();
      add_listed_rows<Microkernel>(group.tile(), a, b, own(0));
    } else {
      if constexpr (defers) {
        if (merges_ && a.is_last && !a.flipped && group.splits.splits == 1 &&
            Microkernel::writes_exactly(sums().used_rows, sums().used_cols)) {
          deferred_ = &multiply_once_compiled<Microkernel, Sum>;
          deferred_a_ = a;
          deferred_b_ = b;
          return;
        }
      }
      add<Microkernel>(a, b);
    }
  }

  template <bool Adds, class AxesOfA, class Axes>
  void multiply(Group& group, const row_slab<AxesOfA>& a, const code_slab<Axes>& b) {
    if (merges_ && merged_) refuse_product_after_merge(group.item());
    multiply_codes({sums().used_rows, sums().used_cols, a.steps, static_cast<const float*>(a.data),
                    a.stride, b, sums().data, sums().stride, Adds && !empty_});
    empty_ = false;
  }

  /// The product stays deferred, in case the sums are wanted again.
  TENON_HOST_INLINE bool try_store([[maybe_unused]] Group& group,
                                   [[maybe_unused]] const matrix_view<Sum>& to) {
    if constexpr (defers) {
      if (deferred_ == nullptr || to.col_stride != 1) return false;
      const block_tile& tile = group.tile();
      deferred_(tile.rows, tile.cols, deferred_a_, deferred_b_, earlier(0),
                {&to(tile.row, tile.col), to.row_stride});
      return true;
    }
    return false;
  }

  bool wait([[maybe_unused]] Group& group) {
    if constexpr (is_lazy) {
      if (!merges_ || merged_) return holds_total_;
      merged_ = true;
      if constexpr (defers) catch_up();
      if (empty_) clear();
      remove_excess();
      const int cols = sums().used_cols;
      holds_total_ = group.splits.template combine<1, 1>(group.item(), group.job, 0, [&](auto f) {
        for (int row = 0; row < sums().used_rows; ++row) {
          vector_loop(0, cols,
                      [f, values = own(row).data, first = row * index_t{cols}](index_t col)
                          TENON_INLINE_LAMBDA { f(values + col, first + col); });
        }
      });
    }
    return holds_total_;
  }

  template <class F>
  void apply(Group& group, F& f) {
    const block_tile tile = group.template subtile<Cols>();
    for_each_element(view_rows(sums().data, sums().stride, tile.rows, tile.cols),
                     [&f, tile](Sum& value, int row, int col)
                         TENON_INLINE_LAMBDA { f(value, tile.row + row, tile.col + col); });
  }

  template <class Destination, class F>
  void store(Group& group, const Destination& to, F f) {
    if (!wait(group)) return;
    row_epilogue<Sum>{group.template subtile<Cols>(), sums().data, sums().stride}.store_by_place(
        undeclared(to), f);
  }

  /// A real call, so that all micro-kernels share one copy of f. The patches follow the strips of a
  /// deferred product, while their sums are in L1, and their stores drain behind the next strip.
  template <class F>
  TENON_NO_INLINE void for_each_patch(Group& group, const F& f) {
    const block_tile tile = group.template subtile<Cols>();
    // Sixteen rows fill a cache line of a column-major result.
    const int height = tile.cols <= 256 ? 4096 / tile.cols & -16 : max(1, 2048 / tile.cols);
    int row = 0;
    const auto finish = [&](int end) __attribute__((noinline)) {
      for (; min(row + height, tile.rows) <= end && row < end; row += height) {
        row_epilogue<Sum> patch{
            {tile.problem, tile.row + row, tile.col, min(height, tile.rows - row), tile.cols},
            own(row).data,
            sums().stride};
        f(patch);
      }
    };
    if constexpr (defers) {
      const function_ref<int> on_rows = finish;
      if (!has_excess_) catch_up(&on_rows);
    }
    if (wait(group)) finish(tile.rows);
  }

 private:
  block_of_sums<Sum> own(int row) const {
    return {sums().data + row * sums().stride, sums().stride};
  }
  block_of_sums<Sum> earlier(int row) const {
    return {empty_ ? nullptr : own(row).data, sums().stride};
  }

  /// Whole vectors, and the spare row too.
  void clear() {
    const int cols = round_up(sums().used_cols, 64 / int{sizeof(Sum)});
    for (int row = 0; row <= sums().used_rows; ++row)
      vector_loop(0, cols, [to = own(row).data](index_t i) TENON_INLINE_LAMBDA { to[i] = Sum{}; });
    empty_ = false;
  }

  template <class Microkernel>
  TENON_HOST_INLINE void add(const slab_of_rows& a, const slab_of_panels& b) {
    multiply_once_compiled<Microkernel>(sums().used_rows, sums().used_cols, a, b, earlier(0),
                                        own(0));
    if constexpr (sizeof(typename Microkernel::left) == 1) {
      if (a.flipped) sum_excess<Microkernel>(a.steps, b);
      if (!merges_) remove_excess();
    }
    empty_ = false;
  }

  /// Sums that have the micro-kernel's type are read where they are.
  template <class Microkernel, class A>
  void add_accumulator(Group& group, const A& a, const slab_of_panels& b) {
    using T = typename Group::factor;
    using packed = typename Microkernel::left;
    const auto& from = a.sums();
    const int depth = group.template subtile<A::col_axis>().cols;
    const int steps = steps_in<Microkernel>(depth);
    if constexpr (std::is_same_v<T, Sum>) {
      if (from.data != sums().data) return add<Microkernel>({from.data, from.stride, steps}, b);
    }
    typename Group::memory_type::template block<A::col_axis> copy(group.memory);
    const index_t stride = copy.stride() * per_word<packed>;
    auto* const first = reinterpret_cast<packed*>(copy.data());
    for (int row = 0; row < from.used_rows; ++row) {
      packed* const to = first + row * stride;
      const auto value = [in = from.data + row * from.stride](index_t i)
                             TENON_INLINE_LAMBDA { return in[i]; };
      if constexpr (std::is_same_v<packed, stored_type<T>>) {
        store_run(to, depth, value);
      } else {
        store_run(to, depth,
                  [&](index_t i) TENON_INLINE_LAMBDA { return convert<stored_type<T>>(value(i)); });
      }
      for (int i = depth; i < steps * per_word<packed>; ++i) to[i] = packed{};
      adjust_packed<T>(to, steps * per_word<packed>);
    }
    add<Microkernel>({first, stride, steps, is_flipped<T, packed>}, b);
  }

  void catch_up(const function_ref<int>* on_rows = nullptr) {
    if (deferred_ == nullptr) return;
    std::exchange(deferred_, nullptr)(sums().used_rows, sums().used_cols, deferred_a_, deferred_b_,
                                      earlier(0), {sums().data, sums().stride, on_rows});
    empty_ = false;
  }

  /// The instruction fixes A's sign, so A is packed XOR 0x80. The spare row sums that offset times
  /// B, to subtract at the end.
  template <class Microkernel>
  TENON_NO_INLINE void sum_excess(int steps, const slab_of_panels& b) {
    const block_of_sums<Sum> spare = own(sums().used_rows);
    typename Microkernel::left top_bits[longest_packed_line * 4];
    std::memset(top_bits, 0x80, static_cast<std::size_t>(steps) * 4);
    multiply_once_compiled<Microkernel, Sum>(1, sums().used_cols, {top_bits, 0, steps}, b,
                                             {has_excess_ ? spare.data : nullptr, spare.stride},
                                             spare);
    has_excess_ = true;
  }

  void remove_excess() {
    if constexpr (std::is_integral_v<Sum>) {
      if (!std::exchange(has_excess_, false)) return;
      const Sum* const excess = own(sums().used_rows).data;
      for (int row = 0; row < sums().used_rows; ++row) {
        Sum* const values = own(row).data;
        vector_loop(0, sums().used_cols, [&](index_t col) TENON_INLINE_LAMBDA {
          values[col] = multiply_add(excess[col], Sum{-1}, values[col]);
        });
      }
    }
  }

  block block_;
  void (*deferred_)(int, int, const slab_of_rows&, const slab_of_panels&, const block_of_sums<Sum>&,
                    const block_of_sums<Sum>&) = nullptr;
  slab_of_rows deferred_a_;
  slab_of_panels deferred_b_;
  /// Whether this accumulator is the one that a split K is summed in.
  bool merges_;
  bool merged_ = false;
  bool empty_ = true;
  bool has_excess_ = false;
  bool holds_total_ = true;
};

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
