// Maxima over the taps.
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

  /// result(row, col) is 0 with fold(value, source, col) applied for each source in the table's
  /// row.
  template <class T, class Fold>
  TENON_INLINE void fold_into(const matrix_view<T>& result, const std::int32_t* table, int taps,
                              Fold fold) const {
    sum_type<T> values[width] = {};
    for (int tap = 0; tap < taps; ++tap) {
      const std::int32_t source = table[row * taps + tap];
      if (source < 0) continue;
      TENON_UNROLL_ON_GPU
      for (int i = 0; i < width; ++i) fold(values[i], source, first + min(i, count - 1));
    }
    TENON_UNROLL_ON_GPU
    for (int i = 0; i < width; ++i) {
      if (i < count) result(row, first + i) = convert<T>(values[i]);
    }
  }
};

template <class T>
struct pool {
  const std::int32_t* table;
  int taps;
  matrix_view<const T> features;
  matrix_view<T> out;

  TENON_INLINE void operator()(index_t number) const {
    row_part(number, out.cols)
        .fold_into(out, table, taps, [&](sum_type<T>& most, index_t source, index_t col) {
          const sum_type<T> value = features(source, col);
          // A NaN stays.
          most = value > most || value != value ? value : most;
        });
  }
};

template <class T>
struct unpool {
  const std::int32_t* reversed;
  int taps;
  matrix_view<const T> features, out, gradient;
  matrix_view<T> result;

  TENON_INLINE void operator()(index_t number) const {
    const row_part part(number, result.cols);
    part.fold_into(result, reversed, taps, [&](sum_type<T>& total, index_t output, index_t col) {
      if (out(output, col) == features(part.row, col)) total += gradient(output, col);
    });
  }
};

}  // namespace

void find_maxima(const queue& q, const numbers& table, int taps, const any_const_view& features,
                 const any_view& out) {
  with_host_type<double, float, bfloat16, half>(out.type, [&](auto tag) {
    using T = typename decltype(tag)::type;
    for_each_index(q, out.rows * ceil_div(out.cols, row_part::width),
                   pool<T>{table.data(), taps, features.as<const T>(), out.as<T>()}, taps);
  });
}

void route_to_maxima(const queue& q, const numbers& reversed, int taps,
                     const any_const_view& features, const any_const_view& out,
                     const any_const_view& gradient, const any_view& result) {
  with_host_type<double, float, bfloat16, half>(out.type, [&](auto tag) {
    using T = typename decltype(tag)::type;
    for_each_index(q, result.rows * ceil_div(result.cols, row_part::width),
                   unpool<T>{reversed.data(), taps, features.as<const T>(), out.as<const T>(),
                             gradient.as<const T>(), result.as<T>()},
                   taps);
  });
}

}  // namespace detail
TENON_END_NAMESPACE
