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
template <int Count, int Depth, bool KMajor>
TENON_INLINE void load_blocks(const tensor_map& map, std::uint32_t to, std::uint32_t barrier,
                              int layer, int first, int k, bool paired) {
  constexpr int width = KMajor ? block_lines : Depth;
  TENON_UNROLL
  for (int block = 0; block < Count / width; ++block) {
    const int offset = KMajor ? k : first + block * width;
    const int line = KMajor ? first + block * width : k;
    const std::uint32_t place = to + block * width * line_bytes;
    if (!paired) {
      hopper::tensor_load(place, map, barrier, offset, line, layer);
    } else if (block % 2 == hopper::cluster_rank()) {
      hopper::tensor_load_to_pair(place, map, barrier, offset, line, layer);
    }
  }
}

/// The copy engine's part in loading one operand of one job.
template <int Count, int Depth>
class engine_loader {
 public:
  template <class Copied>
  TENON_INLINE engine_loader(const hopper_operand<Copied>& from, index_t problem, index_t first)
      : map_(from.map_of_problem != nullptr ? from.map_of_problem[problem] : from.map),
        layer_(from.batched ? static_cast<int>(problem) : 0),
        first_(static_cast<int>(first)),
        k_major_(from.k_major) {
    if (from.map_of_problem != nullptr) hopper::acquire_map(map_);
  }

  TENON_INLINE void load(std::uint32_t to, std::uint32_t barrier, int k, bool paired) const {
    if (k_major_) {
      load_blocks<Count, Depth, true>(map_, to, barrier, layer_, first_, k, paired);
    } else {
      load_blocks<Count, Depth, false>(map_, to, barrier, layer_, first_, k, paired);
    }
  }

 private:
  const tensor_map& map_;
  int layer_, first_;
  bool k_major_;
};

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
    // The library's operands come here only in the form above.
    if constexpr (!is_general<typename Operand::lines_type>) fill_any(to, k, depth);
  }

 private:
  TENON_INLINE void fill_any(std::byte* to, index_t k, int depth) const {
    constexpr int size = sizeof(T);
    const slab_bounds bounds = bounds_of(from_.k_major, first_, count_, k, depth);
    if (from_.k_major) {
      stage_slab<work_item, producer_threads, Count, Depth>(
          worker(), from_.lines, bounds,
          [&](int line, int offset) { return to + swizzled(line, offset * size); });
    } else {
      stage_slab<work_item, producer_threads, Depth, Count>(
          worker(), from_.lines, bounds, [&](int line, int offset) {
            return to + (offset / Depth * (Depth * line_bytes) +
                         swizzled(line, offset * size % line_bytes));
          });
    }
  }

  TENON_INLINE static int worker() { return static_cast<int>(threadIdx.x % producer_threads); }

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
  if constexpr (Operand::may_be_copied) {
    const auto own = from.copied.of_problem(job.tile.problem);
    return thread_loader<Count, Depth, std::remove_const_t<decltype(own)>>(
        own, first, count, from.by_threads() && job.k_begin < job.k_end);
  } else {
    return no_loader{};
  }
}

/// How many arrivals fill a stage: one for the copy engine, and one from each warp that copies.
template <class Arguments>
TENON_INLINE int arrivals_when_full(const Arguments& arguments) {
  return arguments.threads_copy() ? 1 + producer_threads / 32 : 1;
}

template <class Arguments>
TENON_INLINE void produce(const Arguments& arguments) {
  using config = typename Arguments::config;
  const auto& a = arguments.a;
  const auto& b = arguments.b;
  const int mapped_bytes =
      (a.by_threads() ? 0 : config::a_bytes) + (b.by_threads() ? 0 : config::b_bytes);
  const bool leader = threadIdx.x % producer_threads == 0;
  if (!arguments.threads_copy() && !leader) return;

  ring_position<config> ring;
  for_each_job(arguments, [&](const tile_job& whole, const tile_job& own) TENON_INLINE_LAMBDA {
    const block_tile& tile = own.tile;
    const engine_loader<config::rows, config::depth> map_a(a, tile.problem, tile.row);
    const engine_loader<config::cols, config::depth> map_b(b, tile.problem, tile.col);
    const auto copy_a = loader_for<config::rows, config::depth>(a, own, tile.row, tile.rows);
    const auto copy_b = loader_for<config::cols, config::depth>(b, own, tile.col, tile.cols);
    for (stage_cursor at(arguments.tiles.schedule, whole, config::depth); !at.done();
         at.advance()) {
      // A fresh barrier counts as having completed the phase before its first.
      hopper::barrier_wait(ring.empty(ring.slot), ring.parity ^ 1);
      const std::uint32_t full = ring.full(ring.slot);
      if (leader) {
        const std::uint32_t to = ring.base() + ring.stage_offset();
        const auto k = static_cast<int>(at.k());
        hopper::barrier_expect(full, mapped_bytes);
        if (!a.by_threads()) map_a.load(to, full, k, false);
        if (!b.by_threads()) map_b.load(to + config::a_bytes, full, k, arguments.cluster_size == 2);
      }
      if (arguments.threads_copy()) {
        std::byte* const to = work_item::local_memory() + ring.stage_offset();
        if (a.by_threads()) copy_a.fill(to, at.k(), at.depth());
        if (b.by_threads()) copy_b.fill(to + config::a_bytes, at.k(), at.depth());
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
