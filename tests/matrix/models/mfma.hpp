// The 16×16 MFMA instructions, by the rules of AMD's CDNA manuals for where operands lie. Nothing
// here uses Tenon's lane maps.
#pragma once

#include "matrix/models/lanes.hpp"

namespace tenon::test {

template <int Generation>
struct mfma_model {
  static constexpr int generation = Generation;

  /// The K in the instruction's name.
  template <class T>
  static constexpr int depth = std::is_same_v<T, precision::tf32> ? 8
                               : std::is_same_v<T, std::int8_t>   ? (Generation == 3 ? 32 : 16)
                               : sizeof(T) == 2                   ? 16
                                                                  : 4;

  template <class T, class Wave, class Sum>
  [[gnu::noinline]] static void mfma(const Wave& wave, Sum (&c)[4], const void* a, const void* b) {
    static_assert(!std::is_same_v<T, std::uint8_t> &&
                      (Generation == 3 || !std::is_same_v<T, precision::tf32>),
                  "no such instruction");
    // A[i][k] is item k % per_lane of lane i + 16 (k / per_lane), and B[k][j] likewise.
    constexpr int per_lane = depth<T> / 4;
    const auto items = [](const void* registers) {
      std::array<double, per_lane> values{};
      for (int i = 0; i < per_lane; ++i) values.at(i) = element<T>(registers, i);
      return values;
    };
    const auto all_a = wave.gather(items(a));
    const auto all_b = wave.gather(items(b));
    const int j = wave.lane() % 16;
    for (int item = 0; item < 4; ++item) {
      // Rows of D come four to a lane, except doubles, which come one at a time.
      const int i =
          std::is_same_v<T, double> ? 4 * item + wave.lane() / 16 : 4 * (wave.lane() / 16) + item;
      double product = 0;
      for (int k = 0; k < depth<T>; ++k) {
        product += all_a.at(i + 16 * (k / per_lane)).at(k % per_lane) *
                   all_b.at(j + 16 * (k / per_lane)).at(k % per_lane);
      }
      add_to<Sum>(c, item, product);
    }
  }
};

}  // namespace tenon::test
