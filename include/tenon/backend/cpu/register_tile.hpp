// The innermost loop of every CPU product.
#pragma once

#include <limits>
#include <type_traits>

#include "tenon/backend/cpu/dot_products.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

/// What stands beyond B's last column. An infinity in A times 0 would raise FE_INVALID,
/// whereas a quiet NaN raises nothing. Narrower types also pad K, and their instructions set no
/// flags.
template <class Packed>
inline constexpr Packed column_padding =
    std::is_floating_point_v<Packed> ? std::numeric_limits<Packed>::quiet_NaN() : Packed{};

/// Sums of Rows × Vectors registers, and the loop that adds products to them. A's rows are
/// contiguous along K. B has one line of `Vectors` registers for each 32 bits of K.
template <class A, class B, int Rows, int Vectors>
struct register_tile {
  using sum = sum_type<A>;
  static constexpr int width = simd_width<sum>;

  simd<sum> sums[Rows][Vectors];

  /// Calls f(register, row, column of its first sum).
  template <class F>
  TENON_HOST_INLINE void for_each(F f) {
    static_for<Rows * Vectors>([&](auto i) TENON_INLINE_LAMBDA {
      f(sums[i / Vectors][i % Vectors], i / Vectors, i % Vectors * width);
    });
  }

  /// Calls f(register, its place in a matrix, whether it is the last of its row).
  template <class T, class F>
  TENON_HOST_INLINE void for_each_at(T* first, index_t stride, F f) {
    static_for<Rows>([&](auto row) TENON_INLINE_LAMBDA {
      if constexpr (row != 0) first += stride;
      static_for<Vectors>([&](auto v) TENON_INLINE_LAMBDA {
        f(sums[row][v], first + v * width, v + 1 == Vectors);
      });
    });
  }

  /// a(row) is the address of that row's factor. `last` is null, or what exists of B's last vector.
  template <class Factors>
  TENON_HOST_INLINE void step(Factors a, const B* b, const simd_part* last = nullptr) {
    simd<B> line[Vectors];
    static_for<Vectors>([&](auto v) TENON_INLINE_LAMBDA {
      const B* const from = b + v * simd_width<B>;
      line[v] = last != nullptr && v + 1 == Vectors ? last->load(from, padding()) : simd_load(from);
    });
    static_for<Rows>([&](auto row) TENON_INLINE_LAMBDA {
      const simd<A> factor = simd_broadcast(a(row));
      static_for<Vectors>([&](auto v) TENON_INLINE_LAMBDA {
        sums[row][v] = dot_product<A, B>::mad(sums[row][v], factor, line[v]);
      });
    });
  }

  TENON_HOST_INLINE void step(const A* a, index_t a_stride, const B* b,
                              const simd_part* last = nullptr) {
    step([=](int row) TENON_INLINE_LAMBDA { return a + row * a_stride; }, b, last);
  }

  TENON_HOST_INLINE void multiply(const A* a, index_t a_stride, const B* b, index_t b_stride,
                                  int steps) {
    TENON_UNROLL_BY_FOUR
    for (int i = 0; i < steps; ++i) step(a + i * per_word<A>, a_stride, b + i * b_stride);
  }

 private:
  TENON_HOST_INLINE static simd<B> padding() {
    if constexpr (std::is_floating_point_v<B>) {
      return simd_broadcast(&column_padding<B>);
    } else {
      return simd<B>{};
    }
  }
};

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
