// A sub-group's sums, finished in their registers. Each call is one straight pass over all the
// registers, so an epilogue can choose between calls at run time for the cost of a branch a tile.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tenon/backend/generic/remap.hpp"
#include "tenon/block/dynamic_matrix.hpp"
#include "tenon/block/either.hpp"
#include "tenon/pipeline/common/operand.hpp"
#include "tenon/pipeline/common/warp_store.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// A CPU's row_epilogue has the same calls. A matrix's type is one of the Types that a call names.
template <class Fragment, class Item, class Store>
class warp_epilogue {
  using Value = typename Fragment::value_type;
  using piece = staging_for<Fragment>;
  static constexpr int lanes = Item::lanes;

 public:
  /// Whether a pass is so short that looking its matrix up costs as much.
  static constexpr bool is_in_registers = true;
  /// Whether to prefer apply_once_compiled. These sub-groups' kernels are compiled at their first
  /// call.
  static constexpr bool rolls_long_code = lanes == 8 || lanes == 16;

  /// `place` is not empty, and `staging` has room for an epilogue_staging.
  TENON_INLINE warp_epilogue(const Item& item, const block_tile& place, void* staging,
                             Fragment& values)
      : item_(item), place_(place), staged_{static_cast<Value*>(staging)}, values_(values) {
    // Hide the lane id, or nvcc hoists the epilogue's addresses out of the tile loop and spills.
    Item::pin(lane_);
    lane_ &= lanes - 1;
  }

  /// Calls f(value&), also on what lies beyond the edge.
  template <class F>
  TENON_INLINE void apply(F f) {
    TENON_UNROLL_ON_GPU
    for (int i = 0; i < Fragment::register_count; ++i) f(values_.registers[i]);
  }

  /// The same in a rolled loop, for an f that is too long to compile for each register.
  template <class F>
  TENON_INLINE void apply_once_compiled(F f) {
    Store::settle();
    for_each_piece(item_, place_, values_,
                   [&](const block_tile& /*part*/, auto with_registers) TENON_INLINE_LAMBDA {
                     with_registers([&](int row, int col) TENON_INLINE_LAMBDA {
                       staged_.fill(lane_, cut_piece(values_, row, col));
                     });
                     item_.sub_group_barrier();
                     TENON_NO_UNROLL
                     for (int i = lane_; i < piece::rows * piece::cols; i += lanes)
                       f(*staged_.at(i / piece::cols, i % piece::cols));
                     item_.sub_group_barrier();
                     with_registers([&](int row, int col) TENON_INLINE_LAMBDA {
                       meet_piece(row, col, [](Value& x, Value y) { x = y; });
                     });
                   });
  }

  /// Converts the values to To, and calls f(a patch of those).
  template <class To, class F>
  TENON_INLINE void as(F f) {
    if constexpr (std::is_same_v<To, Value>) {
      f(*this);
    } else {
      auto others = converted<To, typename Fragment::map>(item_, values_);
      warp_epilogue<decltype(others), Item, Store> patch(item_, place_, staged_.data, others);
      f(patch);
    }
  }

  /// Calls f(value&, the element in its place), for a matrix of which one stride is 0.
  template <class... Types, class F>
  TENON_INLINE void combine_vector(const dynamic_matrix& vector, F f) {
    // By shuffles, since TMA may still be reading results from the staging memory.
    constexpr int count = ceil_div(max(int{Fragment::rows}, int{Fragment::cols}), lanes);
    const bool by_row = vector.first.col_stride == 0;
    index_t offsets[count];
    TENON_UNROLL_ON_GPU
    for (int i = 0; i < count; ++i)
      offsets[i] = (place_.col + min(lane_ + i * lanes, place_.cols - 1)) * vector.first.col_stride;
    if (by_row) {
      index_t rows[ceil_div(int{Fragment::rows}, lanes)];
      vector.find_rows(rows, place_.row + lane_, lanes, place_.rows - lane_, 0);
      TENON_UNROLL_ON_GPU
      for (int i = 0; i < ceil_div(int{Fragment::rows}, lanes); ++i) offsets[i] = rows[i];
    }
    aligned_array<Value, 1> found[count];
    read<Types...>(found, vector.first, offsets);
    const auto element = [&](auto axis, int local) TENON_INLINE_LAMBDA {
      using map = decltype(axis);
      return item_.shuffle(found[map::position(0, local) / lanes].values[0],
                           map::position(lane_, local) % lanes);
    };
    const auto meet = [&](int i, int j, Value other) TENON_INLINE_LAMBDA {
      f(values_.registers[Fragment::slot(i, j)], other);
      // Otherwise nvcc merges f from both branches, which takes a second register for each value.
      Item::pin(values_.registers[Fragment::slot(i, j)]);
    };
    if (by_row) {
      TENON_UNROLL_ON_GPU
      for (int i = 0; i < Fragment::local_rows; ++i) {
        const Value other = element(typename Fragment::row_map{}, i);
        TENON_UNROLL_ON_GPU
        for (int j = 0; j < Fragment::local_cols; ++j) meet(i, j, other);
      }
    } else {
      TENON_UNROLL_ON_GPU
      for (int j = 0; j < Fragment::local_cols; ++j) {
        const Value other = element(typename Fragment::col_map{}, j);
        TENON_UNROLL_ON_GPU
        for (int i = 0; i < Fragment::local_rows; ++i) meet(i, j, other);
      }
    }
  }

