// How a Hopper warp multiplies its share of a stage, for each kind of type.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tenon/backend/cuda/wgmma.hpp"
#include "tenon/block/hopper/layout.hpp"

#ifdef TENON_HOPPER_PASS
namespace tenon::detail {
inline namespace TENON_TARGET {

/// Half a stage.
struct shared_slab {
  int offset;  ///< In local memory.
  bool k_major, is_second;
  bool* in_flight;  ///< Set by a product that is still reading the stage when it returns.

  TENON_INLINE std::uint64_t descriptor(int first_line) const {
    return hopper::matrix_descriptor(
        shared_address(work_item::local_memory()) + offset + first_line * line_bytes, block_bytes);
  }

  template <class T>
  TENON_INLINE T read(int byte) const {
    return read_aligned<T>(work_item::local_memory() + offset + byte);
  }
};

/// Starts sums = a·b over one stage, plus the old sums if Adds.
template <class A, class B, bool AKMajor, bool BKMajor, bool Adds, class Sum, int Count>
TENON_INLINE void start_wgmma(Sum (&sums)[Count], std::uint64_t a, std::uint64_t b) {
  // Descriptors count 16 bytes. A step along K is 32 bytes of a line, or else 16 lines.
  constexpr int along_line = 32 / 16;
  constexpr int across_lines = 16 * line_bytes / 16;
  hopper::wgmma_fence();
  static_for<line_bytes / 32>([&](auto step) TENON_INLINE_LAMBDA {
    hopper::wgmma<A, B, AKMajor, BKMajor, Adds || decltype(step)::value != 0>(
        sums, a + step * (AKMajor ? along_line : across_lines),
        b + step * (BKMajor ? along_line : across_lines));
  });
  hopper::wgmma_commit();
}

/// wgmma gives each warp 16 rows, held just as mma.sync's are.
template <class Config>
struct wgmma_product {
  using A = typename Config::A;
  using B = typename Config::B;
  using sums = fragment<typename Config::sum, warp_map<use::accumulator, 2>, 16, Config::cols>;

  TENON_INLINE static void add(const work_item& /*item*/, sums& total, const shared_slab& a,
                               int row, const shared_slab& b, int /*col*/) {
    const std::uint64_t left = a.descriptor(row / block_lines * block_lines);
    if constexpr (is_one_of<first_of<A>, fp8_e4m3, fp8_e5m2>) {
      add_promoted(total, a, left, b);
    } else {
      *a.in_flight = true;
      start<true>(total.registers, a, left, b, b.descriptor(0));
    }
  }

 private:
  template <bool Adds, class Sum, int Count>
  TENON_INLINE static void start(Sum (&to)[Count], const shared_slab& a, std::uint64_t left,
                                 const shared_slab& b, std::uint64_t right) {
    if constexpr (!turns_on_hopper<A>) {
      if (a.k_major && b.k_major) {
        start_wgmma<A, B, true, true, Adds>(to, left, right);
      } else if (a.k_major) {
        start_wgmma<A, B, true, false, Adds>(to, left, right);
      } else if (b.k_major) {
        start_wgmma<A, B, false, true, Adds>(to, left, right);
      } else {
        start_wgmma<A, B, false, false, Adds>(to, left, right);
      }
    } else {
      with_real_types<A, B>(a.is_second, b.is_second, [&](auto x, auto y) TENON_INLINE_LAMBDA {
        start_wgmma<typename decltype(x)::type, typename decltype(y)::type, true, true, Adds>(
            to, left, right);
      });
    }
  }

  /// wgmma keeps only about 14 bits of an fp8 sum, so each stage is summed apart and then added in
  /// f32. There are registers for 128 columns of that; the other warpgroup fills the pauses.
  TENON_INLINE static void add_promoted(sums& total, const shared_slab& a, std::uint64_t left,
                                        const shared_slab& b) {
    constexpr int width = min(int{Config::cols}, 128);
    constexpr int per_row = width / 4;
    TENON_UNROLL
    for (int part = 0; part < Config::cols / width; ++part) {
      float fresh[2 * per_row];
      start<false>(fresh, a, left, b, b.descriptor(part * width));
      hopper::wgmma_wait<0>();
      hopper::pin(fresh);
      TENON_UNROLL
      for (int i = 0; i < 2 * per_row; ++i)
        total.registers[sums::slot(i / per_row, part * per_row + i % per_row)] += fresh[i];
    }
  }
};

/// f32 has no matrix unit, so each lane forms an outer product. An FMA runs at the full rate only
/// if its registers are in different banks, which four floats of A along K and of B along N allow.
template <class Config>
struct float_product {
  using map = lane_map<axis_map<1, 4, 8>, axis_map<4, 8, 1>>;
  using sums = fragment<float, map, Config::share_rows, Config::share_cols>;
  using four = aligned_array<float, 4>;

  TENON_INLINE static void add(const work_item& /*item*/, sums& total, const shared_slab& a,
                               int row, const shared_slab& b, int col) {
    constexpr int block_of_b = Config::depth * line_bytes;
    const int own_row = row + work_item::lane() / 8;
    const int own_chunk = col / 32 * block_of_b + work_item::lane() % 8 * chunk_bytes;
    TENON_NO_UNROLL
    for (int first = 0; first < Config::depth; first += 8) {
      TENON_UNROLL
      for (int k = 0; k < 8; k += 4) {
        four left[sums::local_rows];
        TENON_UNROLL
        for (int i = 0; i < sums::local_rows; ++i)
          left[i] =
              a.read<four>(swizzled(own_row + i % 2 * 4, (first + k) * 4) + i / 2 * 8 * line_bytes);
        TENON_UNROLL
        for (int d = 0; d < 4; ++d) {
          four right[sums::atom_cols];
          TENON_UNROLL
          for (int j = 0; j < sums::atom_cols; ++j) {
            right[j] = b.read<four>((own_chunk ^ (k + d) % 8 * chunk_bytes) +
                                    (first + k + d) * line_bytes + j * block_of_b);
          }
          sums::for_each(0, [&](int i, int j, int /*row*/, int /*col*/) TENON_INLINE_LAMBDA {
            total.set(i, j, left[i].values[d] * right[j / 4].values[j % 4] + total.get(i, j));
          });
        }
      }
    }
  }
};

/// wgmma has no f64, so this is mma.sync.
template <class Config>
struct double_product {
  using tiles = work_item::tiles;
  template <use Use, int Rows, int Cols>
  using tile = fragment<double, tiles::map<double, Use>, Rows, Cols>;
  using sums = tile<use::accumulator, Config::share_rows, Config::share_cols>;

  TENON_INLINE static void add(const work_item& item, sums& total, const shared_slab& a, int row,
                               const shared_slab& b, int col) {
    TENON_UNROLL
    for (int step = 0; step < 4; ++step) {
      // Any order of K will do. In this one, neither orientation has a bank conflict.
      const int k = (work_item::lane() % 2 * 3 + work_item::lane() / 2 % 2 * 12) ^ 2 * step;
      tile<use::a, Config::share_rows, 4> left;
      tile<use::b, 4, Config::share_cols> right;
      read(left.registers, a, row, k);
      read(right.registers, b, col, k);
      tiles::mad<double, double>(item, total, left, right);
    }
  }

 private:
  /// Every eighth row of A or column of B. Sixteen take the same room in both orientations.
  template <int Count>
  TENON_INLINE static void read(double (&to)[Count], const shared_slab& from, int first, int k) {
    TENON_UNROLL
    for (int i = 0; i < Count; ++i) {
      const int own = work_item::lane() / 4 + i % 2 * 8;
      const int place = from.k_major ? swizzled(own, k * 8) : swizzled(k, own * 8);
      to[i] = from.read<double>(place + (first + i / 2 * 16) * line_bytes);
    }
  }
};

template <class Config>
using hopper_product =
    std::conditional_t<Config::on_wgmma, wgmma_product<Config>,
                       std::conditional_t<std::is_same_v<typename Config::A, float>,
                                          float_product<Config>, double_product<Config>>>;

}  // namespace TENON_TARGET
}  // namespace tenon::detail
#endif
