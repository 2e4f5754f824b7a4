// The first half of a continuous convolution: each row's neighbours, summed by tap. The second half
// is a GEMM.
#pragma once

#include "tenon/backend/scratch.hpp"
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
  /// Where the sums of a block are kept if local memory is too small: an array like the result.
  T* spare;

  template <class Item>
  TENON_INLINE void operator()(const basic_work_group<Item>& group) const {
    const Item& item = access::item(group);
    const auto channels = static_cast<int>(p.features.cols);
    auto number = static_cast<index_t>(group.get_group_id(0));
    const int channel = static_cast<int>(divmod(number, slices)) * Item::lanes + item.lane();
    const index_t end = min(p.rows, (number + 1) * rows_per_group);
    for (index_t row = number * rows_per_group + item.sub_group_index(); row < end;
         row += item.sub_group_count()) {
      const index_t offset = row * p.pairs.taps * channels + channel;
      T* const result = static_cast<T*>(p.result) + offset;
      T* const local = group.template local_memory<T>();
      if constexpr (Item::lanes == 1) {
        const std::int64_t* const splits = p.pairs.list.row_splits + p.first_row + row;
        T* const apart = spare != nullptr ? spare + offset : local;
        sum_row(item, p.first_row + row, channel,
                splits[1] - splits[0] > summed_block ? apart : result, channels, result);
      } else if (spare != nullptr) {
        sum_row(item, p.first_row + row, channel, spare + offset, channels, result);
      } else {
        T* const own = local + (item.sub_group_index() * p.pairs.taps * Item::lanes + item.lane());
        sum_row(item, p.first_row + row, channel, own, Item::lanes, result);
      }
    }
  }

 private:
  /// `sums` gathers a block of pairs, and `result` the blocks. For a short row they may be one.
  template <class Item>
  TENON_INLINE void sum_row(const Item& item, index_t row, int channel, T* sums, int stride,
                            T* result) const {
    const auto channels = static_cast<int>(p.features.cols);
    const index_t begin = p.pairs.list.row_splits[row], end = p.pairs.list.row_splits[row + 1];
    const auto for_each_sum = [&](auto f) TENON_INLINE_LAMBDA {
      if constexpr (Item::lanes == 1) {
        for (int i = 0, count = p.pairs.taps * channels; i < count; ++i) f(result[i], sums[i]);
      } else {
        TENON_UNROLL_BY_FOUR
        for (int tap = 0; tap < (channel < channels ? p.pairs.taps : 0); ++tap)
          f(result[tap * channels], sums[tap * stride]);
      }
    };
    const bool is_long = end - begin > summed_block;
    for_each_sum([](T& /*total*/, T& sum) TENON_INLINE_LAMBDA { sum = 0; });
    if (is_long) for_each_sum([](T& total, T& /*sum*/) TENON_INLINE_LAMBDA { total = 0; });
    for (index_t first = begin; first < end; first += summed_block) {
      add_pairs(item, row, first, min(end, first + summed_block), channel, sums, stride);
      if (is_long) for_each_sum([](T& total, T& sum) TENON_INLINE_LAMBDA { carry(total, sum); });
    }
    if (!is_long && sums != result)
      for_each_sum([](T& total, T& sum) TENON_INLINE_LAMBDA { total = sum; });
  }

  template <class Item>
  TENON_INLINE void add_pairs(const Item& item, index_t row, index_t begin, index_t end,
                              int channel, T* sums, int stride) const {
    const auto channels = static_cast<int>(p.features.cols);
    if constexpr (Item::lanes == 1) {
      for_each_term<T, 8>(
          p.pairs, row, begin, end, [&](const pair_term<T>& term) TENON_INLINE_LAMBDA {
            const T* const x = row_of(term.neighbour);
            if (has_single_taps(p.pairs)) return add_row(x, sums, {term.spot.cell}, {term.scale});
            const filter_corners<T> corners = corners_of(p.pairs.frame, term.spot, term.scale);
            add_row(x, sums, corners.cells, corners.weights);
          });
    } else {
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
  if (problem.rows == 0) return;
  const int lanes = q.info().sub_group_size;
  const int sub_groups = lanes == 1 ? 1 : spread_kernel<T>::sub_groups;
  const index_t row_size = problem.pairs.taps * problem.features.cols;
  const std::size_t local_bytes =
      sizeof(T) * (lanes == 1 ? row_size : index_t{problem.pairs.taps} * lanes * sub_groups);
  const bool sums_locally = local_bytes <= q.info().local_memory_bytes;
  scratch memory(q);
  T* const spare = sums_locally ? nullptr : memory.allocate<T>(problem.rows * row_size);
  const auto slices = static_cast<int>(lanes == 1 ? 1 : ceil_div(problem.features.cols, lanes));
  const int rows_per_group = lanes == 1 ? 16 : sub_groups;
  Launcher::launch(q, grid{ceil_div(problem.rows, rows_per_group) * slices},
                   spread_kernel<T>{problem, slices, rows_per_group, spare},
                   {sub_groups, sums_locally ? local_bytes : 0});
}

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
