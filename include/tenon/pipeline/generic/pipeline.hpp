// The pipeline that runs anywhere: sub-group tiles, fed through a ring of stages in local memory.
#pragma once

#include <cstddef>
#include <type_traits>

#include "tenon/backend/launch.hpp"
#include "tenon/pipeline/common/fragment_accumulator.hpp"
#include "tenon/pipeline/common/plan.hpp"
#include "tenon/pipeline/common/split_k.hpp"
#include "tenon/pipeline/generic/config.hpp"
#include "tenon/pipeline/generic/element_loader.hpp"
#include "tenon/pipeline/generic/loader.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// An operand that knows a quicker way into the stages specialises this.
template <class Item, int Workers, class Slab, class Operand>
struct stage_loader {
  using type = std::conditional_t<Item::moves_chunks, slab_loader<Item, Workers, Slab, Operand>,
                                  element_loader<Item, Workers, Slab, Operand>>;
};

inline namespace TENON_TARGET {

template <class Config, class Item>
struct generic_group : subtile_context<Item, typename Config::sum> {
  class accumulator;
};

template <class Config, class Item>
class generic_group<Config, Item>::accumulator
    : public fragment_accumulator<typename Config::template product<Item>::sums> {
  using product = typename Config::template product<Item>;

 public:
  TENON_INLINE explicit accumulator(generic_group& group) : product_(group.item) {}

  TENON_INLINE void mad(generic_group& group, const typename Config::slab_a& a,
                        const typename Config::slab_b& b) {
    const Item& item = group.item;
    const int row = group.row;
    const int col = group.col;
    if constexpr (Config::always_k_major) {
      product_.template add<true, true>(item, this->sums_, a, row, b, col);
    } else if (a.k_major && b.k_major) {
      product_.template add<true, true>(item, this->sums_, a, row, b, col);
    } else if (a.k_major) {
      product_.template add<true, false>(item, this->sums_, a, row, b, col);
    } else if (b.k_major) {
      product_.template add<false, true>(item, this->sums_, a, row, b, col);
    } else {
      product_.template add<false, false>(item, this->sums_, a, row, b, col);
    }
  }

  TENON_INLINE bool finish(generic_group& group) {
    return accumulator::fragment_accumulator::finish(group, [&] {
      // Results leave through the memory that held the stages.
      Item::template wait_for_copies<0>();
      group.item.work_group_barrier();
      product_.collect(group.item, this->sums_, group.staging);
    });
  }

 private:
  product product_;
};

/// Every work-item both loads and multiplies, with the loads `stages - 1` steps ahead.
template <class Config, class Item, class Schedule, class OperandA, class OperandB>
class generic_stages
    : public stage_range<generic_stages<Config, Item, Schedule, OperandA, OperandB>> {
 public:
  TENON_INLINE generic_stages(const Item& item, const Schedule& schedule, const tile_job& job,
                              const OperandA& a, const OperandB& b)
      : item_(item),
        a_(a),
        b_(b),
        load_a_(item, a, job.tile.row, job.tile.rows),
        load_b_(item, b, job.tile.col, job.tile.cols),
        ahead_(schedule, job, Config::depth) {
    TENON_NO_UNROLL
    for (int slot = 0; slot < Config::stages - 1; ++slot) load_next(slot);
  }

  TENON_INLINE bool done() const { return loaded_ == 0; }

  /// One barrier says both that this stage has arrived and that the last is free to be refilled.
  TENON_INLINE auto current() {
    Item::template wait_for_copies<Config::stages - 2>();
    item_.work_group_barrier();
    if (loads_first()) refill();
    return slabs(slot_);
  }

  TENON_INLINE void advance() {
    if (!loads_first()) refill();
    --loaded_;
    slot_ = slot_ + 1 == Config::stages ? 0 : slot_ + 1;
  }

 private:
  using slab_a = typename Config::slab_a;
  using slab_b = typename Config::slab_b;
  static constexpr int workers = Config::subtiles * Item::lanes;

  template <class Slab, class Operand>
  using loader = typename stage_loader<Item, workers, Slab, Operand>::type;

  TENON_INLINE stage<slab_a, slab_b> slabs(int slot) const {
    std::byte* const first = item_.local_memory() + slot * Config::stage_bytes;
    return {{reinterpret_cast<decltype(slab_a::data)>(first), a_.k_major, a_.is_second},
            {reinterpret_cast<decltype(slab_b::data)>(first + slab_a::size * Config::element_bytes),
             b_.k_major, b_.is_second}};
  }

  /// Sub-groups four apart share a matrix unit. One loads before it multiplies and the other after,
  /// so that the unit is not idle while both load.
  TENON_INLINE bool loads_first() const { return item_.sub_group_index() < 4; }

  TENON_INLINE void refill() { load_next(slot_ == 0 ? Config::stages - 1 : slot_ - 1); }

  TENON_INLINE void load_next(int slot) {
    if (!ahead_.done()) {
      const auto to = slabs(slot);
      load_a_.fill(to.a.data, ahead_.k(), ahead_.depth());
      load_b_.fill(to.b.data, ahead_.k(), ahead_.depth());
      ahead_.advance();
      ++loaded_;
    }
    Item::commit_copies();
  }

  const Item& item_;
  const OperandA& a_;
  const OperandB& b_;
  loader<slab_a, OperandA> load_a_;
  loader<slab_b, OperandB> load_b_;
  stage_cursor<Schedule> ahead_;
  int slot_ = 0;
  int loaded_ = 0;
};

template <class Config, class Schedule, class OperandA, class OperandB, class Body>
struct generic_kernel {
  static constexpr int max_sub_groups = Config::subtiles;
  static constexpr int exact_sub_groups = Config::subtiles;
  static constexpr int resident_groups = Config::resident;

  tiling<Schedule> tiles;
  split_k<typename Config::sum> splits;
  OperandA a;
  OperandB b;
  Body body;

  template <class Item>
  TENON_INLINE void operator()(const basic_work_group<Item>& launched) const {
    if constexpr (Config::template serves<Item>)
      run(access::item(launched), static_cast<index_t>(launched.get_group_id(0)));
  }

 private:
  template <class Item>
  TENON_INLINE void run(const Item& item, index_t number) const {
    const tile_job job = tiles.job(number, /*band=*/16);
    if (job.empty()) return;
    auto own_a = a.of_problem(job.tile.problem);
    auto own_b = b.of_problem(job.tile.problem);
    using sum = typename Config::sum;
    const int share = item.sub_group_index();
    generic_group<Config, Item> group{
        {item, job, splits, share, share / Config::subtiles_across * Config::subtile_rows,
         share % Config::subtiles_across * Config::subtile_cols,
         reinterpret_cast<sum*>(item.local_memory() + share * epilogue_staging<sum>::bytes)}};
    generic_stages<Config, Item, Schedule, decltype(own_a), decltype(own_b)> stages(
        item, tiles.schedule, job, own_a, own_b);
    body(group, job.tile, stages);
    // A body that left its loop early must not leave copies in flight.
    Item::template wait_for_copies<0>();
  }
};

template <class Config, class Launcher, class Schedule, class OperandA, class OperandB, class Body>
void run_generic_pipeline(const queue& q, const Schedule& schedule, const OperandA& a,
                          const OperandB& b, const Body& body) {
  // A CPU's order of summation must not follow its thread count.
  const int units = q.kind() == device_kind::cpu ? 1 : Config::resident * q.info().compute_units;
  const tile_costs costs{Config::rows, Config::cols, Config::depth,  sizeof(typename Config::sum),
                         /*stage=*/1,  /*part=*/4,   /*handover=*/12};
  tiling<Schedule> tiles(schedule, Config::rows, Config::cols, Config::depth,
                         best_split(schedule, costs, units).splits);
  scratch_table<index_t> first_tiles(q);
  tiles.leave_out_empty_tiles(first_tiles);
  report_pipeline("generic", q, real_type<typename Config::element>(a.is_second), tiles);
  scratch memory(q);
  const split_k<typename Config::sum> splits(q, memory, tiles, Config::subtiles,
                                             Config::rows * Config::cols);
  Launcher::launch(
      q, grid{tiles.job_count()},
      generic_kernel<Config, Schedule, OperandA, OperandB, Body>{tiles, splits, a, b, body},
      {Config::subtiles, Config::local_bytes});
}

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
