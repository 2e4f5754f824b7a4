// The two ways in which a CPU multiplies packed slabs: vector registers, and AMX.
//
// A micro-kernel names the types that it reads, and adds a strip of A times panels of B to a block
// of sums. A's rows run along K. A panel has one line for each 32 bits of K, or each double.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tenon/backend/cpu/amx.hpp"
#include "tenon/backend/cpu/register_tile.hpp"
#include "tenon/backend/cpu/vector_copy.hpp"
#include "tenon/block/either.hpp"
#include "tenon/block/schedule.hpp"
#include "tenon/pipeline/cpu/prefetch.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

/// A product of so few steps is over before anything that it prefetches can arrive.
inline constexpr int shallow_steps = 32;

/// sums = earlier + a·b. Strides count elements.
template <class Left, class Right>
struct panel_product {
  const Left* a;
  index_t a_stride;
  const Right* b;
  index_t b_stride, panel_stride;
  int steps;
  /// Null stands for zeros. Its rows are padded to whole panels.
  const sum_type<Left>* earlier;
  index_t earlier_stride;
  sum_type<Left>* sums;
  index_t sums_stride;
  prefetch_plan* ahead = nullptr;
  /// Between two steps of a row of A. AMX does not heed it.
  index_t a_step = per_word<Left>;
};

template <class Left, class Right>
struct simd_microkernel {
  using left = Left;
  using right = Right;
  using sum = sum_type<Left>;
  using product = panel_product<left, right>;
  /// What a thread holds while it uses the micro-kernel.
  struct scope {};

  static constexpr const char* name = "packed panels";
  static constexpr int rows = register_tile_rows;
  static constexpr int cols = register_tile_vectors * simd_width<sum>;
  /// It reads whole multiples of these.
  static constexpr int row_step = 1;
  static constexpr int col_step = simd_width<sum>;
  static constexpr int depth_step = per_word<left>;
  static constexpr int products_per_cycle = 2 * col_step * depth_step;
  /// Whether the gemv_microkernel can stand in for it.
  static constexpr bool reads_along_k = true;
  /// Whether it reads nothing beyond a narrow panel, and whether it is as fast on a
  /// column-major A in place.
  static constexpr bool reads_exactly = has_masks;
  static constexpr bool reads_any_a = has_masks && depth_step == 1;

  /// Whether it can write a block of this size, and nothing beyond.
  static bool writes_exactly(int /*row_count*/, int /*col_count*/) { return true; }

  /// `col_count` makes whole panels, or less than one.
  TENON_HOST_INLINE static void multiply(const product& p, int row_count, int col_count) {
    static constexpr auto kernels =
        table(std::make_integer_sequence<int, rows * register_tile_vectors>{});
    const int vectors = ceil_div(min(col_count, int{cols}), col_step);
    kernels.entries[(vectors - 1) * rows + row_count - 1](p, col_count);
  }

 private:
  template <int Rows, int Vectors>
  static void kernel(const product& p, int col_count) {
    constexpr int width = Vectors * col_step;
    int panel = 0;
    do {
      const sum* const earlier = p.earlier != nullptr ? p.earlier + panel * width : nullptr;
      sum* const sums = p.sums + panel * width;
      register_tile<left, right, Rows, Vectors> tile;
      // Each slab is summed from zero, which also keeps the rounding error of a long K down.
      tile.for_each([](auto& value, int, int) TENON_INLINE_LAMBDA { value = simd<sum>{}; });
      if (p.steps > shallow_steps) {
        tile.prefetch(sums, p.sums_stride);
        if (earlier != nullptr && earlier != sums) tile.prefetch(earlier, p.earlier_stride);
      }
      const bool is_whole = col_count >= width;
      const simd_part last(is_whole ? simd_bytes : col_count % col_step * int{sizeof(sum)});
      add_steps(tile, p, p.b + panel * p.panel_stride, is_whole, last);
      if (earlier != nullptr && is_whole) {
        tile.for_each_at(earlier, p.earlier_stride,
                         [](auto& value, const sum* from, bool)
                             TENON_INLINE_LAMBDA { value += simd_load(from); });
      } else if (earlier != nullptr) {
        // Beyond a narrow panel lies anything, and a signalling NaN would raise FE_INVALID.
        tile.for_each_at(earlier, p.earlier_stride,
                         [&](auto& value, const sum* from, bool is_last) TENON_INLINE_LAMBDA {
                           value += is_last ? last.load_padded(from) : simd_load(from);
                         });
      }
      if (has_masks && !is_whole) {
        return tile.for_each_at(sums, p.sums_stride,
                                [&](auto& value, sum* to, bool is_last) TENON_INLINE_LAMBDA {
                                  is_last ? last.store(to, value) : simd_store(to, value);
                                });
      }
      // Without masks, a narrow panel goes by way of `spill`.
      sum spill[Rows][width];
      tile.for_each_at(is_whole ? sums : spill[0], is_whole ? p.sums_stride : width,
                       [](auto& value, sum* to, bool)
                           TENON_INLINE_LAMBDA { simd_store(to, value); });
      if (!is_whole) return copy_block(sums, p.sums_stride, spill[0], width, Rows, col_count);
    } while (Vectors == register_tile_vectors && ++panel * width < col_count);
  }

