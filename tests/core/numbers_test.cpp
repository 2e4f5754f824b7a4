#include "tenon/core/numbers.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "tenon/core/vec.hpp"

namespace tenon::test {
namespace {

float from_bits(std::uint32_t bits) { return detail::bit_cast<float>(bits); }

template <class T>
class narrow_type : public testing::Test {
 protected:
  using limits = std::numeric_limits<T>;
  static constexpr int fraction_bits = limits::digits - 1;
  static constexpr int sign_bit = 1 << (8 * sizeof(T) - 1);

  /// What a code means by the format's definition. One past the largest is where overflow begins.
  static double value_of(int code) {
    const int bias = (sign_bit >> fraction_bits) / 2 - 1;
    const int exponent = code >> fraction_bits;
    const int fraction = code % (1 << fraction_bits) + (exponent == 0 ? 0 : 1 << fraction_bits);
    return std::ldexp(fraction, std::max(exponent, 1) - bias - fraction_bits);
  }
};

using narrow_types = testing::Types<half, bfloat16, fp8_e4m3, fp8_e5m2>;
TYPED_TEST_SUITE(narrow_type, narrow_types);

TYPED_TEST(narrow_type, widens_every_code_exactly) {
  using T = TypeParam;
  const int largest = std::numeric_limits<T>::max().bits();
  for (int code = 0; code < this->sign_bit; ++code) {
    const T value = T::from_bits(code);
    if (code <= largest) {
      ASSERT_EQ(static_cast<float>(value), this->value_of(code)) << code;
      ASSERT_EQ(static_cast<float>(-value), -this->value_of(code)) << code;
    } else if (code == largest + 1 && std::numeric_limits<T>::has_infinity) {
      ASSERT_EQ(static_cast<float>(value), INFINITY);
    } else {
      ASSERT_TRUE(std::isnan(static_cast<float>(value))) << code;
    }
  }
}

TYPED_TEST(narrow_type, rounds_to_nearest_even_between_every_two_codes) {
  using T = TypeParam;
  for (int code = 0; code <= std::numeric_limits<T>::max().bits(); ++code) {
    const double middle = (this->value_of(code) + this->value_of(code + 1)) / 2;
    const auto single = static_cast<float>(middle);
    ASSERT_EQ(T(this->value_of(code)).bits(), code);
    ASSERT_EQ(T(single).bits(), code + code % 2);
    ASSERT_EQ(T(-single).bits(), (code + code % 2) | this->sign_bit);
    ASSERT_EQ(T(std::nextafter(single, 0.0F)).bits(), code);
    ASSERT_EQ(T(std::nextafter(single, INFINITY)).bits(), code + 1);
    // Through a float, these would first become the tie.
    ASSERT_EQ(T(std::nextafter(middle, 0.0)).bits(), code);
    ASSERT_EQ(T(std::nextafter(middle, 1e300)).bits(), code + 1);
  }
}

TYPED_TEST(narrow_type, keeps_nan_and_infinity) {
  using T = TypeParam;
  for (const std::uint32_t bits : {0x7F800001U, 0x7FFFFFFFU, 0xFF800001U, 0x7FC00000U}) {
    EXPECT_TRUE(std::isnan(static_cast<float>(T(from_bits(bits))))) << bits;
  }
  EXPECT_TRUE(std::isnan(static_cast<float>(T(static_cast<double>(NAN)))));
  for (const double huge : {1e300, static_cast<double>(INFINITY)}) {
    const float found = T(-huge);
    EXPECT_TRUE(std::numeric_limits<T>::has_infinity ? found == -INFINITY : std::isnan(found));
  }
  EXPECT_EQ(T(1e-300).bits(), 0);
}

TEST(numbers, known_values) {
  EXPECT_EQ(bfloat16(from_bits(0x3F808000)).bits(), 0x3F80);
  EXPECT_EQ(bfloat16(from_bits(0x3F818000)).bits(), 0x3F82);
  EXPECT_EQ(bfloat16(from_bits(0x3F808001)).bits(), 0x3F81);
  EXPECT_EQ(std::numeric_limits<half>::max(), 65504.0F);
  EXPECT_EQ(std::numeric_limits<fp8_e4m3>::max(), 448.0F);
  EXPECT_EQ(std::numeric_limits<fp8_e5m2>::max(), 57344.0F);
  EXPECT_EQ(std::numeric_limits<bfloat16>::epsilon(), 0x1p-7F);
}

// Through the nearest float, the neighbours of these ties would become ties too.
TEST(numbers, wide_integers_are_rounded_once) {
  for (int power = 9; power < 63; ++power) {
    const std::int64_t below = std::int64_t{1} << power, step = below >> 7;
    for (const int sign : {1, -1}) {
      const auto rounded = [&](std::int64_t value) { return float{bfloat16(sign * value)}; };
      EXPECT_EQ(rounded(below + step / 2), static_cast<float>(sign * below));
      EXPECT_EQ(rounded(below + step / 2 + 1), static_cast<float>(sign * (below + step)));
      EXPECT_EQ(rounded(below + 3 * step / 2 - 1), static_cast<float>(sign * (below + step)));
    }
  }
  EXPECT_EQ(bfloat16(0), 0.0F);
  EXPECT_EQ(bfloat16(INT64_MIN), -0x1p63F);
  EXPECT_EQ(bfloat16(UINT64_MAX), 0x1p64F);
}

TEST(numbers, tf32_rounds_ties_away_from_zero) {
  EXPECT_EQ(round_to_tf32(1 + 0x1p-11F), 1 + 0x1p-10F);
  EXPECT_EQ(round_to_tf32(-1 - 0x1p-11F), -1 - 0x1p-10F);
  EXPECT_EQ(round_to_tf32(1 + 0x1p-12F), 1.0F);
  EXPECT_EQ(round_to_tf32(INFINITY), INFINITY);
  EXPECT_TRUE(std::isnan(round_to_tf32(from_bits(0x7F800001))));
  EXPECT_TRUE(std::isnan(round_to_tf32(from_bits(0x7FFFFFFF))));
}

TEST(numbers, conversion_to_integers_truncates_and_saturates) {
  EXPECT_EQ(convert<std::int8_t>(-2.9F), -2);
  EXPECT_EQ(convert<std::int8_t>(300.0F), 127);
  EXPECT_EQ(convert<std::uint8_t>(half(-3)), 0);
  EXPECT_EQ(convert<std::int32_t>(-3e9F), INT32_MIN);
  EXPECT_EQ(convert<std::int32_t>(0x1p31F), INT32_MAX);
  EXPECT_EQ(convert<std::int32_t>(NAN), 0);
}

TEST(vec, is_laid_out_as_in_sycl) {
  static_assert(sizeof(vec<half, 3>) == 8 && alignof(vec<half, 3>) == 8 &&
                alignof(vec<float, 4>) == 16);
  static_assert(sizeof(marray<half, 3>) == 6 && alignof(marray<float, 4>) == 4);
  const vec<bfloat16, 3> v = bfloat16(12) / (vec<bfloat16, 3>{1, 2, 5} + bfloat16(1));
  EXPECT_EQ((std::vector<float>{v.x(), v.y(), v.z()}), (std::vector<float>{6, 4, 2}));
  marray<int, 2> m{7, 9};
  m -= marray<int, 2>{1, 2} * 2;
  EXPECT_EQ((std::vector<int>(m.begin(), m.end())), (std::vector<int>{5, 5}));
}

}  // namespace
}  // namespace tenon::test
