// What the host, the producer and the consumers of the Hopper pipeline agree on.
#pragma once

#include <cstdint>

#include "tenon/backend/cuda/hopper_launch.hpp"
#include "tenon/pipeline/common/split_k.hpp"
#include "tenon/pipeline/hopper/config.hpp"
#include "tenon/pipeline/hopper/job_order.hpp"

#ifdef TENON_CUDA_COMPILER
TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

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

/// An output's map for tiles that end inside a box. Each 16 bytes of a row start a layer that is as
/// wide as a tile, and TMA writes nothing beyond a layer.
struct narrow_map {
  tensor_map map = {};
  /// 0 if there is no map.
  int layers_in_8_cols = 0;
};

/// A matrix or a batch for an unaligned_loader, unless `data` is null.
struct unaligned_lines {
  const std::byte* data = nullptr;
  index_t batch_bytes = 0;
  unsigned stride_bytes = 0;
  unsigned span_bytes = 0;  ///< From a matrix's first element to the end of its last.
};

/// The loaders that a kernel has for an input, beside the unaligned one.
enum class loaded_by : int {
  tma,
  tma_or_threads,  ///< Threads, if the host could not map it.
  threads,
  tma_by_layers,   ///< The source names each step's layer.
  tma_by_windows,  ///< The source names each problem's window.
};

struct no_source {};

template <class Operand, loaded_by Loader, orientation Known>
struct hopper_operand {
  static constexpr loaded_by loader = Loader;
  static constexpr orientation known = Known;
  static constexpr bool may_be_copied =
      Loader == loaded_by::threads || Loader == loaded_by::tma_or_threads;
  /// Its cp.async loader needs more registers than a dynamic matrix's does.
  static constexpr bool has_large_loader =
      may_be_copied && !is_dynamic<typename Operand::lines_type>;

  tma_matrix tma;
  /// TMA is slow to fill lines beyond the edge with zeros, so this map's box has only those that
  /// exist. The rest of the slab holds whatever it held, and reaches only sums that nobody reads.
  tensor_map edge;
  bool has_edge;
  /// Whole words, which an instruction can test in constant memory without a load.
  int k_major, is_second;
  /// The most rows of A, or columns of B, in a slab.
  int count;
  /// Whether a cluster of two shares it. Each work-group then loads half for both.
  bool multicast;
  std::conditional_t<Loader == loaded_by::tma, no_source, Operand> source;
  unaligned_lines unaligned = {};
  /// Whether it is large and read only once, so that it should push nothing else out of L2.
  bool passes_once = false;

  TENON_INLINE bool is_unaligned() const { return unaligned.data != nullptr; }
  TENON_INLINE bool by_threads() const {
    return Loader == loaded_by::threads || (!tma.mapped && (may_be_copied || is_unaligned()));
  }
};

template <class Config, class Schedule, class Outputs, class Body, class... Operands>
struct hopper_arguments {
  using config = Config;
  using schedule_type = Schedule;
  static constexpr int resident_groups = 1;
  static constexpr int output_count = Outputs::size;
  static constexpr bool has_narrow_tiles = Config::has_narrow_tiles;
  static constexpr bool always_copies = ((Operands::loader == loaded_by::threads) || ...);
  /// Of a thread that loads, if it gives up registers. Those that multiply share what is left.
  static constexpr int loader_registers =
      Config::is_register_bound || Config::ping_pongs
          ? 40
          : 56 + (Config::on_wgmma ? 16 * min(2, (int{Operands::has_large_loader} + ...)) : 0);

  tuple<Operands...> operands;
  tma_matrix output_maps[max(1, output_count)];
  narrow_map narrow_maps[has_narrow_tiles ? max(1, output_count) : 1];
  ring_shape ring;
  /// Of whole clusters.
  tiling<Schedule> tiles;
  /// Used for a GEMM whose problems have one size, if no operand is gathered.
  job_order order;
  /// Null, or a counter that starts at zero, from which single work-groups take their jobs.
  unsigned* jobs_taken;
  split_k<typename Config::sum> splits;
  Outputs outputs;
  Body body;
  bool multicasts_a, multicasts_b;
  /// Worked out beforehand, since each step asks, and a short one has no time to spare.
  int operands_copied;

