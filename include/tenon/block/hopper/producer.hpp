// The warpgroup that fills the Hopper pipeline's stages.
#pragma once

#include <cstdint>

#include "tenon/block/hopper/layout.hpp"
#include "tenon/block/staging.hpp"

#ifdef TENON_HOPPER_PASS
namespace tenon::detail {
inline namespace TENON_TARGET {

inline constexpr int producer_threads = 128;

/// Starts the copy engine on Count rows of A or columns of B. In a pair, each loads half for both.
template <int Count>
TENON_INLINE void load_mapped(const mapped_operand& from, std::uint32_t to, std::uint32_t barrier,
                              index_t problem, index_t first, index_t k, bool paired) {
  const int layer = from.batched ? static_cast<int>(problem) : 0;
  TENON_UNROLL
  for (int block = 0; block < Count / block_lines; ++block) {
    const int position = static_cast<int>(first) + block * block_lines;
    const int offset = from.k_major ? static_cast<int>(k) : position;
    const int line = from.k_major ? position : static_cast<int>(k);
    if (!paired) {
      hopper::tensor_load(to + block * block_bytes, from.map, barrier, offset, line, layer);
    } else if (block % 2 == hopper::cluster_rank()) {
      hopper::tensor_load_to_pair(to + block * block_bytes, from.map, barrier, offset, line, layer);
    }
  }
}

/// Copies by all threads, into the layout that the copy engine would give.
template <int Count, int Depth, class Operand>
TENON_INLINE void load_by_threads(const Operand& from, std::byte* to, index_t first, int count, index_t k,
                                  int depth) {
  constexpr int size = sizeof(typename Operand::value_type);
  const auto swizzled = [](int line, int byte) { return line * line_bytes + (byte ^ line % 8 * chunk_bytes); };
  const slab_bounds bounds = bounds_of(from.k_major, first, count, k, depth);
  const int worker = static_cast<int>(threadIdx.x % producer_threads);
  if (from.k_major) {
    stage_slab<work_item, producer_threads, Count, Depth>(
        worker, from.lines, bounds, [&](int line, int offset) { return to + swizzled(line, offset * size); });
  } else {
    stage_slab<work_item, producer_threads, Depth, Count>(worker, from.lines, bounds, [&](int line, int offset) {
      return to + (offset * size / line_bytes * block_bytes + swizzled(line, offset * size % line_bytes));
    });
  }
}

/// How many arrivals fill a stage: one for the copy engine, and one from each warp that copies.
template <class Arguments>
inline constexpr int arrivals_when_full = Arguments::maps_a && Arguments::maps_b ? 1 : 1 + producer_threads / 32;

template <class Arguments>
TENON_INLINE void produce(const Arguments& arguments) {
  using config = typename Arguments::config;
  constexpr bool threads_copy = !Arguments::maps_a || !Arguments::maps_b;
  constexpr int mapped_bytes = (Arguments::maps_a ? config::a_bytes : 0) + (Arguments::maps_b ? config::b_bytes : 0);
  const bool leader = threadIdx.x % producer_threads == 0;
  if (!threads_copy && !leader) return;

  ring_position<config> ring;
  for_each_job(arguments, [&](const tile_job& whole, const tile_job& own) TENON_INLINE_LAMBDA {
    const block_tile& tile = own.tile;
    for (stage_cursor at(arguments.tiles.schedule, whole, config::depth); !at.done(); at.advance()) {
      // A fresh barrier counts as having completed the phase before its first.
      hopper::barrier_wait(ring.empty(ring.slot), ring.parity ^ 1);
      const std::uint32_t full = ring.full(ring.slot);
      if (leader) {
        const std::uint32_t to = ring.base() + ring.stage_offset();
        hopper::barrier_expect(full, mapped_bytes);
        if constexpr (Arguments::maps_a) {
          load_mapped<config::rows>(arguments.a, to, full, tile.problem, tile.row, at.k(), false);
        }
        if constexpr (Arguments::maps_b) {
          load_mapped<config::cols>(arguments.b, to + config::a_bytes, full, tile.problem, tile.col, at.k(),
                                    arguments.cluster_size == 2);
        }
      }
      if constexpr (threads_copy) {
        std::byte* const to = work_item::local_memory() + ring.stage_offset();
        if constexpr (!Arguments::maps_a) {
          load_by_threads<config::rows, config::depth>(arguments.a.of_problem(tile.problem), to, tile.row,
                                                       tile.rows, at.k(), at.depth());
        }
        if constexpr (!Arguments::maps_b) {
          load_by_threads<config::cols, config::depth>(arguments.b.of_problem(tile.problem), to + config::a_bytes,
                                                       tile.col, tile.cols, at.k(), at.depth());
        }
        hopper::barrier_track_copies(full);
        work_item::sub_group_barrier();
        if (work_item::lane() == 0) hopper::barrier_arrive(full);
      }
      ring.advance();
    }
  });
}

}  // namespace TENON_TARGET
}  // namespace tenon::detail
#endif
