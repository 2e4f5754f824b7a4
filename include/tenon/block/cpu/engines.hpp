// The two ways in which a CPU multiplies packed slabs: vector registers, and AMX.
//
// An engine names the types that it reads, and adds a strip of A times a panel of B to a block of
// sums. A's rows run along K. A panel has one line for each 32 bits of K, or each double.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tenon/backend/cpu/amx.hpp"
#include "tenon/backend/cpu/register_tile.hpp"
#include "tenon/block/either.hpp"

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

template <class Left, class Right>
struct vector_engine {
  using left = Left;
  using right = Right;
  using sum = sum_type<Left>;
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
      amx::template stream<6>(b, b_bytes);
      amx::template mad<A, B, 0, 4, 6>();
      amx::template stream<7>(b + 16 * per_word<B>, b_bytes);
      amx::template mad<A, B, 1, 4, 7>();
      amx::template load<5>(a + 16 * p.a_stride, a_bytes);
      amx::template mad<A, B, 2, 5, 6>();
      amx::template mad<A, B, 3, 5, 7>();
    }
    static_for<4>([&](auto i) { amx::template store<decltype(i)::value>(quarter(i), sums_bytes); });
  }
};

template <class T>
inline constexpr bool fits_bfloat16 = is_one_of<T, bfloat16, fp8_e4m3, fp8_e5m2>;

/// The engines for products of A and B. Each reads the narrowest types that it multiplies in one
/// instruction and that hold theirs.
template <class A, class B, class = void>
struct engines_for {
  using packed = std::conditional_t<
      std::is_same_v<A, double>, double,
      std::conditional_t<fits_bfloat16<A> && dot_product<bfloat16, bfloat16>::exists, bfloat16,
                         float>>;
  using vector = vector_engine<packed, packed>;
  static constexpr bool has_amx = fits_bfloat16<A>;
  template <class Instructions>
  using amx = amx_engine<Instructions, bfloat16, bfloat16>;
};

/// Where A has the wrong sign for the instruction, it is packed with its top bits flipped.
template <class A, class B>
struct engines_for<A, B, std::enable_if_t<std::is_integral_v<A>>> {
  using left = byte_partner<B>;
  using vector = vector_engine<left, std::conditional_t<sizeof(left) == 1, B, left>>;
  static constexpr bool has_amx = true;
  template <class Instructions>
  using amx = amx_engine<Instructions, A, B>;
};

template <class T, class Packed>
inline constexpr bool is_flipped =
    std::is_integral_v<Packed> && sizeof(Packed) == 1 && !std::is_same_v<T, Packed>;

/// Calls f(type_tag<the best engine>). Amx is void, the AMX instructions, or a host model of them.
template <class A, class B, class Amx, class F>
decltype(auto) with_engine(F f) {
  using engines = engines_for<A, B>;
  if constexpr (!std::is_void_v<Amx> && engines::has_amx) {
    if (Amx::usable()) return f(type_tag<typename engines::template amx<Amx>>{});
  }
  return f(type_tag<typename engines::vector>{});
}

}  // namespace TENON_TARGET
}  // namespace tenon::detail
