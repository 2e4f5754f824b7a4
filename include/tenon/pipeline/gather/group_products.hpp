// The two gathering products, for devices whose work-groups share local memory.
#pragma once

#include <type_traits>

#include "tenon/backend/scratch.hpp"
#include "tenon/pipeline/gather/group.hpp"
#include "tenon/pipeline/gather/loaders.hpp"
#include "tenon/pipeline/gather/weights.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

template <class Config>
struct gather_kernel {
  static constexpr int max_sub_groups = Config::subtiles;
  static constexpr int exact_sub_groups = Config::subtiles;
  static constexpr int resident_groups =
      Config::subtiles > 4 || Config::subtile_rows* Config::subtile_cols > 2048 ? 2 : 4;

  /// The part of `extent` that a tile at `first` covers.
  TENON_INLINE static int clipped(index_t first, int size, int extent) {
    return min(size, extent - static_cast<int>(first));
  }
};

template <class Config, class Body>
struct taps_kernel : gather_kernel<Config> {
  using T = typename Config::element;
  tap_tiles tiles;
  row_source<T> features;
  chosen_taps<T> weights;
  int cols;
  Body body;

  template <class Item>
  TENON_INLINE void operator()(const basic_work_group<Item>& group) const {
    auto number = static_cast<index_t>(group.get_group_id(0));
    const index_t col = divmod(number, ceil_div(cols, Config::cols)) * Config::cols;
    // The tiles with most taps are sorted last, and should start first.
    number = tiles.count - 1 - number;
    const std::int32_t* const used = tiles.used + number * (1 + tiles.taps);
    const gathered_taps<T> a{features, tiles.sources + number * tiles.taps * Config::rows, used[0]};
    chosen_taps<T> b = weights;
    b.taps = used + 1;
    b.slots = a.slots;
    run_gathered_tile<Config>(
        access::item(group),
        {0, number * Config::rows, col, Config::rows, this->clipped(col, Config::cols, cols)},
        index_t{a.slots} * b.chunks_per_tap * features.per_chunk, a, b, body);
  }
};

template <class Config, class Body>
struct pairs_kernel : gather_kernel<Config> {
  using T = typename Config::element;
  pair_segments segments;
  row_source<T> left, right;
  Body body;

  template <class Item>
  TENON_INLINE void operator()(const basic_work_group<Item>& group) const {
    auto number = static_cast<index_t>(group.get_group_id(0));
    const index_t col = divmod(number, ceil_div(right.cols, Config::cols)) * Config::cols;
    const index_t row = divmod(number, ceil_div(left.cols, Config::rows)) * Config::rows;
    const pair_segments::range own = segments[number];
    const auto count = static_cast<int>(own.end - own.begin);
    const listed_rows<T> a{left, segments.pairs.sources + own.begin, count};
    const listed_rows<T> b{right, segments.pairs.rows + own.begin, count};
    run_gathered_tile<Config>(access::item(group),
                              {number, row, col, this->clipped(row, Config::rows, left.cols),
                               this->clipped(col, Config::cols, right.cols)},
                              count, a, b, body);
  }
};

/// With Tuned, it compiles a tile for each range of channels, and else only one.
template <class T, class Launcher, bool Tuned>
class group_gather {
  static constexpr bool is_narrow = Tuned && sizeof(T) == 2;
  static constexpr int per_chunk = row_source<T>::per_chunk;
  template <int ShareCols, int SharesAcross, int Chunks>
  using taps_config =
      type_tag<gather_config<T, 32, ShareCols, 4, SharesAcross, Chunks * per_chunk, true>>;

 public:
  using launcher = Launcher;
  static constexpr bool takes_tiles = true;

