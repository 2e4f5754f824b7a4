// Activations that are rounded to 8 bits, times integer codes. Each 32 of K is summed in integers,
// and then scaled.
#pragma once

#include <cmath>
#include <cstring>

#include "quantized/panels.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

class rounded_product {
 public:
  static void run(const code_product& p) {
    auto* const a = reinterpret_cast<rounded_block*>(p.b.scratch);
    const int blocks = ceil_div(p.depth, block_depth);
    // A strip's blocks lie in the order in which its micro-kernel reads them.
    for_each_strip<most_rows>(p.rows, [&](int rows, int first) {
      for (int row = 0; row < rows; ++row)
        round_row(a + first * blocks + row, rows, p.a + (first + row) * p.a_stride, p.depth);
    });
    for_each_panel(p, [&](const panel_cursor& b, float* sums) {
      for_each_strip<most_rows>(p.rows, [&](auto rows, int row) {
        constexpr int height = decltype(rows)::value;
        (b.bits == 4 ? add_strip<4, height> : add_strip<8, height>)(a + row * blocks, blocks, b,
                                                                    sums + row * p.sums_stride,
                                                                    p.sums_stride);
      });
    });
  }

 private:
  static constexpr int block_depth = code_matrix::depth_step;
  static constexpr int most_rows = has_32_registers ? 6 : 4;

  TENON_NO_INLINE static void round_row(rounded_block* to, int to_stride, const float* from,
                                        int depth) {
    for (; depth >= block_depth; depth -= block_depth, from += block_depth, to += to_stride)
      round_block(*to, from);
    if (depth == 0) return;
    float padded[block_depth] = {};
    std::memcpy(padded, from, depth * sizeof(float));
    round_block(*to, padded);
  }

  /// The largest magnitude becomes 127. An infinity or a NaN makes the block's products NaN.
  TENON_HOST_INLINE static void round_block(rounded_block& to, const float* from) {
    constexpr auto lanes = std::make_integer_sequence<int, vector_cols>{};
    auto larger = [](int_vector x, int_vector y) TENON_INLINE_LAMBDA { return x > y ? x : y; };
    auto plus = [](int_vector x, int_vector y) TENON_INLINE_LAMBDA { return x + y; };
    // As integers, so that a NaN wins. It starts above 0, so that the scale is never subnormal.
    int_vector magnitudes = int_vector{} + bit_cast<std::int32_t>(0x1p-100F);
    for (int i = 0; i < block_depth; i += vector_cols)
      magnitudes = larger(magnitudes, int_vector(simd_load(from + i)) & 0x7FFFFFFF);
    const auto largest = bit_cast<float>(simd_reduce<vector_cols / 2>(magnitudes, larger, lanes));
    if (!std::isfinite(largest)) {
      to = {{}, NAN, 0};
      return;
    }
    const float factor = 127 / largest;
    int_vector sums{};
    for (int i = 0; i < block_depth; i += vector_cols)
      sums += store_nearest_bytes(to.values + i, simd_load(from + i) * factor);
    to.scale = largest / 127;
    to.negated_sum = -simd_reduce<vector_cols / 2>(sums, plus, lanes);
  }

  template <int Bits, int Rows>
  TENON_NO_INLINE static void add_strip(const rounded_block* a, int blocks, panel_cursor b,
                                        float* sums, index_t stride) {
    for (; blocks != 0; --blocks, a += Rows, b.advance(block_depth)) {
      TENON_NO_UNROLL
      for (int col = 0; col < panel_cols; col += pass_vectors<Rows> * vector_cols)
        add_block<Bits, Rows>(a, b, col, sums + col, stride);
    }
  }

  template <int Bits, int Rows>
  TENON_HOST_INLINE static void add_block(const rounded_block* a, const panel_cursor& b, int col,
                                          float* sums, index_t stride) {
    using dot = code_dot_product<Bits>;
    constexpr int vectors = pass_vectors<Rows>;
    word_vector partials[Rows][vectors] = {};
    const std::uint32_t* line = b.words + col;
    TENON_NO_UNROLL
    for (int k = 0; k < block_depth; k += 32 / Bits, line += panel_cols) {
      static_for<8 / Bits>([&](auto half) TENON_INLINE_LAMBDA {
        word_vector codes[vectors];
        static_for<vectors>([&](auto v) TENON_INLINE_LAMBDA {
          const word_vector words = simd_load(line + v * vector_cols);
          codes[v] = Bits == 8 ? words : words >> 4 * half & 0x0F0F0F0F;
          if (half == 0 && v * simd_bytes % 64 == 0) prefetch_codes(line + v * vector_cols);
        });
        static_for<Rows>([&](auto i) TENON_INLINE_LAMBDA {
          const word_vector factors = simd_broadcast(a[i].values + k + 4 * half);
          static_for<vectors>([&](auto v) TENON_INLINE_LAMBDA {
            partials[i][v] = dot::mad(partials[i][v], codes[v], factors);
          });
        });
      });
    }
    static_for<vectors>([&](auto v) TENON_INLINE_LAMBDA {
      const word_vector zeros = load_bytes_as_words(b.group->zero_points + col + v * vector_cols);
      const float_vector scales = simd_load(b.group->scales + col + v * vector_cols);
      static_for<Rows>([&](auto i) TENON_INLINE_LAMBDA {
        const word_vector total =
            dot::total(partials[i][v]) + zeros * simd_broadcast(&a[i].negated_sum);
        float* const to = sums + i * stride + v * vector_cols;
        simd_store(to, simd_fma(__builtin_convertvector(int_vector(total), float_vector) * scales,
                                simd_broadcast(&a[i].scale), simd_load(to)));
      });
    });
  }
};

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