  TENON_INLINE bool threads_copy() const {
    return !Config::ping_pongs && (always_copies || operands_copied != 0);
  }
  TENON_INLINE int cluster_size() const { return multicasts_a || multicasts_b ? 2 : 1; }
  TENON_INLINE int own_cols() const { return multicasts_a ? tiles.tile_cols / 2 : tiles.tile_cols; }
  /// Where an input's slab starts, in its slot or buffer.
  template <int Input>
  TENON_INLINE int offset_of() const {
    return Config::refits_ring && Input == 1 ? ring.b_offset : Config::template offset_of<Input>;
  }
  /// How many tiles down a column are taken before the next column's.
  TENON_INLINE int band() const { return multicasts_b ? 8 : 16; }

#ifdef TENON_HOPPER_PASS
  TENON_INLINE int clusters() const { return static_cast<int>(gridDim.x) >> (cluster_size() - 1); }
  TENON_INLINE int first_job() const {
    return static_cast<int>(blockIdx.x) >> (cluster_size() - 1);
  }

  /// This work-group's half of its cluster's job, or all of it.
  TENON_INLINE tile_job own_part(tile_job job) const {
    const int rows = multicasts_b ? tiles.tile_rows / 2 : tiles.tile_rows;
    const int cols = own_cols();
    const int above = multicasts_b ? hopper::cluster_rank() * rows : 0;
    const int before = multicasts_a ? hopper::cluster_rank() * cols : 0;
    block_tile& tile = job.tile;
    tile = {tile.problem, tile.row + above, tile.col + before, max(0, min(rows, tile.rows - above)),
            max(0, min(cols, tile.cols - before))};
    return job;
  }
#endif
};

#ifdef TENON_HOPPER_PASS

/// A problem's coordinates in the map of a source or a destination.
template <class Source>
TENON_INLINE auto layer_of_problem([[maybe_unused]] const tma_matrix& maps,
                                   [[maybe_unused]] const Source& source, index_t problem) {
  if constexpr (has_windows<Source>) {
    return place_in_window_map(source.tensor, source.window(problem));
  } else {
    return maps.layer_for(problem);
  }
}

/// A place in the ring of slots, or of the resident inputs' buffers. Each has a barrier that says
/// it is full, and one that says every consumer in the cluster is done with it.
template <class Config, bool OfResidents = false>
struct ring_position {
  static constexpr int barrier_step = 16;

  const ring_shape& shape;
  int slot = 0;
  int parity = 0;

  __device__ int slots() const {
    return OfResidents           ? Config::resident_buffers
           : Config::refits_ring ? shape.slots
                                 : Config::slots;
  }
  __device__ static std::uint32_t base() { return shared_address(work_item::local_memory()); }
  __device__ static std::uint32_t full(int at) {
    return base() + Config::barriers_offset +
           barrier_step * (OfResidents ? Config::most_slots + at : at);
  }
  __device__ static std::uint32_t empty(int at) { return full(at) + 8; }
  /// Beside a job's first slot lies the job, which saves the consumers working it out between
  /// tiles. One with no steps gets an empty slot, and so does the end.
  __device__ tile_job& job() const {
    return reinterpret_cast<tile_job*>(work_item::local_memory() + Config::jobs_offset)[slot];
  }
  __device__ int offset() const {
    return OfResidents ? Config::residents_offset + slot * Config::resident_bytes
                       : slot * (Config::refits_ring ? shape.slot_bytes : Config::slot_bytes);
  }

  __device__ void wait_until_full() const { hopper::barrier_wait(full(slot), parity); }
  /// A fresh barrier counts as having completed the phase before its first.
  __device__ void wait_until_empty() const { hopper::barrier_wait(empty(slot), parity ^ 1); }
  __device__ void wait_until_filled_before() const { hopper::barrier_wait(full(slot), parity ^ 1); }

  __device__ void advance() {
    if (++slot == slots()) {
      slot = 0;
      parity ^= 1;
    }
  }

  __device__ void skip(int count) {
    const int laps = static_cast<int>(static_cast<unsigned>(slot + count) / slots());
    parity ^= laps & 1;
    slot += count - laps * slots();
  }
};

#endif

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
#endif
