// The first half of a continuous convolution: each row's neighbours, summed by tap. The second half
// is a GEMM.
#pragma once

#include "tenon/backend/for_each_index.hpp"
#include "tenon/kernels/filter_cells.hpp"

namespace tenon::detail {
inline namespace TENON_TARGET {

template <class T>
TENON_INLINE T value_or_one(const any_const_view& column, index_t row) {
  return column.data != nullptr ? column.as<const T>()(row, 0) : T{1};
}

template <class T>
struct find_factor {
  factor_problem p;

  TENON_INLINE void operator()(index_t i) const {
    T divisor = 0;
    if (p.row_splits == nullptr) {
      divisor = value_or_one<T>(p.divisors, i);
    } else {
      for (index_t pair = p.row_splits[i]; pair < p.row_splits[i + 1]; ++pair)
        divisor += value_or_one<T>(p.divisors, pair);
    }
    static_cast<T*>(p.result)[i] = value_or_one<T>(p.importance, i) / (divisor == 0 ? 1 : divisor);
  }
};

template <class T, class Launcher>
void run_factors(const queue& q, const factor_problem& problem) {
  for_each_index<Launcher>(q, problem.count, find_factor<T>{problem}, 4);
}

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
      T* const result = static_cast<T*>(p.result) + row * p.taps * channels + channel;
      if constexpr (Item::lanes > 1) {
        if (sums_locally) {
          T* const sums = group.template local_memory<T>() +
                          (item.sub_group_index() * p.taps * Item::lanes + item.lane());
          sum_row(item, p.first_row + row, channel, sums, Item::lanes);
          if (channel >= channels) continue;
          TENON_UNROLL_BY_FOUR
          for (int tap = 0; tap < p.taps; ++tap) result[tap * channels] = sums[tap * Item::lanes];
          continue;
        }
      }
      sum_row(item, p.first_row + row, channel, result, channels);
    }
  }

 private:
  struct term {
    filter_spot<T> spot;
    T scale;
    std::int32_t neighbour;
  };

  TENON_INLINE term term_of(index_t row, index_t pair) const {
    const auto factor = [](const void* all, index_t i) TENON_INLINE_LAMBDA {
      return all != nullptr ? static_cast<const T*>(all)[i] : T{1};
    };
    const std::int32_t neighbour = p.list.index[pair];
    const index_t origin = p.origin != nullptr ? p.origin[pair] : pair;
    term made{};
    if (p.kernel_index != nullptr) {
      made.spot.cell = p.kernel_index[origin];
    } else {
      made.spot = spot_of<T>(p.frame, row, neighbour);
    }
    made.scale = factor(p.row_factors, row) * value_or_one<T>(p.pair_importance, origin) *
                 factor(p.neighbour_factors, neighbour);
    made.neighbour = neighbour;
    return made;
  }

  template <class Item>
  TENON_INLINE void sum_row(const Item& item, index_t row, int channel, T* sums, int stride) const {
    const auto channels = static_cast<int>(p.features.cols);
    const index_t end = p.list.row_splits[row + 1];
    if constexpr (Item::lanes == 1) {
      for (int i = 0, count = p.taps * channels; i < count; ++i) sums[i] = 0;
      for (index_t pair = p.list.row_splits[row]; pair < end; ++pair) {
        const term own = term_of(row, pair);
        int first = 0;
        for (; first + 32 <= channels; first += 32) add<32>(own, first, sums + first, stride);
        for (; first + 4 <= channels; first += 4) add<4>(own, first, sums + first, stride);
        for (; first < channels; ++first) add<1>(own, first, sums + first, stride);
      }
    } else {
      TENON_UNROLL_BY_FOUR
      for (int tap = 0; tap < (channel < channels ? p.taps : 0); ++tap) sums[tap * stride] = 0;
      for (index_t first = p.list.row_splits[row]; first < end; first += Item::lanes) {
        const auto count = static_cast<int>(min<index_t>(Item::lanes, end - first));
        const term own = term_of(row, first + min(item.lane(), count - 1));
        for (int i = 0; i < count; ++i) {
          const term shared = item.shuffle(own, i);
          if (channel < channels) add<1>(shared, channel, sums, stride);
        }
      }
    }
  }

  template <int Width>
  TENON_INLINE void add(const term& pair, int channel, T* sums, int stride) const {
    const T* const from =
        static_cast<const T*>(p.features.data) + pair.neighbour * p.features.row_stride + channel;
    T x[Width];
    for (int i = 0; i < Width; ++i) x[i] = from[i];
    const auto add_to = [&](int tap, T weight) TENON_INLINE_LAMBDA {
      T* const to = sums + tap * stride;
      TENON_INDEPENDENT_ITERATIONS
      for (int i = 0; i < Width; ++i) to[i] += weight * x[i];
    };
    if (p.kernel_index != nullptr || p.frame.interpolation == interpolation::nearest_neighbor)
      return add_to(pair.spot.cell, pair.scale);
    for_each_corner(p.frame, pair.spot, pair.scale, add_to);
  }
};

template <class T, class Launcher>
void run_spread(const queue& q, const spread_problem& problem) {
  const int lanes = q.info().sub_group_size;
  const int sub_groups = lanes == 1 ? 1 : spread_kernel<T>::sub_groups;
  const std::size_t local_bytes = sizeof(T) * problem.taps * lanes * sub_groups;
  const bool sums_locally = lanes > 1 && local_bytes <= q.info().local_memory_bytes;
  const auto slices = static_cast<int>(lanes == 1 ? 1 : ceil_div(problem.features.cols, lanes));
  const int rows_per_group = lanes == 1 ? 16 : sub_groups;
  Launcher::launch(q, grid{ceil_div(problem.rows, rows_per_group) * slices},
                   spread_kernel<T>{problem, slices, rows_per_group, sums_locally},
                   {sub_groups, sums_locally ? local_bytes : 0});
}

}  // namespace TENON_TARGET
}  // namespace tenon::detail
