// y = layer_norm(x + bias + residual)·scale + shift, in bf16. A sub-group takes one row and keeps
// it in registers, so each input is read once, 16 bytes at a time.
#pragma once

#include <cmath>
#include <tenon/tiles.hpp>

/// ReadOnly sends the loads through ldg.
template <int Width, bool ReadOnly = true>
struct layer_norm {
  using eight = tenon::vec<tenon::bfloat16, 8>;
  static constexpr int per_row = Width / 8;
  static constexpr float epsilon = 1e-5F;

  const eight *x, *residual, *bias, *scale, *shift;
  eight* y;
  tenon::index_t rows;

  TENON_DEVICE static tenon::vec<float, 8> read(const eight* from) {
    const eight values = ReadOnly ? tenon::ldg(from) : *from;
    return values.convert<float>();
  }

  TENON_DEVICE void operator()(tenon::work_group group) const {
    using namespace tenon;
    const sub_group sg = group.get_sub_group();
    const auto row =
        static_cast<index_t>(group.get_group_id(0)) * sg.get_group_range() + sg.get_group_id();
    if (row >= rows) return;

    static_assert(per_row % sub_group::size == 0);
    constexpr int count = per_row / sub_group::size;
    const auto column = [&](int i) { return i * sub_group::size + sg.get_local_id(); };
    const auto mean_of = [&](const vec<float, 8>& partial) {
      float sum = 0;
      for (int i = 0; i < 8; ++i) sum += partial[i];
      return reduce_over_group(sg, sum, plus{}) / Width;
    };

    vec<float, 8> values[count];
    vec<float, 8> sum(0.0F);
    TENON_UNROLL
    for (int i = 0; i < count; ++i) {
      const index_t at = row * per_row + column(i);
      values[i] = read(x + at) + read(residual + at) + read(bias + column(i));
      sum += values[i];
    }
    const float mean = mean_of(sum);

    vec<float, 8> squares(0.0F);
    TENON_UNROLL
    for (int i = 0; i < count; ++i) {
      values[i] -= mean;
      squares += values[i] * values[i];
    }
    const float factor = 1 / sqrtf(mean_of(squares) + epsilon);

    TENON_UNROLL
    for (int i = 0; i < count; ++i) {
      const vec<float, 8> result =
          values[i] * factor * read(scale + column(i)) + read(shift + column(i));
      y[row * per_row + column(i)] = result.convert<bfloat16>();
    }
  }

  /// Element i of y, in plain arithmetic, from the operands on the host.
  double expected(tenon::index_t i) const {
    const auto at = [](const eight* array, tenon::index_t j) {
      return static_cast<double>(array[j / 8][j % 8]);
    };
    const auto input = [&](tenon::index_t j) {
      return at(x, j) + at(residual, j) + at(bias, j % Width);
    };
    double mean = 0, mean_square = 0;
    for (tenon::index_t j = i / Width * Width; j < (i / Width + 1) * Width; ++j) {
      mean += input(j) / Width;
      mean_square += input(j) * input(j) / Width;
    }
    return (input(i) - mean) / std::sqrt(mean_square - mean * mean + epsilon) *
               at(scale, i % Width) +
           at(shift, i % Width);
  }
};
