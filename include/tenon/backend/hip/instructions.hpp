// AMD's MFMA instructions of shape 16×16, one wrapper each.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tenon/backend/target.hpp"
#include "tenon/core/numbers.hpp"

#ifdef TENON_AMD_PASS
TENON_BEGIN_NAMESPACE
namespace detail {

struct mfma_instructions {
  /// 2 for gfx90a, 3 for gfx942, and 0 for a GPU whose matrix instructions Tenon does not use.
#if defined(__gfx940__) || defined(__gfx941__) || defined(__gfx942__)
  static constexpr int generation = 3;
#elif defined(__gfx90a__)
  static constexpr int generation = 2;
#else
  static constexpr int generation = 0;
#endif

  template <class T, int N>
  using vector = T __attribute__((ext_vector_type(N)));

  /// c += a·b, where a and b point to one lane's operand registers. Integers are signed.
  template <class T, class Group, class Sum>
  TENON_INLINE static void mfma(const Group& /*wave*/, Sum (&c)[4], const void* a, const void* b) {
#define TENON_MFMA(name, ...)                                                                \
  write_as(c, __builtin_amdgcn_mfma_##name(read_as<__VA_ARGS__>(a), read_as<__VA_ARGS__>(b), \
                                           read_as<vector<Sum, 4>>(c), 0, 0, 0))
    if constexpr (std::is_same_v<T, half>) {
      TENON_MFMA(f32_16x16x16f16, vector<_Float16, 4>);
    } else if constexpr (std::is_same_v<T, bfloat16>) {
      TENON_MFMA(f32_16x16x16bf16_1k, vector<short, 4>);
    } else if constexpr (std::is_same_v<T, float>) {
      TENON_MFMA(f32_16x16x4f32, float);
    } else if constexpr (std::is_same_v<T, double>) {
      TENON_MFMA(f64_16x16x4f64, double);
    } else if constexpr (std::is_same_v<T, precision::tf32>) {
      TENON_MFMA(f32_16x16x8_xf32, vector<float, 2>);
    } else if constexpr (std::is_same_v<T, std::int8_t> && generation == 3) {
      TENON_MFMA(i32_16x16x32_i8, std::int64_t);
    } else {
      TENON_MFMA(i32_16x16x16i8, std::int32_t);
    }
#undef TENON_MFMA
  }
};

}  // namespace detail
TENON_END_NAMESPACE
#endif
