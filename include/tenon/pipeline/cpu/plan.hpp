// How the CPU pipeline cuts up a problem.
#pragma once

#include <cstddef>
#include <tuple>

#include "tenon/backend/device.hpp"
#include "tenon/block/schedule.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// No slab that is packed has more rows, columns or words.
inline constexpr int longest_packed_line = 1152;

/// Whether A has so few rows, and K is so long, that gemv_microkernel are faster than panels.
constexpr bool suits_gemv(index_t m, index_t k_bytes) {
  return m <= 16 && k_bytes >= 256 * max<index_t>(m, 2);
}

/// What a plan needs to know of the engine and the operands.
struct cpu_work {
  int rows, cols, row_step, col_step, depth_step, products_per_cycle;  ///< The engine's.
  int element_bytes, sum_bytes;
  bool a_readable, b_readable;  ///< Whether the engine could read the operand where it is.
  bool b_k_major;
  bool b_prepacked = false;
  /// Between B's lines, if it is strided and of the engine's type, and else 0.
  index_t b_stride_bytes = 0;
  /// Whether gemv_microkernel could read B where it is.
  bool b_readable_along_k = false;
  /// Between the columns of an A that the engine could read by columns, and else 0.
  index_t a_col_stride_bytes = 0;
  /// Whether a narrow panel of B needs no copy.
  bool reads_exactly = false;
  /// Whether each of B's lines starts a line of the cache.
  bool b_aligned = false;

  auto fields() const {
    return std::tuple(rows, cols, row_step, col_step, depth_step, products_per_cycle, element_bytes,
                      sum_bytes, a_readable, b_readable, b_k_major, b_prepacked, b_stride_bytes,
                      b_readable_along_k, a_col_stride_bytes, reads_exactly, b_aligned);
  }
};

/// `depth` and `splits` decide the order of summation, and never depend on the threads.
struct cpu_plan {
  int rows, cols, depth, splits;
  int threads;
  bool a_in_place, b_in_place;
  /// Whether B is left to gemv_microkernel.
  bool b_along_k = false;
  /// Whether B is read just once, from memory, so that each stage should fetch the next.
  bool streams_b = false;
  /// Whether A is too large to be near, so that each strip should fetch the next.
  bool streams_a = false;
  /// Whether packed slabs are kept for other tiles. To bound the memory that takes, the tiles are
  /// done in rounds of this many problems, tiles down and tiles across.
  bool keeps_a = false, keeps_b = false;
  index_t round_problems = 1, round_down = 1, round_across = 1;
};

TENON_API cpu_plan plan_for_cpu(const device_info& device, const tile_schedule& schedule,
                                const cpu_work& work);

}  // namespace detail
TENON_END_NAMESPACE
