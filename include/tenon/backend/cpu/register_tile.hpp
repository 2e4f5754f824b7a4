// The innermost loop of every CPU product.
#pragma once

#include <limits>
#include <type_traits>
#include <utility>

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
///
/// It unrolls by folds: a lambda for each register would take most of a kernel's compile time.
template <class A, class B, int Rows, int Vectors,
          class Registers = std::make_integer_sequence<int, Rows * Vectors>,
          class Columns = std::make_integer_sequence<int, Vectors>>
struct register_tile;

template <class A, class B, int Rows, int Vectors, int... I, int... V>
struct register_tile<A, B, Rows, Vectors, std::integer_sequence<int, I...>,
                     std::integer_sequence<int, V...>> {
  using sum = sum_type<A>;
  static constexpr int width = simd_width<sum>;

  simd<sum> sums[Rows][Vectors];

  /// Calls f(register, row, column of its first sum).
  template <class F>
  TENON_HOST_INLINE void for_each(F f) {
    (f(sums[I / Vectors][I % Vectors], I / Vectors, I % Vectors * width), ...);
  }

  /// Calls f(register, its place in a matrix, whether it is the last of its row).
  template <class T, class F>
  TENON_HOST_INLINE void for_each_at(T* first, index_t stride, F f) {
    ((first += I != 0 && I % Vectors == 0 ? stride : 0,
      f(sums[I / Vectors][I % Vectors], first + I % Vectors * width, (I + 1) % Vectors == 0)),
     ...);
  }

  /// For a block of sums that is about to be read or written.
  TENON_HOST_INLINE static void prefetch(const sum* first, index_t stride) {
    ((I / Rows * simd_bytes % 64 == 0
          ? __builtin_prefetch(first + I % Rows * stride + I / Rows * width, 1)
          : void()),
     ...);
  }

  /// a(row) is the address of that row's factor. `last` is null, or what exists of B's last vector.
  template <class Factors>
  TENON_HOST_INLINE void step(Factors a, const B* b, const simd_part* last = nullptr) {
    simd<B> line[Vectors];
    ((line[V] = V + 1 == Vectors && last != nullptr ? last->load(b + V * simd_width<B>, padding())
                                                    : simd_load(b + V * simd_width<B>)),
     ...);
    simd<A> factor{};
    ((I % Vectors == 0 ? void(factor = simd_broadcast(a(I / Vectors))) : void(),
      sums[I / Vectors][I % Vectors] =
          dot_product<A, B>::mad(sums[I / Vectors][I % Vectors], factor, line[I % Vectors])),
     ...);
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
