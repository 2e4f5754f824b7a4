// The warpgroup that fills the Hopper pipeline's slots.
#pragma once

#include <cstdint>

#include "tenon/pipeline/hopper/cp_async_loader.hpp"
#include "tenon/pipeline/hopper/tma_loader.hpp"
#include "tenon/pipeline/hopper/unaligned_loader.hpp"

#ifdef TENON_HOPPER_PASS
TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

/// How many arrivals fill a slot: one for TMA, and one from each thread that copies.
template <class Arguments>
TENON_INLINE int arrivals_when_full(const Arguments& arguments) {
  return arguments.threads_copy() ? 1 + producer_threads : 1;
}

/// Every thread passes this once, after the barriers are initialised and before it uses them.
template <class Arguments>
TENON_INLINE void meet_cluster(const Arguments& arguments) {
  arguments.cluster_size() == 2 ? hopper::relaxed_cluster_barrier() : hopper::work_group_barrier();
}

template <class Arguments, class F>
TENON_INLINE void for_each_map(const Arguments& arguments, F f) {
  static_for<Arguments::config::layout::count>(
      [&](auto i) TENON_INLINE_LAMBDA { f(get<decltype(i)::value>(arguments.operands).tma); });
  TENON_UNROLL
  for (int i = 0; i < Arguments::output_count; ++i) f(arguments.output_maps[i]);
}

template <class Body>
using prefetches_call = decltype(std::declval<const Body&>().for_each_vector(
    index_t{}, std::declval<void (*)(const dynamic_matrix&)>()));

/// Each is compiled separately, so that a small product runs through little code.
enum class loading : int {
  /// A GEMM's problems of one size, by TMA. A warp takes about 450 cycles to issue a stage, which
  /// is longer than a small tile takes to use it, so the four warps go round robin.
  regular,
  /// The same with one or both operands unaligned.
  unaligned,
  /// Groups, gathered operands, and all that is not a GEMM.
  general,
};

/// Stands in for the threads' loader where TMA loads.
struct no_loader {
  TENON_INLINE void prefetch(const block_step& /*step*/) const {}
  TENON_INLINE void read(const block_step& /*step*/) const {}
  TENON_INLINE void fill(std::byte* /*to*/, const block_step& /*step*/) const {}
};

template <class Arguments, loading Way>
class producer {
  using config = typename Arguments::config;
  using layout = typename config::layout;
  static constexpr bool goes_round = Way == loading::regular;

 public:
  TENON_INLINE producer(const Arguments& arguments, int warp)
      : arguments_(arguments), until_lead_(warp) {}

  /// The grid is persistent.
  TENON_INLINE void run() {
    const auto& tiles = arguments_.tiles;
    const int first = arguments_.first_job();
    if constexpr (Way != loading::general) {
      int number = first;
      TENON_NO_UNROLL
      do {
        load(arguments_.order.job(number), /*is_first=*/number == first);
      } while ((number += arguments_.clusters()) < arguments_.order.count());
    } else {
      wait_to_start();
      if (!leads() && !arguments_.threads_copy()) return;
      for (index_t number = first; number < tiles.job_count(); number = next_after(number)) {
        const tile_job job = tiles.job(number, arguments_.band());
        if (!job.empty()) load(job, /*is_first=*/false);
      }
    }
    if constexpr (!config::ping_pongs) {
      announce({});
      pass_empty_slot();
    }
    if (arguments_.cluster_size() == 2) wait_for_partner();
    hopper::wait_for_all_copies();
  }

 private:
  /// Keeps the work-group alive until its partner has made its last signal.
  TENON_INLINE void wait_for_partner() {
    // The slot that announces the end is never freed.
    TENON_NO_UNROLL
    for (int left = ring_.slots() - int{!config::ping_pongs}; left != 0; --left, advance()) {
      if (takes_part()) wait_until_free(ring_);
    }
  }

  /// In a ping-pong, slots are freed out of order. So another warp may not yet have made this
  /// one's previous fill, and then its empty barrier's parity would be that of a lap earlier.
  template <class Position>
  TENON_INLINE static void wait_until_free(const Position& at) {
    if constexpr (config::ping_pongs) at.wait_until_filled_before();
    at.wait_until_empty();
  }

  TENON_INLINE void wait_to_start() const {
    meet_cluster(arguments_);
    hopper::wait_for_earlier_kernel();
  }

  TENON_INLINE bool leads() const { return until_lead_ == 0; }
  TENON_INLINE bool takes_part() const { return !goes_round || leads(); }

  TENON_INLINE void advance() {
    ring_.advance();
    if constexpr (goes_round) until_lead_ = (until_lead_ + 3) & 3;
  }

  /// Jobs of uneven sizes go to whoever is free. In a fixed order, work-groups would drift apart
  /// until those that share an operand no longer met in L2.
  TENON_INLINE index_t next_after(index_t number) const {
    if (arguments_.jobs_taken == nullptr) return number + arguments_.clusters();
    // Each job is followed by one request, so the last puts the counter back to zero.
    const auto last = static_cast<unsigned>(arguments_.tiles.job_count() - 1);
    const unsigned taken = work_item::lane() == 0 ? atomicInc(arguments_.jobs_taken, last) : 0;
    return index_t{arguments_.clusters()} + work_item::shuffle(taken, 0);
  }

