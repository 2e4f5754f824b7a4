// Seeded random sizes and layouts.
#pragma once

#include <cmath>
#include <initializer_list>
#include <random>

#include "support/matrix.hpp"

namespace tenon::test {

class dice {
 public:
  explicit dice(unsigned seed) : bits_(seed) {}

  index_t below(index_t limit) {
    return static_cast<index_t>(bits_() % static_cast<std::uint64_t>(limit));
  }
  bool one_in(index_t count) { return below(count) == 0; }
  /// From -1 to 1.
  double real() { return static_cast<double>(static_cast<std::int64_t>(bits_())) * 0x1p-63; }

  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(static_cast<index_t>(choices.size()))];
  }

  /// Log-uniform, and often a multiple of 16, so that aligned paths are taken too.
  index_t size(double most) {
    const auto size = static_cast<index_t>(std::pow(most, (real() + 1) / 2));
    return one_in(2) ? size : detail::round_up(size, 16);
  }

  placement place(index_t rows, index_t cols, bool may_repeat) {
    const bool by_rows = one_in(2);
    index_t inner = one_in(8) ? 2 : 1;
    index_t outer = (by_rows ? cols : rows) * inner + (one_in(3) ? below(10) : 0);
    if (one_in(10)) outer = may_repeat && one_in(2) ? 0 : -outer;
    if (one_in(12)) inner = -inner;
    return {by_rows ? outer : inner, by_rows ? inner : outer, one_in(4) ? below(8) : 0};
  }

 private:
  std::mt19937_64 bits_;
};

}  // namespace tenon::test
