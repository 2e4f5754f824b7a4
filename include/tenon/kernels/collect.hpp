// A continuous convolution to few channels, in the other order: a GEMM has multiplied each input by
// every tap, and each row adds up the products that its pairs name.
#pragma once

#include "tenon/kernels/conv_epilogue.hpp"
#include "tenon/kernels/pair_terms.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

/// One run of a row's channels. Its terms are worked out Count at a time.
template <class T, int Count>
struct collect_run {
  static constexpr int run = collect_problem::run;
  collect_problem p;

  TENON_INLINE void operator()(index_t row) const {
    const index_t first = divmod(row, p.width / run) * run;
    const std::int64_t* const splits = p.pairs.list.row_splits + row;
    T sums[run] = {}, totals[run] = {};
    const auto add = [&](const T* from, T weight) TENON_INLINE_LAMBDA {
      for (int i = 0; i < run; ++i) sums[i] += weight * from[i];
    };
    const auto add_term = [&](const pair_term<T>& term) TENON_INLINE_LAMBDA {
      const T* const taps =
          static_cast<const T*>(p.products) + p.width * p.pairs.taps * term.neighbour + first;
      if (has_single_taps(p.pairs)) return add(taps + term.spot.cell * p.width, term.scale);
      const filter_corners<T> corners = corners_of(p.pairs.frame, term.spot, term.scale);
      static_for<8>([&](auto i) TENON_INLINE_LAMBDA {
        add(taps + corners.cells[i] * p.width, corners.weights[i]);
      });
    };
    for (index_t pair = splits[0]; pair < splits[1]; pair += summed_block) {
      for_each_term<T, Count>(p.pairs, row, pair, min(pair + summed_block, splits[1]), add_term);
      static_for<run>([&](auto i) TENON_INLINE_LAMBDA { carry(totals[i], sums[i]); });
    }
    static_for<run>([&](auto i) TENON_INLINE_LAMBDA {
      if (first + i >= p.out.cols) return;
      const T bias = p.bias.data != nullptr ? static_cast<const T*>(p.bias.data)[first + i] : 0;
      p.out.as<T>()(row, first + i) = activated(totals[i] + bias, p.activation);
    });
  }
};

template <class T, class Launcher, int Count>
void run_collect(const queue& q, const collect_problem& problem) {
  for_each_index<Launcher>(q, problem.out.rows * (problem.width / problem.run),
                           collect_run<T, Count>{problem}, 256);
}

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