  /// Calls f(constant<input>) for each input in one of a step's slots, or with -1 each resident.
  template <int Slot, class F>
  TENON_INLINE static void for_each_input(F f) {
    static_for<layout::count>([&](auto i) TENON_INLINE_LAMBDA {
      if constexpr (config::template slot_of<decltype(i)::value> == Slot) f(i);
    });
  }

  /// What stands in for TMA, if the host could not map an input.
  template <int Input>
  TENON_INLINE auto thread_loader([[maybe_unused]] const tile_job& job) const {
    using T = factor_of<typename config::spec, Input>;
    constexpr int outer = layout::template at<Input>::outer;
    [[maybe_unused]] const auto& from = get<Input>(arguments_.operands);
    if constexpr (Way == loading::unaligned) {
      return unaligned_loader<T>(from, job.tile.problem, span_of<outer>(job.tile, {}));
    } else if constexpr (std::decay_t<decltype(from)>::may_be_copied) {
      return make_cp_async_loader<T, config::template extent<outer>,
                                  has_gaps<typename Arguments::schedule_type>>(
          from.source.of_problem(job.tile.problem), span_of<outer>(job.tile, {}), job,
          from.by_threads() && job.k_begin < job.k_end, unread_word());
    } else {
      return no_loader{};
    }
  }

  TENON_INLINE void load(const tile_job& whole, [[maybe_unused]] bool is_first) {
    const tile_job own = arguments_.own_part(whole);
    auto by_tma = tuple_from<layout::count>([&](auto i) TENON_INLINE_LAMBDA {
      constexpr int input = decltype(i)::value;
      const auto& from = get<input>(arguments_.operands);
      return tma_loader<config, input, std::decay_t<decltype(from)>>(from, own);
    });
    if constexpr (Way == loading::general)
      for_each_map(arguments_, [&](const tma_matrix& maps) { maps.acquire(own.tile.problem); });

    if (Way == loading::regular || layout::is_row_wise ||
        (Way == loading::general && !arguments_.threads_copy())) {
      // Nothing so far depends on memory, so it overlaps the end of the kernel before.
      if (is_first) {
        const index_t k = whole.k_begin + until_lead_ * config::depth;
        if (until_lead_ < 2 && k < whole.k_end && hopper::elect_one()) {
          for_each_input<0>([&](auto i) TENON_INLINE_LAMBDA {
            get<decltype(i)::value>(by_tma).prefetch(static_cast<int>(k));
          });
        }
        wait_to_start();
      }
      auto none = tuple_from<layout::count>([](auto /*input*/) { return no_loader{}; });
      fill_slots(whole, by_tma, none);
    } else if constexpr (Way != loading::regular && !layout::is_row_wise) {
      auto by_threads = tuple_from<layout::count>(
          [&](auto i) TENON_INLINE_LAMBDA { return thread_loader<decltype(i)::value>(own); });
      if constexpr (Way == loading::unaligned) {
        const index_t end = min(whole.k_end, whole.k_begin + 8 * config::depth);
        TENON_NO_UNROLL
        for (index_t k = whole.k_begin; k < end; k += config::depth) {
          const block_step step{k, static_cast<int>(min<index_t>(config::depth, end - k))};
          for_each_input<0>([&](auto i) TENON_INLINE_LAMBDA {
            get<decltype(i)::value>(by_threads).prefetch(step);
          });
        }
        if (is_first) wait_to_start();
      } else {
        warm_indices(own.tile);
      }
      fill_slots(whole, by_tma, by_threads);
    }
    if (leads() && !own.empty()) warm_vectors(own.tile);
  }

  template <int Input, class ByThreads>
  TENON_INLINE bool is_copied(const ByThreads& /*loaders*/) const {
    return !std::is_same_v<element_t<Input, ByThreads>, no_loader> &&
           get<Input>(arguments_.operands).by_threads();
  }

  template <class ByTma, class ByThreads>
  TENON_INLINE void fill_slots(const tile_job& whole, ByTma& by_tma, ByThreads& by_threads) {
    if constexpr (!config::ping_pongs) announce(whole);
    if constexpr (config::resident_buffers != 0) {
      fill<-1>(residents_, {}, by_tma, by_threads);
      residents_.advance();
    }
    step_cursor at(arguments_.tiles.schedule, whole, config::depth);
    if (at.done()) return pass_empty_slot();
    TENON_NO_UNROLL
    for (; !at.done(); at.advance()) {
      if (leads()) warm_scales(whole, at.k());
      static_for<config::slots_per_step>([&](auto slot) TENON_INLINE_LAMBDA {
        if (takes_part()) fill<decltype(slot)::value>(ring_, at.step(), by_tma, by_threads);
        advance();
      });
    }
  }

