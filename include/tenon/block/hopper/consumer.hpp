// The warpgroups that run a body on Hopper: its stages, and its accumulator.
#pragma once

#include <cstdint>

#include "tenon/backend/cuda/wgmma.hpp"
#include "tenon/block/fragment_accumulator.hpp"
#include "tenon/block/hopper/layout.hpp"

#ifdef TENON_HOPPER_PASS
namespace tenon::detail {
inline namespace TENON_TARGET {

/// Half a stage, as wgmma reads it.
struct shared_slab {
  std::uint64_t descriptor;
  bool k_major;
  bool* in_flight;  ///< Set by a product that reads this stage.
};

template <class Config>
struct hopper_group : share_context<work_item, typename Config::sum> {
  class accumulator;
};

/// wgmma gives each warp 16 rows, held just as mma.sync's are.
template <class Config>
using warpgroup_sums =
    fragment<typename Config::sum, warp_map<use::accumulator, 2>, 16, Config::cols>;

template <class Config>
class hopper_group<Config>::accumulator : public fragment_accumulator<warpgroup_sums<Config>> {
 public:
  TENON_INLINE explicit accumulator(hopper_group& /*group*/) { hopper::pin(this->sums_.registers); }

  TENON_INLINE void mad(hopper_group& /*group*/, const shared_slab& a, const shared_slab& b) {
    *a.in_flight = true;
    if (a.k_major && b.k_major) {
      start<true, true>(a.descriptor, b.descriptor);
    } else if (a.k_major) {
      start<true, false>(a.descriptor, b.descriptor);
    } else if (b.k_major) {
      start<false, true>(a.descriptor, b.descriptor);
    } else {
      start<false, false>(a.descriptor, b.descriptor);
    }
  }

  TENON_INLINE bool finish(hopper_group& group) {
    return accumulator::fragment_accumulator::finish(group, [&] {
      hopper::wgmma_wait<0>();
      hopper::pin(this->sums_.registers);
    });
  }

 private:
  template <bool AKMajor, bool BKMajor>
  TENON_INLINE void start(std::uint64_t a, std::uint64_t b) {
    // Descriptors count 16 bytes. A step along K is 32 bytes of a line, or else 16 lines.
    constexpr int along_line = 32 / 16;
    constexpr int across_lines = 16 * line_bytes / 16;
    hopper::wgmma_fence();
    TENON_UNROLL
    for (int step = 0; step < line_bytes / 32; ++step) {
      hopper::wgmma<typename Config::A, typename Config::B, AKMajor, BKMajor, true>(
          this->sums_.registers, a + step * (AKMajor ? along_line : across_lines),
          b + step * (BKMajor ? along_line : across_lines));
    }
    hopper::wgmma_commit();
  }
};

/// A stage is freed one step late, so that its products run while the next one's are issued.
template <class Arguments, class Schedule>
class hopper_stages : public stage_range<hopper_stages<Arguments, Schedule>> {
  using config = typename Arguments::config;

 public:
  TENON_INLINE hopper_stages(const Arguments& arguments, const Schedule& schedule,
                             const tile_job& job, ring_position<config>& ring, int warpgroup)
      : arguments_(arguments),
        cursor_(schedule, job, config::depth),
        ring_(ring),
        warpgroup_(warpgroup) {}

  TENON_INLINE bool done() const { return cursor_.done(); }

  TENON_INLINE stage<shared_slab, shared_slab> current() {
    hopper::barrier_wait(ring_.full(ring_.slot), ring_.parity);
    if constexpr (!Arguments::maps_a || !Arguments::maps_b) hopper::async_proxy_fence();
    const std::uint32_t first = ring_.base() + ring_.stage_offset();
    return {{hopper::matrix_descriptor(first + warpgroup_ * block_bytes, block_bytes),
             arguments_.a.k_major, &in_flight_},
            {hopper::matrix_descriptor(first + config::a_bytes, block_bytes), arguments_.b.k_major,
             &in_flight_}};
  }

  TENON_INLINE void advance() {
    if (in_flight_) {
      hopper::wgmma_wait<1>();
    } else {
      hopper::wgmma_wait<0>();
    }
    in_flight_ = false;
    if (held_ >= 0) release(held_);
    held_ = ring_.slot;
    ring_.advance();
    cursor_.advance();
  }

  /// Frees what is left, also of a loop that the body never ran or left early.
  TENON_INLINE void drain() {
    hopper::wgmma_wait<0>();
    if (held_ >= 0) release(held_);
    for (; !done(); ring_.advance(), cursor_.advance()) {
      hopper::barrier_wait(ring_.full(ring_.slot), ring_.parity);
      release(ring_.slot);
    }
  }

 private:
  TENON_INLINE void release(int slot) const {
    if (work_item::lane() < arguments_.cluster_size)
      hopper::barrier_arrive_at(ring_.empty(slot), work_item::lane());
  }

  const Arguments& arguments_;
  stage_cursor<Schedule> cursor_;
  ring_position<config>& ring_;
  int warpgroup_;
  int held_ = -1;
  bool in_flight_ = false;
};

template <class Arguments>
TENON_INLINE void consume(const Arguments& arguments, const work_item& item) {
  using config = typename Arguments::config;
  ring_position<config> ring;
  for_each_job(arguments, [&](const tile_job& whole, const tile_job& own) TENON_INLINE_LAMBDA {
    hopper_stages stages(arguments, arguments.tiles.schedule, whole, ring,
                         item.sub_group_index() / 4);
    if (!own.empty()) {
      using sum = typename config::sum;
      const int warp = item.sub_group_index();
      std::byte* const staging =
          item.local_memory() + config::results_offset + warp * result_piece<sum>::bytes;
      hopper_group<config> group{{item, own, arguments.splits,
                                  hopper::cluster_rank() * config::consumer_warps + warp, 16 * warp,
                                  0, reinterpret_cast<sum*>(staging)}};
      arguments.body(group, own.tile, stages);
    }
    stages.drain();
  });
}

}  // namespace TENON_TARGET
}  // namespace tenon::detail
#endif
