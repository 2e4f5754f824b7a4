// The warpgroup that fills the Hopper pipeline's stages.
#pragma once

#include <cstdint>

#include "tenon/pipeline/hopper/unaligned_loader.hpp"

#ifdef TENON_HOPPER_PASS
TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

/// How many arrivals fill a stage: one for TMA, and one from each thread that copies.
template <class Arguments>
TENON_INLINE int arrivals_when_full(const Arguments& arguments) {
  return arguments.threads_copy() ? 1 + producer_threads : 1;
}

/// Every thread passes this once, after the barriers are initialised and before it uses them.
template <class Arguments>
TENON_INLINE void meet_cluster(const Arguments& arguments) {
  arguments.cluster_size() == 2 ? hopper::cluster_barrier() : hopper::work_group_barrier();
}

/// Each is compiled apart, so that a small product runs through little code.
enum class loading : int {
  /// Problems of one size. A warp takes about 450 cycles to order a stage, which is longer than a
  /// small tile takes to use it, so the warps take turns.
  by_engine,
  /// The same with one or both operands unaligned.
  by_words,
  /// Groups, and gathered operands.
  general,
};

template <class Arguments, loading Way>
class producer {
  using config = typename Arguments::config;
  using loader_of_a = tma_loader<config::rows, config::depth, decltype(Arguments::a)>;
  using loader_of_b = tma_loader<config::cols, config::depth, decltype(Arguments::b)>;
  static constexpr bool takes_turns = Way == loading::by_engine;

 public:
  TENON_INLINE producer(const Arguments& arguments, int warp)
      : arguments_(arguments), until_turn_(warp) {}

  /// The grid is persistent.
  TENON_INLINE void run() {
    const auto& tiles = arguments_.tiles;
    const int first = static_cast<int>(blockIdx.x) >> (arguments_.cluster_size() - 1);
    if constexpr (Way != loading::general) {
      int number = first;
      TENON_NO_UNROLL
      do {
        load(arguments_.order.job(number), /*is_first=*/number == first);
      } while ((number += clusters()) < arguments_.order.count());
    } else {
      wait_to_start();
      if (!leads() && !arguments_.threads_copy()) return;
      for (index_t number = first; number < tiles.job_count(); number = next_after(number)) {
        const tile_job job = tiles.job(number, arguments_.band());
        if (!job.empty()) load(job, /*is_first=*/false);
      }
    }
    announce({});
    pass_empty_stage();
    hopper::wait_for_all_copies();
  }

 private:
  TENON_INLINE void wait_to_start() const {
    meet_cluster(arguments_);
    hopper::wait_for_earlier_kernel();
  }

  TENON_INLINE bool leads() const { return until_turn_ == 0; }
  TENON_INLINE bool takes_part() const { return !takes_turns || leads(); }

  TENON_INLINE void advance() {
    ring_.advance();
    if constexpr (takes_turns) until_turn_ = (until_turn_ + 3) & 3;
  }

  TENON_INLINE int clusters() const {
    return static_cast<int>(gridDim.x) >> (arguments_.cluster_size() - 1);
  }

  /// Jobs of uneven sizes go to whoever is free. In turns, work-groups would drift apart until
  /// those that share an operand no longer met in L2.
  TENON_INLINE index_t next_after(index_t number) const {
    if (arguments_.jobs_taken == nullptr) return number + clusters();
    // Each job is followed by one request, so the last puts the counter back to zero.
    const auto last = static_cast<unsigned>(arguments_.tiles.job_count() - 1);
    const unsigned taken = work_item::lane() == 0 ? atomicInc(arguments_.jobs_taken, last) : 0;
    return index_t{clusters()} + work_item::shuffle(taken, 0);
  }

  /// What stands in for TMA, for up to Count rows of A or columns of B.
  template <class T, int Count, class Operand>
  TENON_INLINE static auto copier([[maybe_unused]] const Operand& from,
                                  [[maybe_unused]] const tile_job& job,
                                  [[maybe_unused]] index_t first, [[maybe_unused]] int count) {
    if constexpr (Way == loading::by_words) {
      return unaligned_loader<T>(from, job.tile.problem, first, count);
    } else if constexpr (Operand::may_be_copied) {
      const auto own = from.copied.of_problem(job.tile.problem);
      return cp_async_loader<T, Count, std::remove_const_t<decltype(own)>>(
          own, first, count, from.by_threads() && job.k_begin < job.k_end);
    } else {
      return no_loader{};
    }
  }

  TENON_INLINE void load(const tile_job& whole, [[maybe_unused]] bool is_first) {
    const auto& a = arguments_.a;
    const auto& b = arguments_.b;
    const tile_job own = arguments_.own_share(whole);
    const block_tile& tile = own.tile;
    const loader_of_a map_a(a, tile.problem, tile.row, tile.rows);
    const loader_of_b map_b(b, tile.problem, tile.col, tile.cols);
    if constexpr (Way == loading::general) {
      a.engine.acquire(tile.problem);
      b.engine.acquire(tile.problem);
      arguments_.result.acquire(tile.problem);
    }

    if (Way == loading::by_engine || (Way == loading::general && !arguments_.threads_copy())) {
      // Nothing so far depends on memory, so it overlaps the end of the kernel before.
      if (is_first) {
        const index_t k = whole.k_begin + until_turn_ * config::depth;
        if (until_turn_ < 2 && k < whole.k_end && hopper::elect_one()) {
          map_a.prefetch(static_cast<int>(k));
          map_b.prefetch(static_cast<int>(k));
        }
        wait_to_start();
      }
      fill_stages(whole, map_a, map_b, no_loader{}, no_loader{});
    } else if constexpr (Way != loading::by_engine) {
      auto copy_a = copier<typename config::A, config::rows>(a, own, tile.row, tile.rows);
      auto copy_b = copier<typename config::B, config::cols>(b, own, tile.col, tile.cols);
      if constexpr (Way == loading::by_words) {
        const index_t end = min(whole.k_end, whole.k_begin + 8 * config::depth);
        TENON_NO_UNROLL
        for (index_t k = whole.k_begin; k < end; k += config::depth) {
          const auto depth = static_cast<int>(min<index_t>(config::depth, end - k));
          copy_a.prefetch(k, depth);
          copy_b.prefetch(k, depth);
        }
        if (is_first) wait_to_start();
      } else {
        warm_indices(tile);
      }
      fill_stages(whole, map_a, map_b, copy_a, copy_b);
    }
    if (leads() && !own.empty()) warm_vectors(tile);
  }

