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
  int count;        ///< At least the rows of A, or columns of B, that matter.
  bool* in_flight;  ///< Set by a product that is still reading the stage when it returns.

  TENON_INLINE std::uint32_t descriptor(int first_line) const {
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
template <class A, class B, bool AKMajor, bool BKMajor, bool Adds, int N, class Sum, int Count>
TENON_INLINE void start_wgmma(Sum (&sums)[Count], std::uint32_t a, std::uint32_t b) {
  // Descriptors count 16 bytes. A step along K is 32 bytes of a line, or else 16 lines.
  constexpr int along_line = 32 / 16;
  constexpr int across_lines = 16 * line_bytes / 16;
  hopper::wgmma_fence();
  static_for<line_bytes / 32>([&](auto step) TENON_INLINE_LAMBDA {
    hopper::wgmma<A, B, AKMajor, BKMajor, Adds || decltype(step)::value != 0, N>(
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

  TENON_INLINE static void begin(const hopper_share<Config>& /*share*/, sums& total) {
    hopper::pin(total.registers);
  }

  TENON_INLINE static void add(const hopper_share<Config>& share, sums& total, const shared_slab& a,
                               const shared_slab& b) {
    *a.in_flight = true;
    if constexpr (Config::cols == 256) {
      if (b.count <= 192) return start<192>(share, total, a, b);
    }
    start<Config::cols>(share, total, a, b);
  }

  TENON_INLINE static void settle(sums& total) {
    hopper::wgmma_wait<0>();
    hopper::pin(total.registers);
  }

 private:
  template <int N>
  TENON_INLINE static void start(const hopper_share<Config>& share, sums& total,
                                 const shared_slab& a, const shared_slab& b) {
    const std::uint32_t left = a.descriptor(share.row / block_lines * block_lines);
    const std::uint32_t right = b.descriptor(0);
    if constexpr (turns_on_hopper<A>) {
      with_real_types<A, B>(a.is_second, b.is_second, [&](auto x, auto y) TENON_INLINE_LAMBDA {
        start_wgmma<typename decltype(x)::type, typename decltype(y)::type, true, true, true, N>(
            total.registers, left, right);
      });
    } else if (a.k_major && b.k_major) {
      start_wgmma<A, B, true, true, true, N>(total.registers, left, right);
    } else if (a.k_major) {
      start_wgmma<A, B, true, false, true, N>(total.registers, left, right);
    } else if (b.k_major) {
      start_wgmma<A, B, false, true, true, N>(total.registers, left, right);
    } else {
      start_wgmma<A, B, false, false, true, N>(total.registers, left, right);
    }
  }
};

/// wgmma keeps only about 14 bits of an fp8 sum, so each stage is summed apart and then added in
/// f32. The other warpgroup fills the pause, if the two take turns. Side by side they would finish,
/// and pause, together.
template <class Config>
class fp8_product {
 public:
  using sums = typename wgmma_product<Config>::sums;

  TENON_INLINE void begin(const hopper_share<Config>& share, sums& /*total*/) {
    takes_turns_ = work_item::shuffle(share.job.tile.rows, 0) > block_lines;
    hopper::pin(fresh_);
  }

  /// A stage is left running, so that the step to the next is no part of a pause.
  TENON_INLINE void add(const hopper_share<Config>& share, sums& total, const shared_slab& a,
                        const shared_slab& b) {
    *a.in_flight = true;
    const int warpgroup = share.row / block_lines;
    const std::uint32_t left = a.descriptor(warpgroup * block_lines);
    const std::uint32_t right = b.descriptor(0);
    with_real_types<typename Config::A, typename Config::B>(
        a.is_second, b.is_second, [&](auto x, auto y) TENON_INLINE_LAMBDA {
          collect(total);
          if (takes_turns_) hopper::wait_for_turn(warpgroup);
          start_wgmma<typename decltype(x)::type, typename decltype(y)::type, true, true, false,
                      Config::cols>(fresh_, left, right);
          if (takes_turns_) hopper::pass_turn_to(1 - warpgroup);
        });
  }

  TENON_INLINE void settle(sums& total) {
    collect(total);
    loosen(total);
  }

 private:
  TENON_INLINE void collect(sums& total) {
    hopper::wgmma_wait<0>();
    hopper::pin(fresh_);
    TENON_UNROLL
    for (int i = 0; i < sums::register_count; ++i) {
      total.registers[i] += fresh_[i];
      work_item::pin(total.registers[i]);
    }
  }

  float fresh_[sums::register_count] = {};
  bool takes_turns_ = false;
};

/// f32 has no matrix unit, so each lane forms an outer product. An FMA runs at the full rate only
/// if it reads one register from each bank, and takes a third from the FMA before it.
template <class Config>
struct float_product {
  using map = lane_map<axis_map<1, 4, 8>, axis_map<4, 8, 1>>;
  using sums = fragment<float, map, Config::share_rows, Config::share_cols>;

  TENON_INLINE static void begin(const hopper_share<Config>& /*share*/, sums& /*total*/) {}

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
  using sums = fragment<double, work_item::tiles::map<double, use::accumulator>, Config::share_rows,
                        Config::share_cols>;

  TENON_INLINE static void add(const hopper_share<Config>& share, sums& total, const shared_slab& a,
                               const shared_slab& b) {
    const reader from_a(a, share.row);
    const reader from_b(b, share.col);
    TENON_UNROLL
    for (int step = 0; step < 4; step += 2) {
      double left[Config::share_rows / 16][2][2];
      TENON_UNROLL
      for (int i = 0; i < Config::share_rows / 8; ++i) {
        left[i / 2][0][i % 2] = from_a.read(i, step);
        left[i / 2][1][i % 2] = from_a.read(i, step + 1);
      }
      TENON_UNROLL
      for (int j = 0; j < Config::share_cols / 8; ++j) {
        const double right[] = {from_b.read(j, step), from_b.read(j, step + 1)};
        TENON_UNROLL
        for (int i = 0; i < Config::share_rows / 16; ++i) {
          const auto sum = [&](int row, int col) -> double& {
            return total.registers[sums::slot(2 * i + row, 2 * j + col)];
          };
          hopper::mma_doubles(sum(0, 0), sum(0, 1), sum(1, 0), sum(1, 1), left[i], right);
        }
      }
    }
  }

  TENON_INLINE static void begin(const hopper_share<Config>& /*share*/, sums& /*total*/) {}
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

    /// From row 8i of A, or column 8i of B. Sixteen take the same room in both orientations.
    TENON_INLINE double read(int i, int step) const {
      const int place = own ^ step * next_step ^ i % 2 * next_eight;
      return read_aligned<double>(work_item::local_memory() + place + i / 2 * 16 * line_bytes);
    }
  };
};

template <class Config, class A = first_of<typename Config::A>>
using hopper_product = std::conditional_t<
    Config::on_wgmma,
    std::conditional_t<Config::sums_by_stage, fp8_product<Config>, wgmma_product<Config>>,
    std::conditional_t<std::is_same_v<A, float>, float_product<Config>, double_product<Config>>>;

}  // namespace TENON_TARGET
}  // namespace tenon::detail
#endif
