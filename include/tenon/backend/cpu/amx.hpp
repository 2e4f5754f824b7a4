// Intel's AMX: eight tile registers of 16 rows by 64 bytes.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tenon/backend/generic/fragment.hpp"
#include "tenon/backend/target.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// Whether the CPU has AMX and Linux lets this process use it. The first call requests the
/// permission.
TENON_API bool amx_permitted();

inline namespace TENON_TARGET {

#ifdef TENON_AMX
/// One wrapper per instruction. Assembly, because g++ 12's intrinsics are macros that take only
/// literal register numbers and do not say that they touch memory.
struct amx_instructions {
  static bool usable() {
    static const bool permitted = amx_permitted();
    return permitted;
  }

  /// Gives all registers their full size. The setting belongs to the thread, and other libraries
  /// change it, so every launch repeats it.
  static void configure() {
    struct alignas(64) {
      std::uint8_t palette = 1;
      std::uint8_t reserved[15] = {};
      std::uint16_t row_bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
      std::uint8_t rows[16] = {16, 16, 16, 16, 16, 16, 16, 16};
    } const configuration;
    asm volatile("ldtilecfg %0" : : "m"(configuration));
  }

  static void release() { asm volatile("tilerelease"); }

  template <int Tile>
  static void zero() {
    asm volatile("tilezero %%tmm%c0" : : "i"(Tile));
  }

  template <int Tile>
  static void load(const void* from, index_t stride_bytes) {
    asm volatile("tileloadd (%0,%1,1), %%tmm%c2"
                 :
                 : "r"(from), "r"(stride_bytes), "i"(Tile)
                 : "memory");
  }

  /// A load with a non-temporal hint, for data that should not evict anything from L1.
  template <int Tile>
  static void stream(const void* from, index_t stride_bytes) {
    asm volatile("tileloaddt1 (%0,%1,1), %%tmm%c2"
                 :
                 : "r"(from), "r"(stride_bytes), "i"(Tile)
                 : "memory");
  }

  template <int Tile>
  static void store(void* to, index_t stride_bytes) {
    asm volatile("tilestored %%tmm%c2, (%0,%1,1)"
                 :
                 : "r"(to), "r"(stride_bytes), "i"(Tile)
                 : "memory");
  }

  template <class A, class B, int Sums, int Left, int Right>
  static void mad() {
#define TENON_AMX_MAD(name) \
  asm volatile(name " %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(Sums), "i"(Left), "i"(Right))
    if constexpr (std::is_same_v<A, bfloat16>) {
      TENON_AMX_MAD("tdpbf16ps");
    } else if constexpr (std::is_signed_v<A> && std::is_signed_v<B>) {
      TENON_AMX_MAD("tdpbssd");
    } else if constexpr (std::is_signed_v<A>) {
      TENON_AMX_MAD("tdpbsud");
    } else if constexpr (std::is_signed_v<B>) {
      TENON_AMX_MAD("tdpbusd");
    } else {
      TENON_AMX_MAD("tdpbuud");
    }
#undef TENON_AMX_MAD
  }
};

/// Configures this thread's tile registers, and releases them at the end of the scope.
struct matrix_unit_scope {
  matrix_unit_scope() {
    if (amx_instructions::usable()) amx_instructions::configure();
  }
  matrix_unit_scope(const matrix_unit_scope&) = delete;
  matrix_unit_scope& operator=(const matrix_unit_scope&) = delete;
  ~matrix_unit_scope() {
    if (amx_instructions::usable()) amx_instructions::release();
  }
};
#else
using amx_instructions = void;
struct matrix_unit_scope {};
#endif

/// sums += a·b on AMX. The fragments are those of the vector dot products, whose B is already
/// interleaved as AMX wants it; the compiler does not allocate tile registers, so they stay in
/// memory.
template <class Instructions, class Sums, class A, class B>
void multiply_on_amx(Sums& sums, const A& a, const B& b) {
  using left = typename A::value_type;
  using right = typename B::value_type;
  constexpr int step = 16 * per_word<left>;
  constexpr int m = round_up(Sums::rows, 16);
  constexpr int n = round_up(Sums::cols, 16);
  constexpr int k = round_up(A::cols, step);
  if constexpr (m != Sums::rows || n != Sums::cols || k != A::cols) {
    auto whole = cut<m, n>(sums, 0, 0);
    multiply_on_amx<Instructions>(whole, cut<m, k>(a, 0, 0), cut<k, n>(b, 0, 0));
    sums = cut<Sums::rows, Sums::cols>(whole, 0, 0);
  } else {
    for (int row = 0; row < m; row += 16) {
      for (int col = 0; col < n; col += 16) {
        Instructions::template load<0>(sums.atom(row, col), index_t{4} * n);
        for (int depth = 0; depth < k; depth += step) {
          Instructions::template load<1>(a.atom(row, depth), index_t{sizeof(left)} * k);
          Instructions::template load<2>(b.atom(depth, col), index_t{4} * n);
          Instructions::template mad<left, right, 0, 1, 2>();
        }
        Instructions::template store<0>(sums.atom(row, col), index_t{4} * n);
      }
    }
  }
}

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
