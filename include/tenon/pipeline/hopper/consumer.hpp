// The two warpgroups that run a body on Hopper.
#pragma once

#include <type_traits>

#include "tenon/pipeline/common/fragment_accumulator.hpp"
#include "tenon/pipeline/hopper/promoted_product.hpp"
#include "tenon/pipeline/hopper/tma_store.hpp"
#include "tenon/pipeline/hopper/warp_products.hpp"

#ifdef TENON_HOPPER_PASS
TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

template <class Config, int Cols>
using hopper_product =
    std::conditional_t<Config::on_wgmma,
                       std::conditional_t<Config::promotes_sums, promoted_product<Config>,
                                          wgmma_product<Config, Config::template extent<Cols>>>,
                       std::conditional_t<std::is_same_v<typename Config::A, float>,
                                          float_product<Config>, double_product<Config>>>;

template <class Arguments, class Config = typename Arguments::config>
struct hopper_group
    : subtile_context<work_item, typename Config::sum,
                      typename hopper_product<Config, axis::n>::sums::map, tma_store<>> {
  using sum = typename Config::sum;
  template <int Cols>
  using accumulator = fragment_accumulator<hopper_group, Cols, hopper_product<Config, Cols>>;
  static constexpr bool may_split =
      Config::spec::may_split && !Config::is_register_bound && !Config::ping_pongs;
  static constexpr bool owns_rows = Config::layout::is_row_wise;
  static constexpr int spare_registers = 128;

  const Arguments& arguments;
  hopper_stages<Arguments>& stages;

  template <int Axis>
  TENON_INLINE block_tile subtile() const {
    return this->template subtile_at<Axis>(stages.step());
  }

  template <int Index>
  TENON_INLINE auto output() const {
    return mapped_output<Index>(arguments, this->tile(), this->row + Config::subtile_rows);
  }

  template <class F>
  TENON_INLINE void with_staging(F f) {
    f(reinterpret_cast<sum*>(work_item::local_memory() + Config::results_offset +
                             this->item.sub_group_index() * epilogue_staging<sum>::bytes));
  }
};

/// Each warpgroup works its jobs out for itself, while the other has the ring.
template <class Arguments>
TENON_INLINE void consume_every_other_job(const Arguments& arguments, const work_item& item) {
  using config = typename Arguments::config;
  const int warp = item.sub_group_index(), warpgroup = warp / 4;
  const int clusters = arguments.clusters();
  const int steps = ceil_div(static_cast<int>(arguments.tiles.schedule.k), config::depth);
  ring_position<config> ring{arguments.ring};
  ring_position<config, true> no_residents{arguments.ring};
  if (warpgroup == 1) hopper::pass_turn_to(0), ring.skip(steps);
  TENON_NO_UNROLL
  for (int number = arguments.first_job() + warpgroup * clusters; number < arguments.order.count();
       number += 2 * clusters, ring.skip(steps)) {
    const tile_job own = arguments.own_part(arguments.order.job(number));
    hopper_stages stages(arguments, own, ring, no_residents, warpgroup, /*has_partner=*/false);
    if (item.shuffle(int{own.empty()}, 0) == 0) {
      hopper_group<Arguments> group{
          {item, own, arguments.splits, warp, warp % 4 * config::subtile_rows, 0},
          arguments,
          stages};
      arguments.body(group, own.tile, stages);
    }
    stages.drain();
  }
  tma_store<>::settle();
}

template <class Position>
TENON_INLINE tile_job next_job(const Position& ring) {
  ring.wait_until_full();
  return ring.job();
}

template <class Arguments>
TENON_INLINE void consume(const Arguments& arguments, const work_item& item) {
  using config = typename Arguments::config;
  const int warp = item.sub_group_index();
  const int row = warp / config::subtiles_across * config::subtile_rows;
  const int col = warp % config::subtiles_across * config::subtile_cols;
  const int warpgroup = row / warpgroup_rows;
  // Warps with no rows sit a tile out, but wgmma needs all four of a warpgroup.
  const int rows_above = config::on_wgmma ? warpgroup * warpgroup_rows : row;
  ring_position<config> ring{arguments.ring};
  ring_position<config, true> residents{arguments.ring};
  if (config::takes_turns && warpgroup == 1) hopper::pass_turn_to(0);
  // They work out an ordered first job for themselves, and so set it up while its first slot fills.
  const bool is_ordered = !config::layout::is_row_wise &&
                          !has_gaps<typename Arguments::schedule_type> &&
                          arguments.order.count() != 0 && arguments.tiles.schedule.k != 0;
  tile_job whole = is_ordered ? arguments.order.job(arguments.first_job()) : next_job(ring);
  for (; !whole.empty(); whole = next_job(ring)) {
    const tile_job own = arguments.own_part(whole);
    const int rows = item.shuffle(own.empty() ? 0 : own.tile.rows, 0);
    hopper_stages stages(arguments, whole, ring, residents, warpgroup, rows > warpgroup_rows);
    if (rows > rows_above) {
      hopper_group<Arguments> group{
          {item, own, arguments.splits, hopper::cluster_rank() * config::consumer_warps + warp, row,
           col},
          arguments,
          stages};
      arguments.body(group, own.tile, stages);
    }
    stages.drain();
  }
  tma_store<>::settle();
}

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
#endif
