// The rows of sums that a CPU finishes at a time: few enough to stay in L1 from pass to pass.
#pragma once

#include "tenon/backend/cpu/vector_copy.hpp"
#include "tenon/block/dynamic_matrix.hpp"
#include "tenon/block/either.hpp"
#include "tenon/block/schedule.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

/// It has the calls of a warp_epilogue, each as one vector loop over the sums where they are.
template <class Value>
struct row_epilogue {
  static constexpr bool is_in_registers = false, rolls_long_code = false;

  block_tile place;
  Value* first;
  index_t stride;

  template <class F>
  void apply(F f) const {
    for (int row = 0; row < place.rows; ++row) {
      Value* const values = first + row * stride;
      vector_loop(0, place.cols, [&](index_t i) TENON_INLINE_LAMBDA { f(values[i]); });
    }
  }

  template <class F>
  void apply_once_compiled(F f) const {
    for (int i = 0; i < place.rows * place.cols; ++i)
      f(first[i / place.cols * stride + i % place.cols]);
  }

  template <class To, class F>
  void as(F f) const {
    static_assert(sizeof(To) == sizeof(Value));
    if constexpr (!std::is_same_v<To, Value>)
      apply([](Value& value) TENON_INLINE_LAMBDA { write_as(&value, convert<To>(value)); });
    row_epilogue<To> patch{place, reinterpret_cast<To*>(first), stride};
    f(patch);
  }

  template <class... Types, class F>
  void combine_vector(const dynamic_matrix& vector, F f) const {
    combine<Types...>(vector, f);
  }

  template <class... Types, class F>
  void combine(const dynamic_matrix& matrix, F f) const {
    with_type<Types...>(matrix.first.type, [&](auto tag) {
      using T = typename decltype(tag)::type;
      combine_with(dynamic_view<const T>{matrix},
                   [f](Value& x, T y) TENON_INLINE_LAMBDA { f(x, convert<Value>(y)); });
    });
  }

  template <class... Types, class Destination, class Encode>
  void store(const Destination& destination, Encode encode) const {
    const dynamic_matrix& to = undeclared(destination).matrix;
#ifndef TENON_SYCL_COMPILER
    if (to.first.row_stride == 1 && to.first.col_stride != 1 && !to.is_indexed() &&
        place.rows >= 4) {
      const dynamic_matrix columns{to.first.transposed(), to.element_bytes};
      return for_each_transposed(
          [&](const row_epilogue& part) { part.store_rows<Types...>(columns, encode); });
    }
#endif
    store_rows<Types...>(to, encode);
  }

  template <class T, class F>
  void combine_with(const dynamic_view<const T>& source, F f) const {
    const index_t step = source.step();
    for (int row = 0; row < place.rows; ++row) {
      Value* const values = first + row * stride;
      const T* const in = source.address(place.row + row, place.col);
      if (in == nullptr) continue;
      if (step == 1) {
        vector_loop(0, place.cols, [&](index_t i) TENON_INLINE_LAMBDA { f(values[i], in[i]); });
      } else if (step == 0) {
        vector_loop(0, place.cols,
                    [&, same = *in](index_t i) TENON_INLINE_LAMBDA { f(values[i], same); });
      } else {
        scalar_loop(0, place.cols,
                    [&](index_t i) TENON_INLINE_LAMBDA { f(values[i], in[i * step]); });
      }
    }
  }

  /// Stores f(value, row, col), converted.
  template <class Destination, class F>
  void store_by_place(const Destination& to, F f) const {
    using T = typename Destination::value_type;
    const block_tile tile = place;
    const index_t step = step_of(to);
    const Value* values = first;
    for (index_t row = tile.row; row < tile.row + tile.rows; ++row, values += stride) {
      for (int done = 0, run = 0; done < tile.cols; done += run) {
        const index_t col = tile.col + done;
        run = run_from(to, col, tile.cols - done);
        T* const out = to.address(row, col);
        if (out == nullptr) continue;
        const auto result = [&](index_t i)
                                TENON_INLINE_LAMBDA { return f(values[done + i], row, col + i); };
        if (step == 1) {
          fetch_later_row(to, out, run);
          store_run(out, run, result);
        } else {
          scalar_loop(0, run, [&](index_t i) TENON_INLINE_LAMBDA {
            out[i * step] = convert<T>(result(i));
          });
        }
      }
    }
  }

 private:
  template <class... Types, class Encode>
  TENON_NO_INLINE void store_rows(const dynamic_matrix& to, Encode encode) const {
    with_type<Types...>(to.first.type, [&](auto tag) {
      using T = typename decltype(tag)::type;
      store_by_place(dynamic_view<T>{to},
                     [=](Value x, index_t /*row*/, index_t /*col*/) TENON_INLINE_LAMBDA {
                       // For these types the encoder is a plain conversion, which store_run
                       // vectorises.
                       if constexpr (narrows_in_hardware<T>) {
                         return x;
                       } else {
                         return encode(tag, x);
                       }
                     });
    });
  }

  /// Calls f(a transposed copy) for each square of the patch.
  template <class F>
  TENON_HOST_INLINE void for_each_transposed(F f) const {
    constexpr int side = 32, together = transposed_lines<Value>;
    alignas(64) Value square[side * side];
    for (int row = 0; row < place.rows; row += side) {
      for (int col = 0; col < place.cols; col += side) {
        const int rows = min(side, place.rows - row), cols = min(side, place.cols - col);
        for (int done = 0; done < rows; done += together) {
          const Value* lines[together];
          for (int i = 0; i < together; ++i)
            lines[i] = first + (row + min(done + i, rows - 1)) * stride + col;
          transpose_lines<Value>(square + done, side, lines, cols);
        }
        f(row_epilogue{
            {place.problem, place.col + col, place.row + row, cols, rows}, square, side});
      }
    }
  }

  /// Store misses are served one at a time, and a short row ends before the hardware prefetcher
  /// starts.
  template <class Destination, class T>
  TENON_HOST_INLINE static void fetch_later_row([[maybe_unused]] const Destination& to,
                                                [[maybe_unused]] const T* row,
                                                [[maybe_unused]] int count) {
#ifndef TENON_SYCL_COMPILER
    if constexpr (may_be_strided<Destination>) {
      constexpr int rows_ahead = 16;
      constexpr int per_cache_line = 64 / int{sizeof(T)};
      if (!is_strided(to) || count > 8 * per_cache_line) return;
      const T* const later = row + rows_ahead * strided_form(to).row_stride;
      for (int i = 0; i < count; i += per_cache_line) __builtin_prefetch(later + i, 1);
    }
#endif
  }
};

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
