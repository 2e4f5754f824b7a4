// What the two sides of the Hopper pipeline agree on: its arguments and its shared memory.
#pragma once

#include <cstdint>

#include "tenon/backend/cuda/hopper_launch.hpp"
#include "tenon/matrix/joint_matrix.hpp"
#include "tenon/pipeline/common/chunk_copy.hpp"
#include "tenon/pipeline/common/epilogue_staging.hpp"
#include "tenon/pipeline/common/operand.hpp"
#include "tenon/pipeline/common/split_k.hpp"
#include "tenon/pipeline/hopper/job_order.hpp"

#ifdef TENON_CUDA_COMPILER
TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

/// A stage holds A and then B, as lines of 128 swizzled bytes. Lines that do not run along K come
/// in blocks, of one for each k. A warpgroup takes 64 rows of A, which for 16-bit types is a block.
inline constexpr int block_lines = 64;
inline constexpr int line_bytes = 128;
inline constexpr int block_bytes = block_lines * line_bytes;

template <class T>
inline constexpr int stage_depth = line_bytes / int{sizeof(stored_type<T>)};

TENON_INLINE constexpr int swizzled(int line, int byte) {
  return line * line_bytes + (byte ^ (line & 7) * chunk_bytes);
}

/// Whether a type is multiplied in one orientation only, to which an operand may have to be turned.
template <class T>
inline constexpr bool has_fixed_major = !is_one_of<T, half, bfloat16, double>;

/// That orientation, or for other types the operand's own.
template <class T>
constexpr bool k_major_on_hopper(bool is_a, bool own) {
  return has_fixed_major<T> ? is_a || !std::is_same_v<T, float> : own;
}

constexpr bool compiler_has_wgmma(matrix_type a, matrix_type b) {
  return TENON_HAS_PTX_8(4) || !is_byte_integer(a) || a == b;
}

/// Two warpgroups multiply a tile of up to Rows by Cols, and a third loads.
template <class TypeA, class TypeB, int Rows, int Cols>
struct hopper_config {
  using A = TypeA;
  using B = TypeB;
  using sum = sum_type<first_of<A>>;
  static constexpr int rows = Rows;
  static constexpr int cols = Cols;
  static constexpr int depth = stage_depth<A>;
  static constexpr int consumer_warps = 8;

  static constexpr bool on_wgmma = !is_one_of<A, float, double>;
  static constexpr bool sums_by_stage = is_one_of<first_of<A>, fp8_e4m3, fp8_e5m2>;
  /// Otherwise the loading warpgroup gives most of its registers to the others.
  static constexpr bool has_registers_to_spare =
      Cols == 64 || (Cols == 128 && on_wgmma && !sums_by_stage);
  /// Warps that read their own operands take squarer shares.
  static constexpr int subtiles_across = on_wgmma ? 1 : Cols / 64;
  static constexpr int subtile_rows = Rows * subtiles_across / consumer_warps;
  static constexpr int subtile_cols = Cols / subtiles_across;

  static constexpr int a_bytes = rows * line_bytes;
  static constexpr int b_bytes = cols * line_bytes;
  static constexpr int stage_bytes = a_bytes + b_bytes;
  static constexpr int results_bytes = consumer_warps * epilogue_staging<sum>::bytes;
  static constexpr int stages = (226 * 1024 - results_bytes) / stage_bytes;

  // Fewer than the warps that load could let one of them mistake a barrier's phase.
  static_assert(stages >= 4);

  static constexpr int results_offset = stages * stage_bytes;
  static constexpr int barriers_offset = results_offset + results_bytes;
  static constexpr int jobs_offset = barriers_offset + 2 * stages * 8;
  static constexpr int unread_offset = jobs_offset + stages * int{sizeof(tile_job)};
  static constexpr int local_bytes = unread_offset + 4;
};

/// Valid for a body whose epilogue names its matrices, as the library's does.
template <class Body>
using result_call = std::enable_if_t<
    std::is_same_v<decltype(std::declval<const Body&>().epilogue.result()), const dynamic_matrix&>>;

/// Sums leave in boxes of one warp's rows.
inline constexpr int result_box_lines = 16;

/// How TMA reaches a matrix, a batch or a group, if it is `mapped`.
struct tma_matrix {
  tensor_map map = {};
  const tensor_map* map_of_problem = nullptr;  ///< A group's, in place of `map`.
  bool mapped = false;
  bool batched = false;

  TENON_INLINE const tensor_map* map_for(index_t problem) const {
    return !mapped ? nullptr : map_of_problem != nullptr ? map_of_problem + problem : &map;
  }
  TENON_INLINE int layer_for(index_t problem) const {
    return batched ? static_cast<int>(problem) : 0;
  }

#ifdef TENON_HOPPER_PASS
  TENON_INLINE void prefetch() const {
    if (mapped && map_of_problem == nullptr) hopper::prefetch_map(map);
  }
  TENON_INLINE void acquire(index_t problem) const {
    if (map_of_problem != nullptr) hopper::acquire_map(map_of_problem[problem]);
  }
#endif
};

