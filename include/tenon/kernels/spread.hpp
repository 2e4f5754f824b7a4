// The first half of a continuous convolution: each row's neighbours, summed by tap. The second half
// is a GEMM.
#pragma once

#include "tenon/kernels/pair_terms.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

/// A sub-group takes a row. Its lanes place a pair each, and then add all those pairs to a channel
/// each. A lone lane takes every channel.
template <class T>
struct spread_kernel {
  static constexpr int sub_groups = 4;
  spread_problem p;
  int slices;  ///< Of a sub-group's width, in the channels.
  int rows_per_group;
  bool sums_locally;

  template <class Item>
  TENON_INLINE void operator()(const basic_work_group<Item>& group) const {
    const Item& item = access::item(group);
    const auto channels = static_cast<int>(p.features.cols);
    auto number = static_cast<index_t>(group.get_group_id(0));
    const int channel = static_cast<int>(take_digit(number, slices)) * Item::lanes + item.lane();
    const index_t end = min(p.rows, (number + 1) * rows_per_group);
    for (index_t row = number * rows_per_group + item.sub_group_index(); row < end;
         row += item.sub_group_count()) {
      T* const result = static_cast<T*>(p.result) + row * p.pairs.taps * channels + channel;
      if constexpr (Item::lanes > 1) {
        if (sums_locally) {
          T* const sums = group.template local_memory<T>() +
                          (item.sub_group_index() * p.pairs.taps * Item::lanes + item.lane());
          sum_row(item, p.first_row + row, channel, sums, Item::lanes);
          if (channel >= channels) continue;
          TENON_UNROLL_BY_FOUR
          for (int tap = 0; tap < p.pairs.taps; ++tap)
            result[tap * channels] = sums[tap * Item::lanes];
          continue;
        }
      }
      sum_row(item, p.first_row + row, channel, result, channels);
    }
  }

 private:
  template <class Item>
  TENON_INLINE void sum_row(const Item& item, index_t row, int channel, T* sums, int stride) const {
    const auto channels = static_cast<int>(p.features.cols);
    const index_t begin = p.pairs.list.row_splits[row], end = p.pairs.list.row_splits[row + 1];
    if constexpr (Item::lanes == 1) {
      for (int i = 0, count = p.pairs.taps * channels; i < count; ++i) sums[i] = 0;
      for_each_term<T, 8>(
          p.pairs, row, begin, end, [&](const pair_term<T>& term) TENON_INLINE_LAMBDA {
            const T* const x = row_of(term.neighbour);
            if (has_single_taps(p.pairs)) return add_row(x, sums, {term.spot.cell}, {term.scale});
            const filter_corners<T> corners = corners_of(p.pairs.frame, term.spot, term.scale);
            add_row(x, sums, corners.cells, corners.weights);
          });
    } else {
      TENON_UNROLL_BY_FOUR
      for (int tap = 0; tap < (channel < channels ? p.pairs.taps : 0); ++tap)
        sums[tap * stride] = 0;
      for (index_t first = begin; first < end; first += Item::lanes) {
        const auto count = static_cast<int>(min<index_t>(Item::lanes, end - first));
        const index_t pair = first + min(item.lane(), count - 1);
        pair_term<T> own;
        for_each_term<T, 1>(p.pairs, row, pair, pair + 1,
                            [&](const pair_term<T>& term) TENON_INLINE_LAMBDA { own = term; });
        for (int done = 0; done < count; done += 4) {
          // Four loads wait together.
          T x[4];
          TENON_UNROLL_ON_GPU
          for (int i = 0; i < 4; ++i) {
            const std::int32_t neighbour = item.shuffle(own.neighbour, min(done + i, count - 1));
            x[i] = row_of(neighbour)[min(channel, channels - 1)];
          }
          TENON_UNROLL_ON_GPU
          for (int i = 0; i < 4; ++i) {
            if (done + i >= count) break;
            const pair_term<T> term = item.shuffle(own, done + i);
            if (channel < channels) add_channel(term, x[i], sums, stride);
          }
        }
      }
    }
  }

  TENON_INLINE const T* row_of(std::int32_t neighbour) const {
    return static_cast<const T*>(p.features.data) + neighbour * p.features.row_stride;
  }

  template <int Taps>
  TENON_INLINE void add_row(const T* from, T* sums, const int (&taps)[Taps],
                            const T (&weights)[Taps]) const {
    const index_t channels = p.features.cols;
    index_t first = 0;
    const auto add_runs = [&](auto length) TENON_INLINE_LAMBDA {
      constexpr int run = decltype(length)::value;
      for (; first + run <= channels; first += run) {
        T x[run];
        for (int i = 0; i < run; ++i) x[i] = from[first + i];
        static_for<Taps>([&](auto tap) TENON_INLINE_LAMBDA {
          T* const to = sums + taps[tap] * channels + first;
          const T weight = weights[tap];
          TENON_INDEPENDENT_ITERATIONS
          for (int i = 0; i < run; ++i) to[i] += weight * x[i];
        });
      }
    };
    add_runs(constant<32>{});
    add_runs(constant<4>{});
    add_runs(constant<1>{});
  }

  TENON_INLINE void add_channel(const pair_term<T>& term, T x, T* sums, int stride) const {
    if (has_single_taps(p.pairs)) {
      sums[term.spot.cell * stride] += term.scale * x;
      return;
    }
    // All are read before any is written. Of two that are one cell, the first has the weight.
    filter_corners<T> corners = corners_of(p.pairs.frame, term.spot, term.scale);
    TENON_UNROLL_ON_GPU
    for (int i = 0; i < 8; ++i)
      corners.weights[i] = corners.weights[i] * x + sums[corners.cells[i] * stride];
    TENON_UNROLL_ON_GPU
    for (int i = 7; i >= 0; --i) sums[corners.cells[i] * stride] = corners.weights[i];
  }
};

template <class T, class Launcher>
void run_spread(const queue& q, const spread_problem& problem) {
  const int lanes = q.info().sub_group_size;
  const int sub_groups = lanes == 1 ? 1 : spread_kernel<T>::sub_groups;
  const std::size_t local_bytes = sizeof(T) * problem.pairs.taps * lanes * sub_groups;
  const bool sums_locally = lanes > 1 && local_bytes <= q.info().local_memory_bytes;
  const auto slices = static_cast<int>(lanes == 1 ? 1 : ceil_div(problem.features.cols, lanes));
  const int rows_per_group = lanes == 1 ? 16 : sub_groups;
  Launcher::launch(q, grid{ceil_div(problem.rows, rows_per_group) * slices},
                   spread_kernel<T>{problem, slices, rows_per_group, sums_locally},
                   {sub_groups, sums_locally ? local_bytes : 0});
}

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