  /// The same for any matrix.
  template <class... Types, class F>
  TENON_INLINE void combine(const dynamic_matrix& matrix, F f) {
    if (matrix.first.row_stride == 0 || matrix.first.col_stride == 0)
      return combine_vector<Types...>(matrix, f);
    Store::settle();
    for_each_piece(
        item_, place_, values_,
        [&](const block_tile& part, auto with_registers) TENON_INLINE_LAMBDA {
          if (part.cols % 4 == 0 && matrix.has_aligned_rows(16)) {
            stage_piece<4, Types...>(matrix, part);
          } else {
            stage_piece<1, Types...>(matrix, part);
          }
          item_.sub_group_barrier();
          with_registers([&](int row, int col) TENON_INLINE_LAMBDA { meet_piece(row, col, f); });
        });
  }

  /// Stores encode(type_tag<T>, value). For a T of more than a byte, that must be
  /// convert<T>(value).
  template <class... Types, class Destination, class Encode>
  TENON_INLINE void store(const Destination& to, Encode encode) {
    const dynamic_matrix& matrix = undeclared(to).matrix;
    const warp_store<Fragment, Item> writer{item_, lane_, place_, staged_, values_, matrix};
    if constexpr (is_declared<Destination>) {
      if (to.store.template try_store<void>(writer)) return;
    }
    Store::settle();
    if (writer.suits_chunks()) {
      writer.write_chunks();
    } else {
      writer.template write_elements<Types...>(encode);
    }
  }

 private:
  /// How many loads a work-item has in flight. Beside many sums, more would push the main loop's
  /// counters out of the registers.
  static constexpr int batch = Fragment::register_count > 32 ? 4 : 8;

  /// Run elements at each offset, converted.
  template <class... Types, int Run, int Count>
  TENON_INLINE static void read(aligned_array<Value, Run> (&found)[Count], const any_view& from,
                                const index_t (&offsets)[Count]) {
    with_type<Types...>(from.type, [&](auto tag) TENON_INLINE_LAMBDA {
      using T = typename decltype(tag)::type;
      TENON_UNROLL_ON_GPU
      for (int i = 0; i < Count; ++i) {
        const auto run =
            read_aligned<aligned_array<T, Run>>(static_cast<const T*>(from.data) + offsets[i]);
        TENON_UNROLL_ON_GPU
        for (int e = 0; e < Run; ++e) found[i].values[e] = convert<Value>(run.values[e]);
      }
    });
  }

  /// Beyond the edge it reads elements that exist, which keeps the loads free of branches.
  template <int Run, class... Types>
  TENON_INLINE void stage_piece(const dynamic_matrix& matrix, const block_tile& part) {
    constexpr int across = min(piece::cols / Run, int{lanes});
    constexpr int down = lanes / across;
    constexpr int count =
        min(Run == 1 ? batch : batch * 4 / int{sizeof(Value)}, piece::rows / down);
    TENON_NO_UNROLL
    for (int col = lane_ % across * Run; col < piece::cols; col += across * Run) {
      const index_t along = (part.col + min(col, part.cols - Run)) * matrix.first.col_stride;
      TENON_NO_UNROLL
      for (int row = lane_ / across; row < piece::rows; row += count * down) {
        index_t offsets[count];
        matrix.find_rows(offsets, part.row + row, down, part.rows - row, along);
        aligned_array<Value, Run> found[count];
        read<Types...>(found, matrix.first, offsets);
        TENON_UNROLL_ON_GPU
        for (int i = 0; i < count; ++i) write_aligned(staged_.at(row + i * down, col), found[i]);
      }
    }
  }

  /// Calls f(value&, staged value) over the piece whose corner is (row, col).
  template <class F>
  TENON_INLINE void meet_piece(int row, int col, const F& f) {
    using part = decltype(cut_piece(values_, 0, 0));
    for_each_run<part>([&](int i, int j, auto run) TENON_INLINE_LAMBDA {
      constexpr int length = decltype(run)::value;
      const auto some =
          read_aligned<aligned_array<Value, length>>(staged_.template place_of<part>(lane_, i, j));
      TENON_UNROLL_ON_GPU
      for (int e = 0; e < length; ++e) {
        f(values_.registers[Fragment::slot(Fragment::row_map::local_index(row) + i,
                                           Fragment::col_map::local_index(col) + j + e)],
          some.values[e]);
      }
    });
  }

  const Item& item_;
  int lane_ = item_.lane();
  block_tile place_;
  piece staged_;
  Fragment& values_;
};

}  // namespace detail
TENON_END_NAMESPACE
