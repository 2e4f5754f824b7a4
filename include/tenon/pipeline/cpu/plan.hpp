// How the CPU pipeline cuts up a problem.
#pragma once

#include <cstddef>
#include <tuple>

#include "tenon/backend/device.hpp"
#include "tenon/block/inputs.hpp"
#include "tenon/block/schedule.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// No slab that is packed has more rows, columns or words.
inline constexpr int longest_packed_line = 1152;
/// A B that is read in place can be wider.
inline constexpr tile_size largest_cpu_tile{longest_packed_line, 4096, 4 * longest_packed_line};
/// Its rows and columns are whole strips and panels of every micro-kernel.
inline constexpr tile_size largest_row_wise_tile{192, 192, 256};

/// Whether A has so few rows, and K is so long, that the gemv_microkernel is faster than panels.
constexpr bool suits_gemv(index_t m, index_t k_bytes) {
  return m <= 16 && k_bytes >= 256 * max<index_t>(m, 2);
}

/// What a plan needs to know of the micro-kernel and the operands.
struct cpu_work {
  int rows, cols, row_step, col_step, depth_step, products_per_cycle;  ///< The micro-kernel's.
  int element_bytes, sum_bytes;
  bool a_readable, b_readable;  ///< Whether the micro-kernel could read the operand where it is.
  bool b_k_major;
  bool b_prepacked = false;
  /// Between B's lines, if it is strided and of the micro-kernel's type, and else 0.
  index_t b_stride_bytes = 0;
  /// Whether the gemv_microkernel could read B where it is.
  bool b_readable_along_k = false;
  /// Between the columns of an A that the micro-kernel could read by columns, and else 0.
  index_t a_col_stride_bytes = 0;
  /// Whether a narrow panel of B needs no copy.
  bool reads_exactly = false;
  /// Whether each of B's lines starts a line of the cache.
  bool b_aligned = false;
  /// Whether an operand's rows are gathered along K.
  bool gathers = false;

  auto fields() const {
    return std::tuple(rows, cols, row_step, col_step, depth_step, products_per_cycle, element_bytes,
                      sum_bytes, a_readable, b_readable, b_k_major, b_prepacked, b_stride_bytes,
                      b_readable_along_k, a_col_stride_bytes, reads_exactly, b_aligned, gathers);
  }
};

/// `depth` and `splits` decide the order of summation, and never depend on the threads.
struct cpu_plan {
  int rows, cols, depth, splits;
  int threads;
  bool a_in_place, b_in_place;
  /// Whether B is left to the gemv_microkernel.
  bool b_along_k = false;
  /// B is read just once, from memory, so each step prefetches the next.
  bool streams_b = false;
  /// A does not fit L2, so each strip prefetches the next.
  bool streams_a = false;
  /// Whether packed slabs are kept for other tiles. To bound the memory that takes, the tiles are
  /// done in rounds of this many problems, tiles down and tiles across.
  bool keeps_a = false, keeps_b = false;
  index_t round_problems = 1, round_down = 1, round_across = 1;

  int most_width = highest_value<int>;
  /// A thread's room for multiplying a B of codes, which is never packed.
  int decoding_bytes = 0;

  tile_size size() const { return {rows, cols, depth, most_width}; }
};

/// The room for an axis::n_up_to.
inline int fitted_width(const tile_schedule& schedule) {
  return static_cast<int>(round_up(min<index_t>(schedule.n, 1 << 20), 16));
}

TENON_API cpu_plan plan_for_cpu(const device_info& device, const tile_schedule& schedule,
                                const cpu_work& work);

struct row_wise_work {
  int streamed_per_k;  ///< Elements of the streamed B's, which are also products for each row.
  bool has_n, has_gaps;
};

/// For a body whose sub-groups own whole rows.
TENON_API cpu_plan plan_row_wise(const device_info& device, const tile_schedule& schedule,
                                 const cpu_work& work, const row_wise_work& body);

/// For an A that lists the rows that it has in each run of K.
TENON_API cpu_plan plan_row_lists(const device_info& device, const tile_schedule& schedule,
                                  const cpu_work& work, index_t run_length);

}  // namespace detail
TENON_END_NAMESPACE
