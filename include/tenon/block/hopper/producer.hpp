// The warpgroup that fills the Hopper pipeline's stages.
#pragma once

#include <cstdint>

#include "tenon/block/hopper/layout.hpp"
#include "tenon/block/staging.hpp"

#ifdef TENON_HOPPER_PASS
namespace tenon::detail {
inline namespace TENON_TARGET {

inline constexpr int producer_threads = 128;

/// The copy engine's part in loading Count rows of A or columns of B, for one job. In a pair, each
/// loads half for both.
template <int Count, int Depth>
class engine_loader {
 public:
  template <class Copied>
  TENON_INLINE engine_loader(const hopper_operand<Copied>& from, index_t problem, index_t first,
                             bool paired)
      : map_(from.engine.map_for(problem)),
        layer_(from.engine.layer_for(problem)),
        skipped_(paired ? hopper::cluster_rank() * (Count / 2) : 0),
        first_(static_cast<int>(first) + skipped_),
        k_major_(from.k_major),
        paired_(paired) {
    from.engine.acquire(problem);
  }

  /// Lines along K are one box, since each instruction delays the next by tens of cycles.
  TENON_INLINE void load(std::uint32_t to, std::uint32_t barrier, int k) const {
    to += skipped_ * line_bytes;
    if (k_major_) return load_box(to, barrier, k, first_);
    TENON_UNROLL
    for (int done = 0; done < Count; done += Depth) {
      if (done < Count / 2 || !paired_) load_box(to + done * line_bytes, barrier, first_ + done, k);
    }
  }

 private:
  TENON_INLINE void load_box(std::uint32_t to, std::uint32_t barrier, int offset, int line) const {
    if (paired_) {
      hopper::tensor_load_to_pair(to, *map_, barrier, offset, line, layer_);
    } else {
      hopper::tensor_load(to, *map_, barrier, offset, line, layer_);
    }
  }

  const tensor_map* map_;
  int layer_, skipped_, first_;
  bool k_major_, paired_;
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
    if constexpr (is_general<typename Operand::lines_type>) {
      keeps_lines_ = true;
      if (!has_stages) return;
      const general_matrix& matrix = from.lines.matrix;
      const int line = plan::first_line(worker());
      index_t offsets[plan::rounds];
      const unsigned exists = matrix.find_rows(offsets, first + line, plan::down, count - line, 0);
      TENON_UNROLL
      for (int i = 0; i < plan::rounds; ++i)
        lines_[i] = (exists >> i & 1) != 0 ? static_cast<const T*>(matrix.first.data) + offsets[i]
                                           : nullptr;
    } else if constexpr (can_keep_lines) {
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
          hopper::copy_and_read_ahead(own + i * plan::down * line_bytes, lines_[i] + (k + offset),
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
class producer {
  using config = typename Arguments::config;

 public:
  TENON_INLINE producer(const Arguments& arguments, bool leads)
      : arguments_(arguments), leads_(leads) {}

  /// The grid is persistent.
  TENON_INLINE void run() {
    const int size = arguments_.cluster_size;
    const auto& tiles = arguments_.tiles;
    for (index_t number = blockIdx.x >> (size - 1); number < tiles.job_count();
         number = next_after(number)) {
      const tile_job job = tiles.job(number, /*band=*/16 >> (size - 1));
      if (!job.empty()) load(job);
    }
    announce({});
    pass_empty_stage();
    hopper::wait_for_all_copies();
  }

 private:
  /// Jobs of uneven sizes go to whoever is free. In turns, work-groups would drift apart until
  /// those that share an operand no longer met in L2.
  TENON_INLINE index_t next_after(index_t number) const {
    const unsigned clusters = gridDim.x >> (arguments_.cluster_size - 1);
    if (arguments_.jobs_taken == nullptr) return number + clusters;
    // Each job is followed by one request, so the last puts the counter back to zero.
    const auto last = static_cast<unsigned>(arguments_.tiles.job_count() - 1);
    const unsigned taken = work_item::lane() == 0 ? atomicInc(arguments_.jobs_taken, last) : 0;
    return index_t{clusters} + work_item::shuffle(taken, 0);
  }

  TENON_INLINE void load(const tile_job& whole) {
    const auto& a = arguments_.a;
    const auto& b = arguments_.b;
    const int mapped_bytes =
        (a.by_threads() ? 0 : config::a_bytes) + (b.by_threads() ? 0 : config::b_bytes);
    const tile_job own = own_share<config>(whole);
    const block_tile& tile = own.tile;
    const engine_loader<config::rows, config::depth> map_a(a, tile.problem, tile.row, false);
    const engine_loader<config::cols, config::depth> map_b(b, tile.problem, tile.col,
                                                           arguments_.cluster_size == 2);
    const auto copy_a = loader_for<config::rows, config::depth>(a, own, tile.row, tile.rows);
    const auto copy_b = loader_for<config::cols, config::depth>(b, own, tile.col, tile.cols);
    stage_cursor at(arguments_.tiles.schedule, whole, config::depth);
    arguments_.result.acquire(tile.problem);
    announce(whole);
    warm_indices(tile);
    if (at.done()) return pass_empty_stage();
    for (; !at.done(); at.advance(), ring_.advance()) {
      wait_for_room();
      const std::uint32_t full = ring_.full(ring_.slot);
      if (leads_ && hopper::elect_one()) {
        const std::uint32_t to = ring_.base() + ring_.stage_offset();
        hopper::barrier_expect(full, mapped_bytes);
        if (!a.by_threads()) map_a.load(to, full, static_cast<int>(at.k()));
        if (!b.by_threads()) map_b.load(to + config::a_bytes, full, static_cast<int>(at.k()));
      }
      if (arguments_.threads_copy()) {
        std::byte* const to = work_item::local_memory() + ring_.stage_offset();
        if (a.by_threads()) copy_a.fill(to, at.k(), at.depth());
        if (b.by_threads()) copy_b.fill(to + config::a_bytes, at.k(), at.depth());
        hopper::barrier_track_copies(full);
        work_item::sub_group_barrier();
        if (work_item::lane() == 0) hopper::barrier_arrive(full);
      }
    }
    if (leads_ && tile.rows > 0) warm_vectors(tile);
  }

  // A load that misses L1 queues behind whole stages, so small inputs are fetched ahead.

  TENON_INLINE static void warm(const void* byte) {
    hopper::warm(byte, ring_position<config>::base() + config::unread_offset);
  }

  /// Of the next job, where that lies straight below. Each gathered row then serves only one tile.
  TENON_INLINE void warm_indices([[maybe_unused]] const block_tile& tile) const {
    if constexpr (is_general_operand<decltype(arguments_.a.copied)>) {
      const index_list& list = arguments_.a.copied.lines.matrix.rows;
      const index_t row =
          tile.row + index_t{gridDim.x} * config::rows + threadIdx.x % producer_threads;
      if (arguments_.a.by_threads() && arguments_.tiles.across == 1 && row < list.size)
        warm(static_cast<const std::byte*>(list.data) + row * list.index_bytes);
    }
  }

  TENON_INLINE void warm_vectors([[maybe_unused]] const block_tile& tile) const {
    if constexpr (is_detected<result_call, decltype(arguments_.body)>) {
      arguments_.body.epilogue.for_each_input(
          tile.problem, [&](const general_matrix& input) TENON_INLINE_LAMBDA {
            const any_view& view = input.first;
            if (input.is_indexed() || (view.row_stride != 0 && view.col_stride != 0)) return;
            const int along = work_item::lane() * 8;
            const index_t offset = (tile.row + min(along, tile.rows - 1)) * view.row_stride +
                                   (tile.col + min(along, tile.cols - 1)) * view.col_stride;
            warm(static_cast<const std::byte*>(view.data) + offset * input.element_bytes);
          });
    }
  }

  /// A fresh barrier counts as having completed the phase before its first.
  TENON_INLINE void wait_for_room() const {
    hopper::barrier_wait(ring_.empty(ring_.slot), ring_.parity ^ 1);
  }

  TENON_INLINE void announce(const tile_job& job) const {
    wait_for_room();
    if (leads_ && work_item::lane() == 0) ring_.job() = job;
    work_item::sub_group_barrier();
  }

  TENON_INLINE void pass_empty_stage() {
    if (work_item::lane() < int{leads_} + int{arguments_.threads_copy()})
      hopper::barrier_arrive(ring_.full(ring_.slot));
    ring_.advance();
  }

  const Arguments& arguments_;
  bool leads_;
  ring_position<config> ring_;
};

}  // namespace TENON_TARGET
}  // namespace tenon::detail
#endif
