// Reductions over rows of features: the maximum over taps, and the sum or the mean of a group.
#include "conv/steps/common.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
namespace {

/// A work-item takes a few channels of a row.
struct row_part {
  static constexpr int width = 8;
  index_t row, first;
  int count;

  TENON_INLINE row_part(index_t number, index_t cols)
      : row(number / ceil_div(cols, width)),
        first(number % ceil_div(cols, width) * width),
        count(static_cast<int>(min<index_t>(width, cols - first))) {}

  /// result(row, col) is 0 with fold(value, source, col, is_first) applied for each source that
  /// for_each_source gives to its argument, and then divided by `divisor`.
  template <class Sum, class T, class Sources, class Fold>
  TENON_INLINE void fold_into(const matrix_view<T>& result, Sources for_each_source, Fold fold,
                              Sum divisor = 1) const {
    Sum values[width] = {};
    bool is_first = true;
    for_each_source([&](index_t source) {
      TENON_UNROLL_ON_GPU
      for (int i = 0; i < width; ++i) fold(values[i], source, first + min(i, count - 1), is_first);
      is_first = false;
    });
    TENON_UNROLL_ON_GPU
    for (int i = 0; i < width; ++i) {
      if (i < count) result(row, first + i) = convert<T>(values[i] / divisor);
    }
  }

  template <class T, class Fold>
  TENON_INLINE void fold_taps(const matrix_view<T>& result, const pooling_table& table,
                              Fold fold) const {
    const auto for_each_source = [&](auto take) {
      for (int tap = 0; tap < table.taps; ++tap) {
        const std::int32_t source = table.entries[row * table.taps + tap];
        if (source >= 0) table.groups.for_each_row(source, take);
      }
    };
    fold_into<sum_type<T>>(result, for_each_source, fold);
  }

  /// A group may be of any size, so its sum is kept in f64.
  template <class T, class Sources>
  TENON_INLINE void add_group(const matrix_view<T>& result, const matrix_view<const T>& features,
                              Sources for_each_source, double divisor = 1) const {
    const auto add = [&](double& total, index_t source, index_t col, bool /*is_first*/) {
      total += convert<sum_type<T>>(features(source, col));
    };
    fold_into<double>(result, for_each_source, add, divisor);
  }
};

template <class T>
struct pool {
  pooling_table table;
  matrix_view<const T> features;
  matrix_view<T> out;

  TENON_INLINE void operator()(index_t number) const {
    const auto keep_largest = [&](sum_type<T>& most, index_t source, index_t col, bool is_first) {
      const sum_type<T> value = features(source, col);
      // A NaN stays.
      most = is_first || value > most || value != value ? value : most;
    };
    row_part(number, out.cols).fold_taps(out, table, keep_largest);
  }
};

template <class T>
struct unpool {
  pooling_table reversed;
  matrix_view<const T> features, out, gradient;
  matrix_view<T> result;

  TENON_INLINE void operator()(index_t number) const {
    const row_part part(number, result.cols);
    part.fold_taps(result, reversed,
                   [&](sum_type<T>& total, index_t output, index_t col, bool /*is_first*/) {
                     if (out(output, col) == features(part.row, col))
                       total += gradient(output, col);
                   });
  }
};

template <class T>
struct merge_group {
  site_groups groups;
  matrix_view<const T> features;
  matrix_view<T> merged;

  TENON_INLINE void operator()(index_t number) const {
    const row_part part(number, merged.cols);
    const index_t row = part.row;
    const bool is_shared = groups.starts[row + 1] - groups.starts[row] > 1;
    if (is_shared)
      part.add_group(merged, features, [&](auto take) { groups.for_each_row(row, take); });
    // A centre tap reads the first row of a shared site from the second half.
    const index_t own = is_shared ? groups.rows + row : row;
    if (own >= merged.rows) return;
    TENON_UNROLL_ON_GPU
    for (int i = 0; i < part.width; ++i) {
      if (i < part.count) merged(own, part.first + i) = features(row, part.first + i);
    }
  }
};

template <class T>
struct average_group {
  const std::int32_t* members;
  const std::int64_t* starts;
  matrix_view<const T> features;
  matrix_view<T> means;

  TENON_INLINE void operator()(index_t number) const {
    const row_part part(number, means.cols);
    const index_t begin = starts[part.row], end = starts[part.row + 1];
    const auto for_each_member = [&](auto take) {
      for (index_t i = begin; i < end; ++i) take(members[i]);
    };
    part.add_group(means, features, for_each_member,
                   static_cast<double>(max<index_t>(1, end - begin)));
  }
};

/// A point without a cell gets the key after the last.
struct key_of_point {
  const std::int64_t* cell_of_point;
  index_t cells;
  std::int32_t* keys;
  first_place fault;

  TENON_INLINE void operator()(index_t i) const {
    const index_t cell = cell_of_point[i];
    if (cell < -1 || cell >= cells) fault.report(i);
    keys[i] = static_cast<std::int32_t>(cell < 0 ? cells : cell);
  }
};

/// Runs make_step(type_tag) on each part of `rows` rows like those of `result`.
template <class MakeStep>
void for_each_part(const queue& q, index_t rows, const any_view& result, index_t cost,
                   MakeStep make_step) {
  with_host_type<double, float, bfloat16, half>(result.type, [&](auto tag) {
    for_each_index(q, rows * ceil_div(result.cols, row_part::width), make_step(tag), cost);
  });
}

}  // namespace

void find_maxima(const queue& q, const pooling_table& table, const any_const_view& features,
                 const any_view& out) {
  for_each_part(q, out.rows, out, table.taps, [&](auto tag) {
    using T = typename decltype(tag)::type;
    return pool<T>{table, features.as<const T>(), out.as<T>()};
  });
}

void route_to_maxima(const queue& q, const pooling_table& reversed, const any_const_view& features,
                     const any_const_view& out, const any_const_view& gradient,
                     const any_view& result) {
  for_each_part(q, result.rows, result, reversed.taps, [&](auto tag) {
    using T = typename decltype(tag)::type;
    return unpool<T>{reversed, features.as<const T>(), out.as<const T>(), gradient.as<const T>(),
                     result.as<T>()};
  });
}

void merge_rows(const queue& q, const site_groups& groups, const any_const_view& features,
                const any_view& merged) {
  for_each_part(q, features.rows, merged, row_part::width, [&](auto tag) {
    using T = typename decltype(tag)::type;
    return merge_group<T>{groups, features.as<const T>(), merged.as<T>()};
  });
}

void average_rows(const queue& q, const std::int64_t* cell_of_point, const any_const_view& features,
                  const any_view& means) {
  numbers keys(q, features.rows);
  const numbers fault = zeros<std::int32_t>(q, 1);
  for_each_index(q, features.rows,
                 key_of_point{cell_of_point, means.rows, keys.data(), {fault.data()}});
  if (const auto point = first_place::in(read_back(q, fault.data())))
    reject("tenon::voxel_means: point ", *point, " names voxel ",
           read_back(q, cell_of_point + *point), ", but there are ", means.rows, " voxels.");
  const key_groups groups = group_by_key(q, std::move(keys), means.rows + 1);
  for_each_part(q, means.rows, means, 4 * row_part::width, [&](auto tag) {
    using T = typename decltype(tag)::type;
    return average_group<T>{groups.order.data(), groups.starts.data(), features.as<const T>(),
                            means.as<T>()};
  });
}

}  // namespace detail
TENON_END_NAMESPACE
