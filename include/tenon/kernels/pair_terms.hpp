// What each pair of a list contributes to a continuous convolution.
#pragma once

#include "tenon/backend/for_each_index.hpp"
#include "tenon/kernels/filter_cells.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

template <class T>
TENON_INLINE T value_or_one(const any_const_view& column, index_t row) {
  return column.data != nullptr ? column.as<const T>()(row, 0) : T{1};
}

/// A long row is summed in blocks of this many pairs, so its error does not grow with its length.
inline constexpr int summed_block = 128;

/// Moves `sum` to `total`, and leaves in it what the rounding lost: Knuth's two-sum.
template <class T>
TENON_INLINE void carry(T& total, T& sum) {
  const T rounded = total + sum, added = rounded - total;
  const T lost = (total - (rounded - added)) + (sum - added);
  total = rounded;
  // After an infinity it would be NaN.
  sum = lost == lost ? lost : 0;
}

template <class T>
struct find_factor {
  factor_problem p;

  TENON_INLINE void operator()(index_t i) const {
    T divisor = 0;
    if (p.row_splits == nullptr) {
      divisor = value_or_one<T>(p.divisors, i);
    } else {
      T rest = 0;
      for (index_t begin = p.row_splits[i], pair = begin; pair < p.row_splits[i + 1]; ++pair) {
        rest += value_or_one<T>(p.divisors, pair);
        if ((pair - begin + 1) % summed_block == 0) carry(divisor, rest);
      }
      divisor += rest;
    }
    static_cast<T*>(p.result)[i] = value_or_one<T>(p.importance, i) / (divisor == 0 ? 1 : divisor);
  }
};

template <class T, class Launcher>
void run_factors(const queue& q, const factor_problem& problem) {
  for_each_index<Launcher>(q, problem.count, find_factor<T>{problem}, 4);
}

template <class T>
struct pair_term {
  filter_spot<T> spot;
  T scale;
  std::int32_t neighbour;
};

/// Whether a pair has one tap, and not eight.
TENON_INLINE bool has_single_taps(const listed_pairs& p) {
  return p.kernel_index != nullptr || p.frame.interpolation == interpolation::nearest_neighbor;
}

/// Calls f(term) for a row's pairs from `first` up to `end`, which are worked out Count at a time.
template <class T, int Count, class F>
TENON_INLINE void for_each_term(const listed_pairs& p, index_t row, index_t first, index_t end,
                                F f) {
  const auto factor = [](const void* all, index_t i) TENON_INLINE_LAMBDA {
    return all != nullptr ? static_cast<const T*>(all)[i] : T{1};
  };
  const T row_factor = factor(p.row_factors, row);
  for (; first < end; first += Count) {
    const auto count = static_cast<int>(min<index_t>(Count, end - first));
    std::int32_t neighbours[Count];
    for (int i = 0; i < Count; ++i) neighbours[i] = p.list.index[first + min(i, count - 1)];
    filter_spot<T> spots[Count];
    if (p.kernel_index == nullptr) find_spots(p.frame, row, neighbours, spots);
    for (int i = 0; i < (Count == 1 ? 1 : count); ++i) {
      const index_t origin = p.origin != nullptr ? p.origin[first + i] : first + i;
      if (p.kernel_index != nullptr) spots[i] = {p.kernel_index[origin], {}};
      const T scale = row_factor * value_or_one<T>(p.pair_importance, origin) *
                      factor(p.neighbour_factors, neighbours[i]);
      f(pair_term<T>{spots[i], scale, neighbours[i]});
    }
  }
}

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
