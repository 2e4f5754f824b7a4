// Hopper's products of f32 and f64, for which each warp loads its own operands.
#pragma once

#include <cstddef>

#include "tenon/pipeline/hopper/wgmma_products.hpp"

#ifdef TENON_HOPPER_PASS
TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

/// f32 has no matrix unit, so each lane forms an outer product. An FMA runs at the full rate only
/// if it reads one register from each bank, and takes a third from the FMA before it.
template <class Config>
struct float_product {
  using map = lane_map<axis_map<1, 4, 8>, axis_map<4, 8, 1>>;
  using sums = fragment<float, map, Config::subtile_rows, Config::subtile_cols>;

  template <class Group>
  TENON_INLINE explicit float_product(const Group& /*group*/) {}
  TENON_INLINE static void begin(sums& /*total*/) {}

  template <bool Adds, class Group, class SlabA, class SlabB>
  TENON_INLINE static void add(const Group& group, sums& total, const SlabA& a, const SlabB& b) {
    if constexpr (!Adds) total.clear();
    constexpr int unrolled = 16;
    constexpr int block_of_b = Config::depth * line_bytes;
    const std::byte* const memory = work_item::local_memory();
    const int own_a = a.offset + swizzled(group.row + work_item::lane() / 8, 0);
    int own_b = b.offset + group.col / 32 * block_of_b + work_item::lane() % 8 * chunk_bytes;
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

  template <class Group>
  TENON_INLINE static void settle(const Group& /*group*/, sums& total) {
    loosen(total);
  }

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
  using sums = fragment<double, work_item::tiles::map<double, use::accumulator>,
                        Config::subtile_rows, Config::subtile_cols>;

  template <class Group>
  TENON_INLINE explicit double_product(const Group& /*group*/) {}

  template <bool Adds, class Group, class SlabA, class SlabB>
  TENON_INLINE static void add(const Group& group, sums& total, const SlabA& a, const SlabB& b) {
    if constexpr (!Adds) total.clear();
    const reader from_a(a, group.row);
    const reader from_b(b, group.col);
    TENON_UNROLL
    for (int step = 0; step < 4; step += 2) {
      double left[Config::subtile_rows / 16][2][2];
      TENON_UNROLL
      for (int i = 0; i < Config::subtile_rows / 8; ++i) {
        left[i / 2][0][i % 2] = from_a.read(i, step);
        left[i / 2][1][i % 2] = from_a.read(i, step + 1);
      }
      TENON_UNROLL
      for (int j = 0; j < Config::subtile_cols / 8; ++j) {
        const double right[] = {from_b.read(j, step), from_b.read(j, step + 1)};
        TENON_UNROLL
        for (int i = 0; i < Config::subtile_rows / 16; ++i) {
          const auto sum = [&](int row, int col) -> double& {
            return total.registers[sums::slot(2 * i + row, 2 * j + col)];
          };
          hopper::mma_doubles(sum(0, 0), sum(0, 1), sum(1, 0), sum(1, 1), left[i], right);
        }
      }
    }
  }

  TENON_INLINE static void begin(sums& /*total*/) {}
  template <class Group>
  TENON_INLINE static void settle(const Group& /*group*/, sums& /*total*/) {}

 private:
  /// A product may take K in any order. Four lanes start at k = 0, 3, 12 and 15, and each step XORs
  /// the middle bits. Neither orientation then has a bank conflict, and each address is one XOR
  /// from the first.
  struct reader {
    int own, next_step, next_eight;

    template <class Slab>
    TENON_INLINE reader(const Slab& from, int first) {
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

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
#endif