  /// A body's tiles are in the order of `tiles.rows`.
  template <class Body>
  static void along_taps(const queue& q, const tap_tiles& tiles,
                         const matrix_view<const T>& features, const any_const_weights& weights,
                         const Body& body) {
    scratch memory(q);
    const chosen_taps<T> lines = lines_of(q, memory, weights);
    const auto cols = static_cast<int>(weights.first.cols);
    // Returns false if the device has too little local memory.
    const auto run = [&](auto tag) {
      using config = typename decltype(tag)::type;
      static_assert(config::rows == tap_tiles::height);
      if (config::subtiles > 4 && config::local_bytes > q.info().local_memory_bytes) return false;
      Launcher::launch(
          q, grid{tiles.count * ceil_div(cols, config::cols)},
          taps_kernel<config, Body>{{}, tiles, row_source<T>(features), lines, cols, body},
          {config::subtiles, config::local_bytes});
      return true;
    };
    if constexpr (is_narrow) {
      if (cols <= 16 && run(taps_config<16, 1, 4>{})) return;
      // With few tiles, the time is that of one tile's chain of stages, so they are made deep.
      if (tiles.count * ceil_div(cols, 64) <= 2 * q.info().compute_units &&
          run(taps_config<32, 2, 16>{}))
        return;
      if (cols > 64 && run(taps_config<64, 2, 8>{})) return;
    }
    if constexpr (Tuned && sizeof(T) <= 4) {
      if (cols > 32 && run(taps_config<64, 1, 4>{})) return;
    }
    run(taps_config<32, 1, 4>{});
  }

  static index_t segment_length(const queue& q, index_t pairs, index_t rows, index_t cols) {
    const index_t wanted =
        max<index_t>(1, 8 * q.info().compute_units / (ceil_div(rows, 128) * ceil_div(cols, 128)));
    return round_up(max(pairs / wanted, 8 * max<index_t>(64, min(rows, cols))), 64);
  }

  /// Each segment is a problem: left's sources, transposed, times right's rows.
  template <class Body>
  static void along_pairs(const queue& q, const pair_segments& segments,
                          const matrix_view<const T>& left, const matrix_view<const T>& right,
                          const Body& body) {
    const auto run = [&](auto tag) {
      using config = typename decltype(tag)::type;
      Launcher::launch(
          q,
          grid{segments.count() * ceil_div(left.cols, config::rows) *
               ceil_div(right.cols, config::cols)},
          pairs_kernel<config, Body>{{}, segments, row_source<T>(left), row_source<T>(right), body},
          {config::subtiles, config::local_bytes});
    };
    constexpr int depth = 4 * per_chunk;
    if constexpr (is_narrow) {
      if (min(left.cols, right.cols) > 64)
        return run(type_tag<gather_config<T, 64, 64, 2, 2, depth, false>>{});
    }
    if constexpr (Tuned && sizeof(T) <= 4) {
      if (max(left.cols, right.cols) > 32)
        return run(type_tag<gather_config<T, 32, 32, 2, 2, depth, false>>{});
    }
    run(type_tag<gather_config<T, 16, 32, 2, 1, depth, false>>{});
  }

 private:
  static chosen_taps<T> lines_of(const queue& q, scratch& memory,
                                 const any_const_weights& weights) {
    const auto first = weights.tap<const T>(0);
    const auto chunks = static_cast<int>(max<index_t>(1, ceil_div(first.rows, per_chunk)));
    const int length = chunks * per_chunk;
    const auto col_stride = static_cast<int>(first.col_stride);
    if (first.row_stride == 1 && first.rows == length && col_stride == first.col_stride &&
        lines_aligned(first.data, first.col_stride | weights.tap_stride, chunk_bytes))
      return {first.data, weights.tap_stride, col_stride, chunks, nullptr, 0};
    T* const copy = memory.allocate<T>(weights.taps * first.cols * length);
    copy_weights<T, Launcher>(q, weights.transposed(), {copy, weights.taps, first.cols, length});
    return {copy, first.cols * length, length, chunks, nullptr, 0};
  }
};

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