  /// Whether an operand comes from `Copier` and not from TMA.
  template <class Copier, class Operand>
  TENON_INLINE static bool is_copied(const Operand& from) {
    return !std::is_same_v<std::decay_t<Copier>, no_loader> && from.by_threads();
  }

  template <class CopierA, class CopierB>
  TENON_INLINE void fill_stages(const tile_job& whole, const loader_of_a& map_a,
                                const loader_of_b& map_b, CopierA&& copy_a, CopierB&& copy_b) {
    const bool copies_a = is_copied<CopierA>(arguments_.a);
    const bool copies_b = is_copied<CopierB>(arguments_.b);
    const int mapped_bytes = (copies_a ? 0 : map_a.bytes()) + (copies_b ? 0 : map_b.bytes());
    announce(whole);
    stage_cursor at(arguments_.tiles.schedule, whole, config::depth);
    if (at.done()) return pass_empty_stage();
    TENON_NO_UNROLL
    for (; !at.done(); at.advance(), advance()) {
      if (!takes_part()) continue;
      wait_for_room();
      const std::uint32_t full = ring_.full(ring_.slot);
      if (leads() && hopper::elect_one()) {
        const std::uint32_t to = ring_.base() + ring_.stage_offset();
        hopper::barrier_expect(full, mapped_bytes);
        if (!copies_a) map_a.load(to, full, static_cast<int>(at.k()));
        if (!copies_b) map_b.load(to + config::a_bytes, full, static_cast<int>(at.k()));
      }
      if (!copies_a && !copies_b) continue;
      if (copies_a) copy_a.read(at.k(), at.depth());
      if (copies_b) copy_b.read(at.k(), at.depth());
      std::byte* const to = work_item::local_memory() + ring_.stage_offset();
      if (copies_a) copy_a.fill(to, at.k(), at.depth());
      if (copies_b) copy_b.fill(to + config::a_bytes, at.k(), at.depth());
      if constexpr (Way == loading::general) hopper::barrier_track_copies(full);
      hopper::barrier_arrive(full);
    }
  }

  // A load that misses L1 queues behind whole stages, so small inputs are fetched ahead.

  TENON_INLINE static void warm(const void* word) {
    hopper::warm(word, ring_position<config>::base() + config::unread_offset);
  }

  /// Of the next job, where that lies straight below. Each gathered row then serves only one tile.
  TENON_INLINE void warm_indices([[maybe_unused]] const block_tile& tile) const {
    if constexpr (is_dynamic_operand<decltype(arguments_.a.copied)>) {
      const index_list& list = arguments_.a.copied.lines.matrix.rows;
      const index_t row = tile.row + index_t{gridDim.x} * arguments_.tiles.tile_rows +
                          threadIdx.x % producer_threads;
      if (arguments_.a.by_threads() && arguments_.tiles.across == 1 && row < list.size)
        warm(static_cast<const std::byte*>(list.data) + row * list.index_bytes);
    }
  }

  TENON_INLINE void warm_vectors([[maybe_unused]] const block_tile& tile) const {
    if constexpr (is_detected<result_call, decltype(arguments_.body)>) {
      arguments_.body.epilogue.for_each_input(
          tile.problem, [&](const dynamic_matrix& input) TENON_INLINE_LAMBDA {
            const any_view& view = input.first;
            const int along = work_item::lane() * 8;
            const bool by_row = view.col_stride == 0;
            const index_t step = by_row ? view.row_stride : view.col_stride;
            const std::byte* const word =
                static_cast<const std::byte*>(view.data) +
                ((by_row ? tile.row : tile.col) + along) * step * input.element_bytes;
            // Only words that lie wholly in a vector.
            if (!input.is_indexed() && (by_row || view.row_stride == 0) &&
                along + 4 <= (by_row ? tile.rows : tile.cols) &&
                (step == 1 || input.element_bytes >= 4) && is_aligned(word, 4))
              warm(word);
          });
    }
  }

  /// A fresh barrier counts as having completed the phase before its first.
  TENON_INLINE void wait_for_room() const {
    hopper::barrier_wait(ring_.empty(ring_.slot), ring_.parity ^ 1);
  }

  TENON_INLINE void announce(const tile_job& job) const {
    if (!takes_part()) return;
    wait_for_room();
    if (leads() && work_item::lane() == 0) ring_.job() = job;
    work_item::sub_group_barrier();
  }

  TENON_INLINE void pass_empty_stage() {
    if (leads() && work_item::lane() == 0) hopper::barrier_arrive(ring_.full(ring_.slot));
    if (!takes_turns && arguments_.threads_copy()) hopper::barrier_arrive(ring_.full(ring_.slot));
    advance();
  }

  const Arguments& arguments_;
  int until_turn_;
  ring_position<config> ring_;
};

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
#endif
