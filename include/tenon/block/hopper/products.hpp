// How a Hopper warp multiplies its share of a stage, for each kind of type. A product has the
// fragment of its sums, `begin`, `add`, and `settle`, after which they may be read.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tenon/backend/cuda/wgmma.hpp"
#include "tenon/block/fragment_accumulator.hpp"
#include "tenon/block/hopper/result_engine.hpp"

#ifdef TENON_HOPPER_PASS
namespace tenon::detail {
inline namespace TENON_TARGET {

template <class Config>
using hopper_share = share_context<work_item, typename Config::sum, result_engine>;

/// Half a stage.
struct shared_slab {
  int offset;  ///< In local memory.
  bool k_major, is_second;
  bool* in_flight;  ///< Set by a product that is still reading the stage when it returns.

  TENON_INLINE std::uint64_t descriptor(int first_line) const {
    return hopper::matrix_descriptor(
        shared_address(work_item::local_memory()) + offset + first_line * line_bytes, block_bytes);
  }
};

/// A copy of each sum frees the main loop's registers from the banks that wide stores would tie
/// them to.
template <class Sums>
TENON_INLINE void loosen(Sums& total) {
  TENON_UNROLL
  for (int i = 0; i < Sums::register_count; ++i) total.registers[i] += 0.0F;
}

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

  TENON_INLINE static void begin(sums& total) { hopper::pin(total.registers); }

  TENON_INLINE static void add(const hopper_share<Config>& share, sums& total, const shared_slab& a,
                               const shared_slab& b) {
    *a.in_flight = true;
    const std::uint64_t left = a.descriptor(share.row / block_lines * block_lines);
    const std::uint64_t right = b.descriptor(0);
    if constexpr (turns_on_hopper<A>) {
      with_real_types<A, B>(a.is_second, b.is_second, [&](auto x, auto y) TENON_INLINE_LAMBDA {
        start_wgmma<typename decltype(x)::type, typename decltype(y)::type, true, true, true>(
            total.registers, left, right);
      });
    } else if (a.k_major && b.k_major) {
      start_wgmma<A, B, true, true, true>(total.registers, left, right);
    } else if (a.k_major) {
      start_wgmma<A, B, true, false, true>(total.registers, left, right);
    } else if (b.k_major) {
      start_wgmma<A, B, false, true, true>(total.registers, left, right);
    } else {
      start_wgmma<A, B, false, false, true>(total.registers, left, right);
    }
  }

  TENON_INLINE static void settle(sums& total) {
    hopper::wgmma_wait<0>();
    hopper::pin(total.registers);
  }
};

/// wgmma keeps only about 14 bits of an fp8 sum, so each stage is summed apart and then added in
/// f32. There are registers for 128 columns of that at a time. The other warpgroup fills the
/// pauses.
template <class Config>
class fp8_product {
  static constexpr int width = min(int{Config::cols}, 128);
  static constexpr int parts = Config::cols / width;
  static constexpr int per_row = width / 4;

 public:
  using sums = typename wgmma_product<Config>::sums;

  TENON_INLINE void begin(sums& /*total*/) { hopper::pin(fresh_); }

  /// The last part is left running, so that the step to the next stage is no part of a pause.
  TENON_INLINE void add(const hopper_share<Config>& share, sums& total, const shared_slab& a,
                        const shared_slab& b) {
    *a.in_flight = true;
    const std::uint64_t left = a.descriptor(share.row / block_lines * block_lines);
    const std::uint64_t right = b.descriptor(0);
    with_real_types<typename Config::A, typename Config::B>(
        a.is_second, b.is_second, [&](auto x, auto y) TENON_INLINE_LAMBDA {
          TENON_UNROLL
          for (int part = 0; part < parts; ++part) {
            collect(total, (part + parts - 1) % parts);
            start_wgmma<typename decltype(x)::type, typename decltype(y)::type, true, true, false>(
                fresh_, left, right + part * width * line_bytes / 16);
          }
        });
  }

  TENON_INLINE void settle(sums& total) {
    collect(total, parts - 1);
    loosen(total);
  }

 private:
  TENON_INLINE void collect(sums& total, int part) {
    hopper::wgmma_wait<0>();
    hopper::pin(fresh_);
    TENON_UNROLL
    for (int i = 0; i < 2 * per_row; ++i) {
      float& sum = total.registers[sums::slot(i / per_row, part * per_row + i % per_row)];
      sum += fresh_[i];
      work_item::pin(sum);
    }
  }

  float fresh_[2 * per_row] = {};
};

/// f32 has no matrix unit, so each lane forms an outer product. An FMA runs at the full rate only
/// if it reads one register from each bank, and takes a third from the FMA before it.
template <class Config>
struct float_product {
  using map = lane_map<axis_map<1, 4, 8>, axis_map<4, 8, 1>>;
  using sums = fragment<float, map, Config::share_rows, Config::share_cols>;

