// The warpgroups that run a body on Hopper: its stages, and its accumulator.
#pragma once

#include <cstdint>

#include "tenon/pipeline/hopper/products.hpp"

#ifdef TENON_HOPPER_PASS
TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

template <class Config>
struct hopper_group : hopper_subtile<Config> {
  class accumulator;
};

template <class Config>
class hopper_group<Config>::accumulator
    : public fragment_accumulator<typename hopper_product<Config>::sums> {
 public:
  TENON_INLINE explicit accumulator(hopper_group& group) { product_.begin(group, this->sums_); }

  TENON_INLINE void mad(hopper_group& group, const shared_slab& a, const shared_slab& b) {
    product_.add(group, this->sums_, a, b);
  }

  TENON_INLINE bool finish(hopper_group& group) {
    return accumulator::fragment_accumulator::template finish</*SpareRegisters=*/128>(
        group, [&] { product_.settle(this->sums_); });
  }

 private:
  hopper_product<Config> product_;
};

/// Consumers need only the number of stages, and on small tiles each instruction between two
/// counts.
template <class Schedule>
TENON_INLINE int count_stages(const Schedule& schedule, const tile_job& job, int depth) {
  int count = 0;
  if constexpr (has_gaps<Schedule>) {
    for (stage_cursor at(schedule, job, depth); !at.done(); at.advance()) ++count;
  } else {
    count = static_cast<int>(ceil_div(static_cast<unsigned>(job.k_end - job.k_begin), depth));
  }
  // Through a shuffle, so that ptxas keeps the loop in uniform registers.
  return work_item::shuffle(count, 0);
}

/// A stage whose products are in flight is freed one step late, after the next one's are issued.
template <class Arguments>
class hopper_stages : public stage_range<hopper_stages<Arguments>> {
  using config = typename Arguments::config;

 public:
  TENON_INLINE hopper_stages(const Arguments& arguments, const tile_job& job,
                             ring_position<config>& ring)
      : arguments_(arguments),
        ring_(ring),
        left_(count_stages(arguments.tiles.schedule, job, config::depth)) {
    // The whole warp has read the job.
    work_item::sub_group_barrier();
    if (left_ == 0) {
      release(ring_.slot);
      ring_.advance();
    }
  }

  TENON_INLINE bool done() {
    if (left_ != 0) return false;
    // So that all stages fill during the epilogue.
    settle();
    return true;
  }

  TENON_INLINE stage<shared_slab, shared_slab> current() {
    hopper::barrier_wait(ring_.full(ring_.slot), ring_.parity);
    if (config::on_wgmma && __builtin_expect(arguments_.threads_copy(), 0))
      hopper::async_proxy_fence();
    const auto slab = [&](const auto& operand, int offset) TENON_INLINE_LAMBDA {
      return shared_slab{ring_.stage_offset() + offset, operand.k_major != 0,
                         operand.is_second != 0, operand.count, &in_flight_};
    };
    return {slab(arguments_.a, 0), slab(arguments_.b, config::a_bytes)};
  }

  TENON_INLINE void advance() {
    if (in_flight_) {
      hopper::wgmma_wait<1>();
      if (held_ >= 0) release(held_);
      held_ = ring_.slot;
    } else {
      settle();
      release(ring_.slot);
    }
    in_flight_ = false;
    ring_.advance();
    --left_;
  }

  /// Frees what is left, also of a loop that the body never ran or left early.
  TENON_INLINE void drain() {
    settle();
    TENON_NO_UNROLL
    for (; left_ != 0; ring_.advance(), --left_) {
      hopper::barrier_wait(ring_.full(ring_.slot), ring_.parity);
      release(ring_.slot);
    }
  }

 private:
  TENON_INLINE void settle() {
    if constexpr (config::on_wgmma) hopper::wgmma_wait<0>();
    if (held_ >= 0) release(held_);
    held_ = -1;
  }

  TENON_INLINE void release(int slot) const {
    if constexpr (!config::on_wgmma) {
      // TMA writes through the async proxy, which an mbarrier does not order after ordinary loads.
      // Without the fence, the next stage can land under loads that are still in flight.
      hopper::async_proxy_fence();
      work_item::sub_group_barrier();
    }
    if (signals_) hopper::barrier_arrive_at(first_empty_ + ring_.barrier_step * slot);
  }

  const Arguments& arguments_;
  ring_position<config>& ring_;
  int left_;
  /// A lane for each work-group of the cluster.
  bool signals_ = work_item::lane() < arguments_.cluster_size();
  std::uint32_t first_empty_ = hopper::address_in(signals_ ? work_item::lane() : 0, ring_.empty(0));
  int held_ = -1;
  bool in_flight_ = false;
};

template <class Arguments>
TENON_INLINE void consume(const Arguments& arguments, const work_item& item) {
  using config = typename Arguments::config;
  using sum = typename config::sum;
  const int warp = item.sub_group_index();
  const int row = warp / config::subtiles_across * config::subtile_rows;
  const int col = warp % config::subtiles_across * config::subtile_cols;
  // Warps with no rows sit a tile out, but wgmma needs all four of a warpgroup.
  const int rows_needed = config::on_wgmma ? row / block_lines * block_lines : row;
  ring_position<config> ring;
  if constexpr (config::sums_by_stage) {
    if (row >= block_lines) hopper::pass_turn_to(0);
  }
  for (;;) {
    hopper::barrier_wait(ring.full(ring.slot), ring.parity);
    const tile_job whole = ring.job();
    if (whole.empty()) return tma_store::settle();
    const tile_job own = arguments.own_share(whole);
    hopper_stages stages(arguments, whole, ring);
    if (item.shuffle(own.empty() ? 0 : own.tile.rows, 0) > rows_needed) {
      std::byte* const staging =
          item.local_memory() + config::results_offset + warp * epilogue_staging<sum>::bytes;
      hopper_group<config> group{{item,
                                  own,
                                  arguments.splits,
                                  hopper::cluster_rank() * config::consumer_warps + warp,
                                  row,
                                  col,
                                  reinterpret_cast<sum*>(staging),
                                  {arguments.result.map_for(own.tile.problem),
                                   arguments.result.layer_for(own.tile.problem)}}};
      arguments.body(group, own.tile, stages);
    }
    stages.drain();
  }
}

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
#endif