  template <class Tile>
  TENON_HOST_INLINE static void add_steps(Tile& tile, const product& p, const right* b,
                                          [[maybe_unused]] bool is_whole,
                                          [[maybe_unused]] const simd_part& last) {
    const index_t a_step = p.a_step;
    const left* a = p.a;
    int steps_left = p.steps;
    do {
      const int steps = p.ahead != nullptr ? p.ahead->fetch_before(steps_left) : steps_left;
      if constexpr (has_masks) {
        // A step of vectors this wide hides the loop's own instructions without unrolling.
        const auto run = [&](const simd_part* part) TENON_INLINE_LAMBDA {
          scalar_loop(0, steps, [&](index_t i) TENON_INLINE_LAMBDA {
            tile.step(a + i * a_step, p.a_stride, b + i * p.b_stride, part);
          });
        };
        // On Intel's CPUs a masked load uses an FMA port, so whole panels avoid it.
        is_whole ? run(nullptr) : run(&last);
      } else if (__builtin_expect(a_step == per_word<left>, 1)) {
        tile.multiply(a, p.a_stride, b, p.b_stride, steps);
      } else {
        scalar_loop(0, steps, [&](index_t i) TENON_INLINE_LAMBDA {
          tile.step(a + i * a_step, p.a_stride, b + i * p.b_stride);
        });
      }
      a += steps * a_step;
      b += steps * p.b_stride;
      steps_left -= steps;
    } while (steps_left != 0);
  }

  TENON_NO_INLINE static void copy_block(sum* to, index_t to_stride, const sum* from,
                                         int from_stride, int row_count, int col_count) {
    for (int row = 0; row < row_count; ++row, to += to_stride, from += from_stride) {
      int done = 0;
      static_for<7>([&](auto halvings) TENON_INLINE_LAMBDA {
        constexpr int run = 64 >> halvings;
        if (run >= cols || (col_count & run) == 0) return;
        __builtin_memcpy(to + done, from + done, run * sizeof(sum));
        done += run;
      });
    }
  }

  struct kernel_table {
    void (*entries[rows * register_tile_vectors])(const product&, int);
  };

  template <int... I>
  static constexpr kernel_table table(std::integer_sequence<int, I...> /*numbers*/) {
    return {{&kernel<I % rows + 1, I / rows + 1>...}};
  }
};

/// Four registers of sums, two of A and two of B.
template <class Instructions, class A, class B>
struct amx_microkernel {
  using left = A;
  using right = B;
  using sum = sum_type<A>;
  using product = panel_product<left, right>;
  using scope = matrix_unit_scope;

  static constexpr const char* name = "amx panels";
  static constexpr int rows = 32;
  static constexpr int cols = 32;
  static constexpr int row_step = 16;
  static constexpr int col_step = 32;
  static constexpr int depth_step = 16 * per_word<A>;
  /// Half of AMX's peak, since tile loads are the limit.
  static constexpr int products_per_cycle = 8 * depth_step;
  static constexpr bool reads_along_k = dot_product<A, B>::exists;
  static constexpr bool reads_exactly = false;
  static constexpr bool reads_any_a = false;

  static bool writes_exactly(int row_count, int col_count) {
    return row_count % row_step == 0 && col_count % cols == 0;
  }

  /// Whether the products fill enough of its registers to repay the padding and setting them up.
  static bool suits(const tile_schedule& all) {
    const double results = static_cast<double>(all.m * all.n);
    const bool is_deep = all.k >= depth_step || (all.k >= depth_step / 4 && results >= 128 * 128);
    return all.m > 4 && is_deep &&
           results * static_cast<double>(all.problems) * static_cast<double>(all.k) >= 32 * 32 * 32;
  }

  static void multiply(const product& p, int row_count, int col_count) {
    for (int panel = 0; panel * cols < col_count; ++panel)
      row_count > row_step ? multiply_panel<4>(p, panel) : multiply_panel<2>(p, panel);
  }

