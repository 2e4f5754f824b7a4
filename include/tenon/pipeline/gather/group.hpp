// The generic pipeline with tiles as narrow as a convolution's channels.
#pragma once

#include <cstddef>
#include <type_traits>

#include "tenon/pipeline/generic/pipeline.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// Has what generic_config has. Down × Across sub-groups each hold ShareRows × ShareCols sums.
template <class T, int ShareRows, int ShareCols, int Down, int Across, int Depth, bool KMajor>
struct gather_config {
  using element = T;
  using sum = sum_type<T>;
  static constexpr bool always_k_major = KMajor;
  static constexpr int element_bytes = sizeof(T);
  static constexpr int subtile_rows = ShareRows, subtile_cols = ShareCols;
  static constexpr int subtiles_across = Across, subtiles = Down * Across;
  static constexpr int rows = ShareRows * Down, cols = ShareCols * Across, depth = Depth;

  using slab_a = local_slab<T, rows, depth, std::is_same_v<T, float> ? 4 : 1>;
  using slab_b = local_slab<T, cols, depth, std::is_same_v<T, float> ? 4 : 1>;
  static constexpr int stage_bytes = (slab_a::size + slab_b::size) * element_bytes;
  static constexpr int stages = 3;
  /// Sums leave through local memory, 16 rows of a share at a time.
  static constexpr int band_rows = 16, band_stride = ShareCols + 8;
  static constexpr std::size_t local_bytes =
      max<std::size_t>(stages * stage_bytes, sizeof(sum) * subtiles * band_rows * band_stride);

  template <class Item>
  using product = std::conditional_t<
      !Item::moves_chunks, narrow_product<Item, T, T, ShareRows, ShareCols, Depth>,
      std::conditional_t<std::is_same_v<T, float>, outer_product<Item, ShareRows, ShareCols, Depth>,
                         tile_product<Item, T, T, ShareRows, ShareCols, Depth>>>;
};

inline namespace TENON_TARGET {

template <class Config, class Item>
struct gather_group : generic_group<Config, Item> {
  class accumulator;
};

template <class Config, class Item>
class gather_group<Config, Item>::accumulator : public generic_group<Config, Item>::accumulator {
  using sum = typename Config::sum;

 public:
  TENON_INLINE explicit accumulator(gather_group& group)
      : generic_group<Config, Item>::accumulator(group) {}

  template <class Destination, class F>
  TENON_INLINE void store(gather_group& group, const Destination& to, F& f) {
    static_for<Config::subtile_rows / Config::band_rows>([&](auto band) TENON_INLINE_LAMBDA {
      const int first = band * Config::band_rows;
      const auto part = cut<Config::band_rows, Config::subtile_cols>(this->sums_, first, 0);
      group.item.sub_group_barrier();
      part.for_each(group.item.lane(), [&](int i, int j, int row, int col) TENON_INLINE_LAMBDA {
        group.staging[row * Config::band_stride + col] = part.get(i, j);
      });
      group.item.sub_group_barrier();
      write_band(group, first, to, f);
    });
  }

 private:
  /// The destination's columns are adjacent.
  template <class Destination, class F>
  TENON_INLINE static void write_band(gather_group& group, int first, const Destination& to, F& f) {
    using T = typename Destination::value_type;
    constexpr int across = Config::subtile_cols / 4;
    const block_tile share = group.share();
    TENON_NO_UNROLL
    for (int at = group.item.lane(); at < Config::band_rows * across; at += Item::lanes) {
      const int row = first + at / across, col = at % across * 4;
      if (row >= share.rows || col >= share.cols) continue;
      T* const out = to.address(share.row + row, share.col + col);
      if (out == nullptr) continue;
      const sum* const sums = group.staging + (at / across * Config::band_stride + col);
      const auto result = [&](sum value, int i) TENON_INLINE_LAMBDA {
        return convert<T>(f(value, share.row + row, share.col + col + i));
      };
      aligned_array<T, 4> four;
      if (Item::moves_chunks && col + 4 <= share.cols && is_aligned(out, alignof(decltype(four)))) {
        const auto values = read_aligned<aligned_array<sum, 4>>(sums);
        TENON_UNROLL_ON_GPU
        for (int i = 0; i < 4; ++i) four.values[i] = result(values.values[i], i);
        write_aligned(out, four);
      } else {
        TENON_NO_UNROLL
        for (int i = 0; i < min(4, share.cols - col); ++i) out[i] = result(sums[i], i);
      }
    }
  }
};

/// Runs a body on one tile, which is `depth` deep.
template <class Config, class Item, class A, class B, class Body>
TENON_INLINE void run_gathered_tile(const Item& item, const block_tile& tile, index_t depth,
                                    const A& a, const B& b, const Body& body) {
  using sum = typename Config::sum;
  const tile_job job{tile, 0, 0, 0, depth};
  const tile_schedule no_gaps{0, 0, 0};
  const split_k<sum> no_splits;
  const int share = item.sub_group_index();
  gather_group<Config, Item> group{
      {{item, job, no_splits, share, share / Config::subtiles_across * Config::subtile_rows,
        share % Config::subtiles_across * Config::subtile_cols,
        reinterpret_cast<sum*>(item.local_memory()) +
            share * Config::band_rows * Config::band_stride}}};
  generic_stages<Config, Item, tile_schedule, A, B> stages(item, no_gaps, job, a, b);
  body(group, tile, stages);
}

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
