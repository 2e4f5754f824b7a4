// The two ways in which a CPU multiplies packed slabs: vector registers, and AMX.
//
// An engine names the types that it reads, and adds a strip of A times a panel of B to a block of
// sums. A's rows run along K. A panel has one line for each 32 bits of K, or each double.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tenon/backend/cpu/amx.hpp"
#include "tenon/backend/cpu/register_tile.hpp"

namespace tenon::detail {
inline namespace TENON_TARGET {

/// Strides count elements.
template <class Left, class Right>
struct panel_product {
  const Left* a;
  index_t a_stride;
  const Right* b;
  index_t b_stride;
  int steps;
  sum_type<Left>* sums;
  index_t sums_stride;
  bool overwrites;  ///< The sums are not yet initialised.
};

template <class A, class B>
struct vector_engine {
  template <class T>
  using packed = std::conditional_t<dot_product<A, B>::exists, T, float>;
  using left = packed<A>;
  using right = packed<B>;
  using sum = sum_type<A>;
  using product = panel_product<left, right>;
  /// What a thread holds while it uses the engine.
  struct scope {};

  static constexpr const char* name = "packed panels";
  static constexpr int rows = register_tile_rows;
  static constexpr int cols = register_tile_vectors * simd_width<sum>;
  /// It reads whole multiples of these.
  static constexpr int row_step = 1;
  static constexpr int col_step = simd_width<sum>;
  static constexpr int depth_step = per_word<left>;

  TENON_HOST_INLINE static void multiply(const product& p, int row_count, int col_count) {
    static constexpr auto kernels =
        table(std::make_integer_sequence<int, rows * register_tile_vectors>{});
    kernels.entries[(ceil_div(col_count, col_step) - 1) * rows + row_count - 1](p);
  }

 private:
  template <int Rows, int Vectors>
  static void kernel(const product& p) {
    register_tile<left, right, Rows, Vectors> tile;
    // Each slab is summed from zero, which also keeps the rounding error of a long K down.
    tile.for_each([&](auto& value, int row, int col) TENON_INLINE_LAMBDA {
      value = simd<sum>{};
      if (col * sizeof(sum) % 64 == 0) __builtin_prefetch(p.sums + row * p.sums_stride + col, 1);
    });
    tile.multiply(p.a, p.a_stride, p.b, p.b_stride, p.steps);
    sum* const sums = p.sums;
    const index_t stride = p.sums_stride;
    if (!p.overwrites) {
      tile.for_each([&](auto& value, int row, int col)
                        TENON_INLINE_LAMBDA { value += simd_load(sums + row * stride + col); });
    }
    tile.for_each([&](auto& value, int row, int col)
                      TENON_INLINE_LAMBDA { simd_store(sums + row * stride + col, value); });
  }

  struct kernel_table {
    void (*entries[rows * register_tile_vectors])(const product&);
  };

  template <int... I>
  static constexpr kernel_table table(std::integer_sequence<int, I...> /*numbers*/) {
    return {{&kernel<I % rows + 1, I / rows + 1>...}};
  }
};

/// Four registers of sums, two of A and two of B.
template <class Instructions, class A, class B>
struct amx_engine {
  using left = A;
  using right = B;
  using sum = sum_type<A>;
  using product = panel_product<left, right>;
  using scope = matrix_unit_scope;

  static constexpr const char* name = "amx panels";
  static constexpr int rows = 32;
  static constexpr int cols = 32;
  static constexpr int row_step = 32;
  static constexpr int col_step = 32;
  static constexpr int depth_step = 16 * per_word<A>;

  static void multiply(const product& p, int /*row_count*/, int /*col_count*/) {
    using amx = Instructions;
    const index_t sums_bytes = p.sums_stride * 4;
    const auto quarter = [&](int i) { return p.sums + i / 2 * 16 * p.sums_stride + i % 2 * 16; };
    static_for<4>([&](auto i) {
      constexpr int tile = decltype(i)::value;
      p.overwrites ? amx::template zero<tile>()
                   : amx::template load<tile>(quarter(tile), sums_bytes);
    });
    const index_t a_bytes = p.a_stride * index_t{sizeof(A)};
    const index_t b_bytes = p.b_stride * index_t{sizeof(B)};
    for (int step = 0; step < p.steps; step += 16) {
      const A* const a = p.a + step * per_word<A>;
      const B* const b = p.b + step * p.b_stride;
      amx::template load<4>(a, a_bytes);
      amx::template load<6>(b, b_bytes);
      amx::template mad<A, B, 0, 4, 6>();
      amx::template load<7>(b + 16 * per_word<B>, b_bytes);
      amx::template mad<A, B, 1, 4, 7>();
      amx::template load<5>(a + 16 * p.a_stride, a_bytes);
      amx::template mad<A, B, 2, 5, 6>();
      amx::template mad<A, B, 3, 5, 7>();
    }
    static_for<4>([&](auto i) { amx::template store<decltype(i)::value>(quarter(i), sums_bytes); });
  }
};

}  // namespace TENON_TARGET
}  // namespace tenon::detail
