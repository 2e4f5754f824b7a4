// Hopper's kernels for a training_product. Compiled once for each TENON_ELEMENT, for sm_90a alone.
#include "targets/entries.hpp"
#include "targets/hopper_route.hpp"
#include "tenon/block/for_each_tile.hpp"
#include "tenon/kernels/activations.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
namespace {

using T = TENON_ELEMENT;

struct activate_and_keep {
  const T* bias;
  activation kind;

  static int epilogue_passes() { return 5; }

  template <class Group, class Stages>
  TENON_INLINE void operator()(Group& group, const block_tile& /*tile*/, Stages& stages) const {
    block_accumulator<Group> sum(group);
    block_mad(group, sum, stages);
    if (bias != nullptr) {
      block_apply(group, sum, [row = as_global(bias)](float& x, index_t /*row*/, index_t col) {
        x += convert<float>(row[col]);
      });
    }
    block_store(group, sum, block_output<0>(group));
    const auto apply = [&](auto f) TENON_INLINE_LAMBDA {
      joint_matrix_apply(group.get_sub_group(), sum, [f](float& x) { x = f(x); });
    };
    if (kind == activation::gelu) {
      apply([](float x) { return gelu(x); });
    } else if (kind == activation::gelu_tanh) {
      apply([](float x) { return gelu_tanh(x); });
    } else {
      apply([](float x) { return silu(x); });
    }
    block_store(group, sum, block_output<1>(group));
  }
};

struct times_slope {
  matrix_view<const T> before;
  activation kind;

  static int epilogue_passes() { return 5; }

  template <class Group, class Stages>
  TENON_INLINE void operator()(Group& group, const block_tile& /*tile*/, Stages& stages) const {
    block_accumulator<Group> sum(group);
    using sums = std::decay_t<decltype(sum.sums())>;
    // Nothing touches these until the products are over, which so hide the loads.
    std::uint32_t pairs[sums::local_rows][sums::local_cols / 2];
    const block_tile own = block_subtile(group, sum);
    const int lane = group.item.lane();
    TENON_UNROLL
    for (int i = 0; i < sums::local_rows; ++i) {
      const int row = sums::row_map::position(lane, i), first = sums::col_map::position(lane, 0);
      const int cols = row < own.rows ? own.cols - first : 0;
      const T* const line =
          as_global(before.data) + (own.row + row) * before.row_stride + own.col + first;
      TENON_UNROLL
      for (int j = 0; j < sums::local_cols; j += 2) {
        const int col = sums::col_map::position(0, j);
        pairs[i][j / 2] = col < cols ? read_aligned<std::uint32_t>(line + col) : 0;
      }
    }
    block_mad(group, sum, stages);
    block_wait(group, sum);
    const auto apply = [&](auto f) TENON_INLINE_LAMBDA {
      sums::for_each(lane, [&](int i, int j, int /*row*/, int /*col*/) TENON_INLINE_LAMBDA {
        const T z = bit_cast<aligned_array<T, 2>>(pairs[i][j / 2]).values[j % 2];
        sum.sums().set(i, j, f(sum.sums().get(i, j), convert<float>(z)));
      });
    };
    if (kind == activation::gelu) {
      apply([](float x, float z) { return x * gelu_slope(z); });
    } else if (kind == activation::gelu_tanh) {
      apply([](float x, float z) { return x * gelu_tanh_slope(z); });
    } else if (kind == activation::silu) {
      apply([](float x, float z) { return x * silu_slope(z); });
    } else {
      apply([](float x, float z) { return z <= 0 ? 0 : x; });
    }
    block_store(group, sum, block_output<0>(group));
  }
};

}  // namespace

template <>
void training_product_on_hopper<T>(const queue& q, const training_product& p) {
  const tile_schedule schedule{p.d.rows, p.d.cols, p.a.cols};
  const auto factors = gemm_inputs(p.a.as<const T>(), p.b.as<const T>());
  if (p.is_backward) {
    for_each_tile(q, schedule, factors, outputs(p.d.as<T>()),
                  times_slope{p.before.as<const T>(), p.activation}, hopper_route{});
  } else {
    for_each_tile(q, schedule, factors, outputs(p.before.as<T>(), p.d.as<T>()),
                  activate_and_keep{static_cast<const T*>(p.bias), p.activation}, hopper_route{});
  }
}

}  // namespace detail
TENON_END_NAMESPACE