  TENON_INLINE static void begin(sums& /*total*/) {}

  TENON_INLINE static void add(const hopper_share<Config>& share, sums& total, const shared_slab& a,
                               const shared_slab& b) {
    constexpr int unrolled = 16;
    constexpr int block_of_b = Config::depth * line_bytes;
    const std::byte* const memory = work_item::local_memory();
    const int own_a = a.offset + swizzled(share.row + work_item::lane() / 8, 0);
    int own_b = b.offset + share.col / 32 * block_of_b + work_item::lane() % 8 * chunk_bytes;
    TENON_NO_UNROLL
    for (int first = 0; first < Config::depth; first += unrolled, own_b += unrolled * line_bytes) {
      TENON_UNROLL
      for (int k = 0; k < unrolled; k += 4) {
        four left[sums::local_rows];
        TENON_UNROLL
        for (int i = 0; i < sums::local_rows; ++i) {
          const int place = own_a ^ (first + k) * 4 ^ i % 2 * 4 * chunk_bytes;
          left[i] = read_aligned<four>(memory + place + i * 4 * line_bytes);
        }
        TENON_UNROLL
        for (int d = k; d < k + 4; ++d) {
          four right[sums::atom_cols];
          TENON_UNROLL
          for (int j = 0; j < sums::atom_cols; ++j) {
            right[j] = read_aligned<four>(memory + (own_b ^ d % 8 * chunk_bytes) + d * line_bytes +
                                          j * block_of_b);
          }
          add_outer_product(total, left, d - k, right);
        }
      }
    }
  }

  TENON_INLINE static void settle(sums& total) { loosen(total); }

 private:
  using four = aligned_array<float, 4>;

  /// Down one column and up the next, so that each FMA shares a factor with the last.
  TENON_INLINE static void add_outer_product(sums& total, const four* left, int d,
                                             const four* right) {
    TENON_UNROLL
    for (int step = 0; step < sums::slots; ++step) {
      const int j = step / sums::local_rows;
      const int i =
          j % 2 == 0 ? step % sums::local_rows : sums::local_rows - 1 - step % sums::local_rows;
      total.registers[sums::slot(i, j)] += left[i].values[d] * right[j / 4].values[j % 4];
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

  TENON_INLINE static void add(const hopper_share<Config>& share, sums& total, const shared_slab& a,
                               const shared_slab& b) {
    const reader from_a(a, share.row);
    const reader from_b(b, share.col);
    TENON_UNROLL
    for (int step = 0; step < 4; ++step) {
      tile<use::a, Config::share_rows, 4> left;
      tile<use::b, 4, Config::share_cols> right;
      from_a.read(left.registers, step);
      from_b.read(right.registers, step);
      tiles::mad<double, double>(share.item, total, left, right);
    }
  }

  TENON_INLINE static void begin(sums& /*total*/) {}
  TENON_INLINE static void settle(sums& /*total*/) {}

 private:
  /// Any order of K will do. With lanes at 0, 3, 12 and 15, and a step flipping the middle bits,
  /// neither orientation has a bank conflict, and each address is another's with some bits flipped.
  struct reader {
    int own, next_step, next_eight;

    TENON_INLINE reader(const shared_slab& from, int first) {
      const int line = work_item::lane() / 4;
      const int k = work_item::lane() % 2 * 3 + work_item::lane() / 2 % 2 * 12;
      own = from.offset + first * line_bytes +
            (from.k_major ? swizzled(line, k * 8) : swizzled(k, line * 8));
      next_step = from.k_major ? 2 * 8 : swizzled(2, 0);
      next_eight = from.k_major ? 8 * line_bytes : 8 * 8;
    }

    /// Every eighth row of A or column of B. Sixteen take the same room in both orientations.
    template <int Count>
    TENON_INLINE void read(double (&to)[Count], int step) const {
      TENON_UNROLL
      for (int i = 0; i < Count; ++i) {
        const int place = own ^ step * next_step ^ i % 2 * next_eight;
        to[i] = read_aligned<double>(work_item::local_memory() + place + i / 2 * 16 * line_bytes);
      }
    }
  };
};

template <class Config, class A = first_of<typename Config::A>>
using hopper_product = std::conditional_t<
    Config::on_wgmma,
    std::conditional_t<is_one_of<A, fp8_e4m3, fp8_e5m2>, fp8_product<Config>,
                       wgmma_product<Config>>,
    std::conditional_t<std::is_same_v<A, float>, float_product<Config>, double_product<Config>>>;

}  // namespace TENON_TARGET
}  // namespace tenon::detail
#endif