  template <int Slot, class Position, class ByTma, class ByThreads>
  TENON_INLINE void fill(const Position& at, const block_step& step, ByTma& by_tma,
                         ByThreads& by_threads) const {
    const auto for_each = [&](bool copied, auto f) TENON_INLINE_LAMBDA {
      for_each_input<Slot>([&](auto i) TENON_INLINE_LAMBDA {
        constexpr int input = decltype(i)::value;
        const int inside = arguments_.template offset_of<input>();
        if (is_copied<input>(by_threads) == copied)
          f(get<input>(by_tma), get<input>(by_threads), at.offset() + inside);
      });
    };
    int bytes = 0;
    for_each(false, [&](auto& tma, auto&, int) TENON_INLINE_LAMBDA {
      bytes += tma.bytes();
      tma.locate(static_cast<int>(step.k));
    });
    wait_until_free(at);
    const std::uint32_t full = at.full(at.slot);
    if (leads() && hopper::elect_one()) {
      hopper::barrier_expect(full, bytes);
      for_each(false, [&](auto& tma, auto&, int offset) TENON_INLINE_LAMBDA {
        tma.load(at.base() + offset, full, static_cast<int>(step.k));
      });
    }
    bool copies = false;
    for_each(true, [&](auto&, auto& threads, int) TENON_INLINE_LAMBDA {
      threads.read(step);
      copies = true;
    });
    if (!copies) return;
    for_each(true, [&](auto&, auto& threads, int offset) TENON_INLINE_LAMBDA {
      threads.fill(work_item::local_memory() + offset, step);
    });
    if constexpr (Way == loading::general) hopper::barrier_track_copies(full);
    hopper::barrier_arrive(full);
  }

  // A load that misses L1 queues behind whole stages, so small inputs are prefetched.

  TENON_INLINE static std::uint32_t unread_word() {
    return ring_position<config>::base() + config::unread_offset;
  }
  TENON_INLINE static void warm(const void* word) { hopper::warm(word, unread_word()); }

  /// Of the next job, where that lies straight below. Each gathered row then serves only one tile.
  TENON_INLINE void warm_indices([[maybe_unused]] const block_tile& tile) const {
    const auto& a = get<layout::first(true)>(arguments_.operands);
    if constexpr (std::decay_t<decltype(a)>::may_be_copied) {
      if constexpr (is_dynamic<decltype(a.source.lines)>) {
        const index_list& list = a.source.lines.matrix.rows;
        const index_t row = tile.row + index_t{gridDim.x} * arguments_.tiles.tile_rows +
                            threadIdx.x % producer_threads;
        if (a.by_threads() && arguments_.tiles.across == 1 && row < list.size)
          warm(static_cast<const std::byte*>(list.data) + row * list.index_bytes);
      }
    }
  }

  TENON_INLINE void warm_scales([[maybe_unused]] const tile_job& whole,
                                [[maybe_unused]] index_t k) const {
    if constexpr (!std::is_void_v<typename config::spec::promotion>) {
      if (const tile_job own = arguments_.own_part(whole); !own.empty()) {
        arguments_.body.promotion.for_each_word(own.tile, k, work_item::lane(),
                                                [](const float* word) { warm(word); });
      }
    }
  }

  TENON_INLINE void warm_vectors([[maybe_unused]] const block_tile& tile) const {
    if constexpr (is_detected<prefetches_call, decltype(arguments_.body)>) {
      arguments_.body.for_each_vector(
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

  TENON_INLINE void announce(const tile_job& job) const {
    if (!takes_part()) return;
    ring_.wait_until_empty();
    if (leads() && work_item::lane() == 0) ring_.job() = job;
    work_item::sub_group_barrier();
  }

  TENON_INLINE void pass_empty_slot() {
    if (leads() && work_item::lane() == 0) hopper::barrier_arrive(ring_.full(ring_.slot));
    if (!goes_round && arguments_.threads_copy()) hopper::barrier_arrive(ring_.full(ring_.slot));
    advance();
  }

  const Arguments& arguments_;
  int until_lead_;
  ring_position<config> ring_{arguments_.ring};
  ring_position<config, true> residents_{arguments_.ring};
};

template <class Arguments>
TENON_INLINE void produce(const Arguments& arguments, int warp) {
  using config = typename Arguments::config;
  if constexpr (config::ping_pongs) {
    producer<Arguments, loading::regular>(arguments, warp).run();
  } else if constexpr (config::layout::is_row_wise || Arguments::always_copies) {
    producer<Arguments, loading::general>(arguments, warp).run();
  } else if (arguments.order.count() != 0 && !arguments.threads_copy()) {
    producer<Arguments, loading::regular>(arguments, warp).run();
  } else if (arguments.order.count() == 0) {
    producer<Arguments, loading::general>(arguments, warp).run();
  } else if constexpr (config::cols == unaligned_tile_side && config::layout::count == 2) {
    producer<Arguments, loading::unaligned>(arguments, warp).run();
  }
}

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
#endif
