// f32 activations times codes. Each block of K is summed with the zero point subtracted, and then
// scaled. A few rows decode it in registers, and more rows share one decoding, in L1. Both ways
// give the same bits.
#pragma once

#include "quantized/panels.hpp"
#include "tenon/backend/cpu/register_tile.hpp"
#include "tenon/backend/cpu/vector_copy.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

template <int Bits, bool IsInteger>
struct decoder {
  static constexpr int per_word = 32 / Bits;

  const float* table;

  /// The values of each word's code number K.
  template <int K>
  TENON_HOST_INLINE float_vector values(word_vector words) const {
    const word_vector shifted = words >> code_matrix::shift_of(Bits, K);
    if constexpr (IsInteger) {
      return __builtin_convertvector(int_vector(shifted & ((1 << Bits) - 1)), float_vector);
    } else if constexpr (Bits == 4) {
      return look_up_nibbles(table, shifted);
    } else {
      float_vector found;
      for (int i = 0; i < vector_cols; ++i) found[i] = table[shifted[i] & 255];
      return found;
    }
  }
};

class exact_product {
 public:
  static void run(const code_product& p) {
    const code_matrix& b = *p.b.matrix;
    if (b.bits == 8 && b.is_integer) return run_with(p, decoder<8, true>{b.table});
    if (b.bits == 8) return run_with(p, decoder<8, false>{b.table});
    if (b.is_integer) return run_with(p, decoder<4, !has_quick_lookup>{b.table});
    run_with(p, decoder<4, false>{b.table});
  }

 private:
  /// A strip that decodes needs registers for the words and the zero points too.
  static constexpr int most_decoding_rows = has_32_registers ? 4 : 2;
  static constexpr int most_rows = min(6, register_tile_rows);

  template <int Rows>
  using tile_of = register_tile<float, float, Rows, pass_vectors<Rows>>;

  struct strip {
    const float* a;
    index_t a_stride;
    float* sums;
    index_t sums_stride;
  };

  template <class Decoder>
  static void run_with(const code_product& p, Decoder codes) {
    const auto block = static_cast<int>(min<index_t>(p.b.matrix->group_size, deepest_code_block));
    auto* const decoded = reinterpret_cast<float*>(p.b.scratch);
    for_each_panel(p, [&](panel_cursor b, float* sums) {
      const auto strip_at = [&](int row, int k) {
        return strip{p.a + row * p.a_stride + k, p.a_stride, sums + row * p.sums_stride,
                     p.sums_stride};
      };
      for (int k = 0; k < p.depth; k += block) {
        const int depth = min(block, p.depth - k);
        if (p.rows <= most_decoding_rows && depth % Decoder::per_word == 0) {
          for_each_strip<most_decoding_rows>(p.rows, [&](auto rows, int row) {
            add_codes<decltype(rows)::value>(strip_at(row, k), b, codes, depth);
          });
        } else {
          decode_block(decoded, b, codes, depth);
          for_each_strip<most_rows>(p.rows, [&](auto rows, int row) {
            add_decoded<decltype(rows)::value>(strip_at(row, k), decoded, *b.group, depth);
          });
        }
        b.advance(depth);
      }
    });
  }

  /// Decodes Vectors vectors of columns from `col` on, subtracts their zero points, and calls
  /// f(k, values) for each k. The depth is rounded up to whole words.
  template <int Vectors, class Decoder, class F>
  TENON_HOST_INLINE static void for_each_k(const panel_cursor& b, Decoder codes, int col, int depth,
                                           F f) {
    float_vector zero_points[Vectors];
    static_for<Vectors>([&](auto v) TENON_INLINE_LAMBDA {
      const word_vector bytes = load_bytes_as_words(b.group->zero_points + col + v * vector_cols);
      zero_points[v] = __builtin_convertvector(int_vector(bytes), float_vector);
    });
    const std::uint32_t* line = b.words + col;
    for (int k = 0; k < depth; k += Decoder::per_word, line += panel_cols) {
      word_vector words[Vectors];
      static_for<Vectors>([&](auto v) TENON_INLINE_LAMBDA {
        words[v] = simd_load(line + v * vector_cols);
        if (v * simd_bytes % 64 == 0) prefetch_codes(line + v * vector_cols);
      });
      static_for<Decoder::per_word>([&](auto j) TENON_INLINE_LAMBDA {
        float_vector values[Vectors];
        static_for<Vectors>([&](auto v) TENON_INLINE_LAMBDA {
          values[v] = codes.template values<decltype(j)::value>(words[v]) - zero_points[v];
        });
        f(k + j, reinterpret_cast<const float*>(values));
      });
    }
  }

  /// Calls add(tile, col) for each pass, and adds the tile times its scales to the sums.
  template <int Rows, class Add>
  TENON_HOST_INLINE static void in_passes(const strip& s, const float* scales, Add add) {
    TENON_NO_UNROLL
    for (int col = 0; col < panel_cols; col += pass_vectors<Rows> * vector_cols) {
      tile_of<Rows> tile{};
      add(tile, col);
      tile.for_each([&](float_vector value, int row, int own) TENON_INLINE_LAMBDA {
        float* const to = s.sums + row * s.sums_stride + col + own;
        simd_store(to, simd_fma(value, simd_load(scales + col + own), simd_load(to)));
      });
    }
  }

  template <int Rows, class Decoder>
  TENON_NO_INLINE static void add_codes(strip s, const panel_cursor& b, Decoder codes, int depth) {
    in_passes<Rows>(s, b.group->scales, [&](auto& tile, int col) TENON_INLINE_LAMBDA {
      for_each_k<pass_vectors<Rows>>(b, codes, col, depth,
                                     [&](int k, const float* values) TENON_INLINE_LAMBDA {
                                       tile.step(s.a + k, s.a_stride, values);
                                     });
    });
  }

  template <class Decoder>
  TENON_NO_INLINE static void decode_block(float* to, const panel_cursor& b, Decoder codes,
                                           int depth) {
    constexpr int width = 4 * vector_cols;
    for (int col = 0; col < panel_cols; col += width) {
      for_each_k<4>(b, codes, col, depth, [&](int k, const float* values) TENON_INLINE_LAMBDA {
        static_for<4>([&](auto v) TENON_INLINE_LAMBDA {
          simd_store(to + k * panel_cols + col + v * vector_cols,
                     simd_load(values + v * vector_cols));
        });
      });
    }
  }

  template <int Rows>
  TENON_NO_INLINE static void add_decoded(strip s, const float* decoded,
                                          const code_matrix::panel_scales& group, int depth) {
    in_passes<Rows>(s, group.scales, [&](auto& tile, int col) TENON_INLINE_LAMBDA {
      scalar_loop(0, depth, [&](index_t k) TENON_INLINE_LAMBDA {
        tile.step(s.a + k, s.a_stride, decoded + k * panel_cols + col);
      });
    });
  }
};

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