/// A matrix or a batch for a unaligned_loader, unless `data` is null.
struct unaligned_lines {
  const std::byte* data = nullptr;
  index_t batch_bytes = 0;
  unsigned stride_bytes = 0;
  unsigned span_bytes = 0;  ///< From a matrix's first element to the end of its last.
};

/// Stands for the operand where threads never copy it.
struct never_copied {};

/// An operand that TMA loads, or else threads.
template <class Copied>
struct hopper_operand {
  static constexpr bool may_be_copied = !std::is_same_v<Copied, never_copied>;
  /// The library's own operands are copied only if they are gathered.
  static constexpr bool always_copied = may_be_copied && !is_dynamic_operand<Copied>;

  tma_matrix engine;
  /// The engine is slow to make up lines beyond the edge, so this map's box has only those that
  /// exist. The rest of the stage holds whatever it held, and reaches only sums that nobody reads.
  tensor_map edge;
  bool has_edge;
  /// Flags, as whole words: those a stage can test without loading them first.
  int k_major, is_second;
  /// The most rows of A, or columns of B, in a stage.
  int count;
  /// Whether a pair of work-groups shares it. Each then loads half for both.
  bool shared;
  Copied copied;
  unaligned_lines unaligned = {};
  /// Whether it is large and read only once, so that it should push nothing else out of L2.
  bool passes_once = false;

  TENON_INLINE bool is_unaligned() const { return unaligned.data != nullptr; }
  TENON_INLINE bool by_threads() const {
    return always_copied || (!engine.mapped && (may_be_copied || is_unaligned()));
  }
};

template <class Config, class Schedule, class OperandA, class OperandB, class Body>
struct hopper_arguments {
  using config = Config;
  /// Of a thread that loads, if it gives up registers. Those that multiply share what is left.
  static constexpr int loader_registers =
      Config::on_wgmma && (OperandA::always_copied || OperandB::always_copied) ? 72 : 56;

  OperandA a;
  OperandB b;
  tma_matrix result;
  /// Of whole clusters.
  tiling<Schedule> tiles;
  /// Used if the problems have one size, and no operand is gathered.
  job_order order;
  /// Null, or a counter that starts at zero, from which single work-groups take their jobs.
  unsigned* jobs_taken;
  split_k<typename Config::sum> splits;
  Body body;
  /// Worked out beforehand, since each stage asks, and a small one has no time to spare.
  int operands_copied = int{a.by_threads()} + int{b.by_threads()};

  TENON_INLINE bool threads_copy() const {
    return OperandA::always_copied || OperandB::always_copied || operands_copied != 0;
  }
  TENON_INLINE int cluster_size() const { return a.shared || b.shared ? 2 : 1; }
  /// How many tiles down a column are taken before the next column's.
  TENON_INLINE int band() const { return b.shared ? 8 : 16; }

#ifdef TENON_HOPPER_PASS
  /// This work-group's share of its cluster's job.
  TENON_INLINE tile_job own_share(tile_job job) const {
    const int rows = b.shared ? tiles.tile_rows / 2 : tiles.tile_rows;
    const int cols = a.shared ? tiles.tile_cols / 2 : tiles.tile_cols;
    const int above = b.shared ? hopper::cluster_rank() * rows : 0;
    const int before = a.shared ? hopper::cluster_rank() * cols : 0;
    block_tile& tile = job.tile;
    tile = {tile.problem, tile.row + above, tile.col + before, max(0, min(rows, tile.rows - above)),
            max(0, min(cols, tile.cols - before))};
    return job;
  }
#endif
};

#ifdef TENON_HOPPER_PASS

/// A place in the ring of stages. Each stage has a barrier that says it is full, and one that says
/// every consumer in the cluster is done with it.
template <class Config>
struct ring_position {
  static constexpr int barrier_step = 16;

  int slot = 0;
  int parity = 0;

  __device__ static std::uint32_t base() { return shared_address(work_item::local_memory()); }
  __device__ static std::uint32_t full(int at) {
    return base() + Config::barriers_offset + barrier_step * at;
  }
  __device__ static std::uint32_t empty(int at) { return full(at) + 8; }
  /// Beside a job's first stage lies the job, which saves the consumers working it out between
  /// tiles. One with no stages gets an empty one, and so does the end.
  __device__ tile_job& job() const {
    return reinterpret_cast<tile_job*>(work_item::local_memory() + Config::jobs_offset)[slot];
  }
  __device__ int stage_offset() const { return slot * Config::stage_bytes; }

  __device__ void advance() {
    if (++slot == Config::stages) {
      slot = 0;
      parity ^= 1;
    }
  }
};

#endif

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
#endif