 private:
  /// With two tiles of sums, it computes only the strip's upper 16 rows.
  template <int Tiles>
  TENON_HOST_INLINE static void multiply_panel(const product& p, int panel) {
    using amx = Instructions;
    const auto quarter = [&](auto* first, index_t stride, int i) {
      return first + i / 2 * 16 * stride + panel * cols + i % 2 * 16;
    };
    // tilestored stalls on each cache miss, so prefetch the sums.
    for (int i = 0; p.sums != p.earlier && i < 16 * Tiles; ++i)
      __builtin_prefetch(quarter(p.sums, p.sums_stride, i % 2) + i / 2 * p.sums_stride, 1);
    static_for<Tiles>([&](auto i) {
      constexpr int tile = decltype(i)::value;
      p.earlier == nullptr ? amx::template zero<tile>()
                           : amx::template load<tile>(quarter(p.earlier, p.earlier_stride, tile),
                                                      p.earlier_stride * 4);
    });
    const index_t a_bytes = p.a_stride * index_t{sizeof(A)};
    const index_t b_bytes = p.b_stride * index_t{sizeof(B)};
    for (int step = 0, fetched_for = 0; step < p.steps; step += 16) {
      const A* const a = p.a + step * per_word<A>;
      const B* const b = p.b + panel * p.panel_stride + step * p.b_stride;
      amx::template load<4>(a, a_bytes);
      amx::template stream<6>(b, b_bytes);
      amx::template mad<A, B, 0, 4, 6>();
      amx::template stream<7>(b + 16 * per_word<B>, b_bytes);
      amx::template mad<A, B, 1, 4, 7>();
      if constexpr (Tiles == 4) {
        amx::template load<5>(a + 16 * p.a_stride, a_bytes);
        amx::template mad<A, B, 2, 5, 6>();
        amx::template mad<A, B, 3, 5, 7>();
      }
      while (p.ahead != nullptr && fetched_for < step + 16)
        fetched_for += p.ahead->fetch_before(p.steps - fetched_for);
    }
    static_for<Tiles>([&](auto i) {
      amx::template store<decltype(i)::value>(quarter(p.sums, p.sums_stride, i), p.sums_stride * 4);
    });
  }
};

template <class T>
inline constexpr bool fits_bfloat16 = is_one_of<T, bfloat16, fp8_e4m3, fp8_e5m2>;

/// The micro-kernels for products of A and B. Each reads the narrowest types that it multiplies in
/// one instruction and that hold theirs.
template <class A, class B, class = void>
struct microkernels_for {
  using packed = std::conditional_t<
      std::is_same_v<A, double>, double,
      std::conditional_t<fits_bfloat16<A> && dot_product<bfloat16, bfloat16>::exists, bfloat16,
                         float>>;
  using vector = simd_microkernel<packed, packed>;
  static constexpr bool has_amx = fits_bfloat16<A>;
  template <class Instructions>
  using amx = amx_microkernel<Instructions, bfloat16, bfloat16>;
};

/// The instruction fixes A's sign, so an A of the other sign is packed XOR 0x80.
template <class A, class B>
struct microkernels_for<A, B, std::enable_if_t<std::is_integral_v<A>>> {
  using left = byte_partner<B>;
  using vector = simd_microkernel<left, std::conditional_t<sizeof(left) == 1, B, left>>;
  static constexpr bool has_amx = true;
  template <class Instructions>
  using amx = amx_microkernel<Instructions, A, B>;
};

template <class T, class Packed>
inline constexpr bool is_flipped =
    std::is_integral_v<Packed> && sizeof(Packed) == 1 && !std::is_same_v<T, Packed>;

template <class Microkernel>
TENON_INLINE int steps_in(int depth) {
  return round_up(depth, Microkernel::depth_step) / per_word<typename Microkernel::left>;
}

/// What packing a T takes beyond converting it.
template <class T, class Packed>
void adjust_packed([[maybe_unused]] Packed* values, [[maybe_unused]] int count) {
  if constexpr (std::is_same_v<T, precision::tf32>) {
    vector_loop(0, count,
                [&](index_t i) TENON_INLINE_LAMBDA { values[i] = round_to_tf32(values[i]); });
  } else if constexpr (is_flipped<T, Packed>) {
    vector_loop(0, count, [&](index_t i) TENON_INLINE_LAMBDA { values[i] ^= Packed(0x80); });
  }
}

/// Calls f(type_tag<the best micro-kernel>) for these products or, if that is null, for large ones.
/// Amx is void, the AMX instructions, or a host model of them.
template <class A, class B, class Amx, class F>
TENON_HOST_INLINE decltype(auto) with_microkernel([[maybe_unused]] const tile_schedule* products,
                                                  F f) {
  using kernels = microkernels_for<A, B>;
  if constexpr (!std::is_void_v<Amx> && kernels::has_amx) {
    using tiles = typename kernels::template amx<Amx>;
    if ((products == nullptr || tiles::suits(*products)) && Amx::usable())
      return f(type_tag<tiles>{});
  }
  return f(type_tag<typename kernels::vector>{});
}

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
