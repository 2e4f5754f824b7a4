// A consumer's way through the Hopper pipeline's ring: waiting for slots, freeing them, and taking
// turns with the other warpgroup.
#pragma once

#include <cstdint>

#include "tenon/backend/cuda/wgmma.hpp"
#include "tenon/pipeline/common/stages.hpp"
#include "tenon/pipeline/hopper/arguments.hpp"

#ifdef TENON_HOPPER_PASS
TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

/// Count rows of A or columns of B, Depth deep, in one of a step's slots or, with -1, resident.
template <int Count, int Depth, class Axes, orientation Known, int Slot>
struct shared_slab {
  using axes = Axes;
  static constexpr orientation known = Known;
  static constexpr int lines = Count, depth = Depth, slot = Slot;

  int offset;  ///< In shared memory.
  bool k_major, is_second;
  int count;  ///< At least the rows of A, or columns of B, that matter.
};

/// A slot that a product is still reading at the end of its step is held, until the body waits or
/// the next step's products are issued. The flags fold to constants once the body is inlined.
template <class Arguments>
class hopper_stages
    : public stage_range<hopper_stages<Arguments>, typename Arguments::config::layout> {
  using config = typename Arguments::config;
  using position = ring_position<config>;
  static constexpr int count = config::slots_per_step;

 public:
  static constexpr bool skips = has_gaps<typename Arguments::schedule_type>;

  /// Only warpgroups that both have rows take turns.
  TENON_INLINE hopper_stages(const Arguments& arguments, const tile_job& job, position& ring,
                             ring_position<config, true>& residents, int warpgroup,
                             bool has_partner)
      : arguments_(arguments),
        ring_(ring),
        residents_(residents),
        cursor_(arguments.tiles.schedule, job, config::depth),
        left_(steps_from(job)),
        warpgroup_(warpgroup),
        takes_turns_(config::takes_turns && has_partner) {
    static_for<count>([&](auto i) TENON_INLINE_LAMBDA { held_[i] = -1; });
    // The whole warp has read the job.
    work_item::sub_group_barrier();
    if (left_ == 0) {
      release(ring_.slot);
      ring_.advance();
    }
    if constexpr (config::resident_buffers != 0) residents_.wait_until_full();
  }

  TENON_INLINE bool done() {
    if (left_ != 0) return false;
    // So that all slots fill during the epilogue.
    wait_for_products();
    return true;
  }

  TENON_INLINE block_step step() const { return cursor_.step(); }

  /// The later slots are waited for by their first product.
  TENON_INLINE void begin_step() {
    arrived_ = 0;
    waited_ = false;
    take_ring();
    wait_for_slot<0>();
    if (config::on_wgmma && !config::layout::is_row_wise &&
        __builtin_expect(arguments_.threads_copy(), 0))
      hopper::async_proxy_fence();
  }

  template <int Input>
  TENON_INLINE auto slab() const {
    using axes = typename config::layout::template at<Input>;
    constexpr int slot = config::template slot_of<Input>;
    const int inside = arguments_.template offset_of<Input>();
    const auto& operand = get<Input>(arguments_.operands);
    return shared_slab<config::template extent<axes::outer>, config::template extent<axes::inner>,
                       axes, std::decay_t<decltype(operand)>::known, slot>{
        (slot < 0 ? residents_.offset() : position_of<slot>().offset()) + inside,
        operand.k_major != 0, operand.is_second != 0, operand.count};
  }

  /// Goes before wgmma reads these slabs.
  template <class... Slabs>
  TENON_INLINE void begin_product() {
    (wait_for_slot<Slabs::slot>(), ...);
    ((in_flight_ |= Slabs::slot < 0 ? 0 : 1 << max(0, int{Slabs::slot})), ...);
    is_busy_ = true;
    if (takes_turns_ && !has_turn_) hopper::wait_for_turn(warpgroup_);
    has_turn_ = true;
  }

  TENON_INLINE void end_turn() {
    if (takes_turns_ && has_turn_) hopper::pass_turn_to(1 - warpgroup_);
    has_turn_ = false;
  }

  TENON_INLINE bool is_busy() const { return is_busy_; }

  TENON_INLINE void wait_for_products() {
    end_turn();
    if constexpr (config::on_wgmma) hopper::wgmma_wait<0>();
    release_held();
    in_flight_ = 0;
    is_busy_ = false;
    waited_ = true;
  }

  /// A turn lasts from a product to the next wait, so that the products after a step's last wait go
  /// out together with the next step's first. A step without a wait is a turn of its own.
  TENON_INLINE void advance() {
    if (!waited_) end_turn();
    if (in_flight_ == 0) {
      wait_for_products();
    } else if (!waited_) {
      hopper::wgmma_wait<1>();
      release_held();
    }
    static_for<count>([&](auto i) TENON_INLINE_LAMBDA {
      if ((arrived_ >> i & 1) == 0) ring_.wait_until_full();
      if ((in_flight_ >> i & 1) != 0) {
        held_[i] = ring_.slot;
      } else {
        release(ring_.slot);
      }
      ring_.advance();
    });
    in_flight_ = 0;
    next_step();
  }

  /// A GEMM's remaining steps, each of Count calls of with_wgmma's `start`. Only a wgmma or two can
  /// queue, so on a small tile the tensor cores wait for whatever lies between two. So the last
  /// slot is freed in the middle of a step, and the next is waited for at its end.
  template <int Count, class Start>
  TENON_INLINE void multiply_all(const Start& start) {
    if (left_ == 0) return;
    take_ring();
    const int first = ring_.offset();
    // A copy through shuffles, which ptxas keeps in uniform registers, and never spills.
    position at{ring_.shape, work_item::shuffle(ring_.slot, 0),
                work_item::shuffle(ring_.parity, 0)};
    TENON_NO_UNROLL
    do {
      const int shift = at.offset() - first;
      at.wait_until_full();
      if (__builtin_expect(arguments_.threads_copy(), 0)) hopper::async_proxy_fence();
      hopper::wgmma_fence();
      static_for<Count>([&](auto i) TENON_INLINE_LAMBDA {
        start(i, shift);
        if constexpr (decltype(i)::value == Count / 2 - 1) {
          hopper::wgmma_commit();
          hopper::wgmma_wait<1>();
          release_held();
          held_[0] = at.slot;
          at.advance();
        }
      });
      hopper::wgmma_commit();
    } while (--left_ != 0);
    ring_.slot = work_item::shuffle(at.slot, 0);
    ring_.parity = work_item::shuffle(at.parity, 0);
    if constexpr (config::ping_pongs) hopper::pass_turn_to(1 - warpgroup_);
    wait_for_products();
  }

  /// Frees what is left, also of a loop that the body never ran or left early.
  TENON_INLINE void drain() {
    wait_for_products();
    TENON_NO_UNROLL
    for (; left_ != 0; next_step()) {
      take_ring();
      TENON_NO_UNROLL
      for (int i = 0; i < count; ++i, ring_.advance()) {
        ring_.wait_until_full();
        release(ring_.slot);
      }
    }
    if constexpr (config::resident_buffers != 0) {
      release(config::most_slots + residents_.slot);
      residents_.advance();
    }
  }

 private:
  /// A count is cheaper than the cursor, and on small tiles each instruction between two steps
  /// matters. If steps are skipped, it says only whether there is another.
  TENON_INLINE int steps_from(const tile_job& job) const {
    const auto all = ceil_div(static_cast<unsigned>(job.k_end - job.k_begin), config::depth);
    // Through a shuffle, so that ptxas keeps the loop in uniform registers.
    return work_item::shuffle(skips ? int{!cursor_.done()} : static_cast<int>(all), 0);
  }

  TENON_INLINE void next_step() {
    cursor_.advance();
    left_ = skips ? steps_from({}) : left_ - 1;
    if (config::ping_pongs && left_ == 0) hopper::pass_turn_to(1 - warpgroup_);
  }

  /// In a ping-pong, a turn is a whole tile's steps. Outside it, a warpgroup could mistake the
  /// phase of a slot that is still the other's.
  TENON_INLINE void take_ring() {
    if (config::ping_pongs && !has_ring_) hopper::wait_for_turn(warpgroup_);
    has_ring_ = true;
  }

  template <int Slot>
  TENON_INLINE position position_of() const {
    position at = ring_;
    TENON_UNROLL
    for (int i = 0; i < Slot; ++i) at.advance();
    return at;
  }

  template <int Slot>
  TENON_INLINE void wait_for_slot() {
    if constexpr (Slot >= 0) {
      if ((arrived_ >> Slot & 1) == 0) position_of<Slot>().wait_until_full();
      arrived_ |= 1 << Slot;
    }
  }

  TENON_INLINE void release_held() {
    static_for<count>([&](auto i) TENON_INLINE_LAMBDA {
      if (held_[i] >= 0) release(held_[i]);
      held_[i] = -1;
    });
  }

  TENON_INLINE void release(int slot) const {
    if constexpr (!config::on_wgmma) {
      // TMA writes through the async proxy, which an mbarrier does not order after ordinary loads.
      // Without the fence, the next stage can land under loads that are still in flight.
      hopper::async_proxy_fence();
      work_item::sub_group_barrier();
    }
    if (signals_) hopper::barrier_arrive_at(first_empty_ + position::barrier_step * slot);
  }

  const Arguments& arguments_;
  position& ring_;
  ring_position<config, true>& residents_;
  step_cursor<typename Arguments::schedule_type> cursor_;
  int left_;
  int warpgroup_;
  bool takes_turns_;
  /// A lane for each work-group of the cluster.
  bool signals_ = work_item::lane() < arguments_.cluster_size();
  std::uint32_t first_empty_ = hopper::address_in(signals_ ? work_item::lane() : 0, ring_.empty(0));
  int held_[count];
  /// A bit for each of the step's slots.
  int arrived_ = 0, in_flight_ = 0;
  bool is_busy_ = false, has_turn_ = false, has_ring_ = false, waited_ = false;
};

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
#endif
