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

/// One thread's part in copying an operand into the layout that the copy engine would give.
template <int Count, int Depth, class Operand>
class thread_loader {
  using T = typename Operand::value_type;
  using plan = chunk_plan<T, producer_threads, Count, Depth>;
  /// Where a line is one run along K, its address is looked up once a tile, not once a stage.
  static constexpr bool can_keep_lines = has_address<typename Operand::lines_type> &&
                                         !has_runs<typename Operand::lines_type> &&
                                         plan::rounds <= 8;

 public:
  TENON_INLINE thread_loader(const Operand& from, index_t first, int count, bool has_stages)
      : from_(from), first_(first), count_(count) {
    if constexpr (can_keep_lines) {
      keeps_lines_ = has_stages && from.k_major && step_of(from.lines) == 1;
      TENON_UNROLL
      for (int i = 0; i < plan::rounds; ++i) {
        const int line = plan::first_line(worker()) + i * plan::down;
        lines_[i] = keeps_lines_ && line < count ? from.lines.address(first + line, 0) : nullptr;
      }
      TENON_UNROLL
      for (int i = 0; i < plan::rounds; ++i) keeps_lines_ &= is_aligned(lines_[i], chunk_bytes);
    }
  }

  TENON_INLINE void fill(std::byte* to, index_t k, int depth) const {
    constexpr int size = sizeof(T);
    if constexpr (can_keep_lines) {
      if (keeps_lines_) {
        const int offset = plan::offset(worker());
        const int bytes = plan::valid(depth - offset) * size;
        std::byte* const own = to + swizzled(plan::first_line(worker()), offset * size);
        TENON_UNROLL
        for (int i = 0; i < plan::rounds; ++i) {
          work_item::copy_async<chunk_bytes>(own + i * plan::down * line_bytes,
                                             lines_[i] + (k + offset),
                                             lines_[i] != nullptr ? bytes : 0);
        }
        return;
      }
    }
    const slab_bounds bounds = bounds_of(from_.k_major, first_, count_, k, depth);
    if (from_.k_major) {
      stage_slab<work_item, producer_threads, Count, Depth>(
          worker(), from_.lines, bounds,
          [&](int line, int offset) { return to + swizzled(line, offset * size); });
    } else {
      stage_slab<work_item, producer_threads, Depth, Count>(
          worker(), from_.lines, bounds, [&](int line, int offset) {
            return to + (offset * size / line_bytes * block_bytes +
                         swizzled(line, offset * size % line_bytes));
          });
    }
  }

 private:
  TENON_INLINE static int worker() { return static_cast<int>(threadIdx.x % producer_threads); }
  TENON_INLINE static int swizzled(int line, int byte) {
    return line * line_bytes + (byte ^ line % 8 * chunk_bytes);
  }

  Operand from_;
  index_t first_;
  int count_;
  bool keeps_lines_ = false;
  const T* lines_[can_keep_lines ? plan::rounds : 1];
};

/// Stands in for a thread_loader where the copy engine loads.
struct no_loader {
  TENON_INLINE void fill(std::byte* /*to*/, index_t /*k*/, int /*depth*/) const {}
};

template <int Count, int Depth, class Operand>
TENON_INLINE auto loader_for(const Operand& from, const tile_job& job, index_t first, int count) {
  if constexpr (std::is_same_v<Operand, mapped_operand>) {
    return no_loader{};
  } else {
    const auto own = from.of_problem(job.tile.problem);
    return thread_loader<Count, Depth, std::remove_const_t<decltype(own)>>(own, first, count,
                                                                           job.k_begin < job.k_end);
  }
}

/// How many arrivals fill a stage: one for the copy engine, and one from each warp that copies.
template <class Arguments>
inline constexpr int arrivals_when_full =
    Arguments::maps_a && Arguments::maps_b ? 1 : 1 + producer_threads / 32;

template <class Arguments>
TENON_INLINE void produce(const Arguments& arguments) {
  using config = typename Arguments::config;
  constexpr bool threads_copy = !Arguments::maps_a || !Arguments::maps_b;
  constexpr int mapped_bytes =
      (Arguments::maps_a ? config::a_bytes : 0) + (Arguments::maps_b ? config::b_bytes : 0);
  const bool leader = threadIdx.x % producer_threads == 0;
  if (!threads_copy && !leader) return;

  ring_position<config> ring;
  for_each_job(arguments, [&](const tile_job& whole, const tile_job& own) TENON_INLINE_LAMBDA {
    const block_tile& tile = own.tile;
    [[maybe_unused]] const auto load_a =
        loader_for<config::rows, config::depth>(arguments.a, own, tile.row, tile.rows);
    [[maybe_unused]] const auto load_b =
        loader_for<config::cols, config::depth>(arguments.b, own, tile.col, tile.cols);
    for (stage_cursor at(arguments.tiles.schedule, whole, config::depth); !at.done();
         at.advance()) {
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
          load_mapped<config::cols>(arguments.b, to + config::a_bytes, full, tile.problem, tile.col,
                                    at.k(), arguments.cluster_size == 2);
        }
      }
      if constexpr (threads_copy) {
        std::byte* const to = work_item::local_memory() + ring.stage_offset();
        load_a.fill(to, at.k(), at.depth());
        load_b.fill(to + config::a_bytes, at.k(), at.depth());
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
