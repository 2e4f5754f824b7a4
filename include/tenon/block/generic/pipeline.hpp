// The pipeline that runs anywhere: sub-group tiles, fed through a ring of stages in local memory.
#pragma once

#include <cstddef>
#include <type_traits>

#include "tenon/backend/launch.hpp"
#include "tenon/block/fragment_accumulator.hpp"
#include "tenon/block/generic/products.hpp"
#include "tenon/block/plan.hpp"
#include "tenon/block/split_sums.hpp"

namespace tenon::detail {
inline namespace TENON_TARGET {

/// A and B name the operands' types, as on a joint_matrix.
template <class A, class B>
struct generic_config {
  using sum = sum_type<A>;
  static constexpr int element_bytes = sizeof(stored_type<A>);
  static constexpr bool on_outer_products = std::is_same_v<A, float>;

  // Two work-groups share a multiprocessor, so that one multiplies while the other waits.
  static constexpr int share_rows = element_bytes == 8 || on_outer_products ? 32 : 64;
  static constexpr int share_cols = 64;
  static constexpr int shares_down = on_outer_products ? 4 : 2;
  static constexpr int shares_across = 2;
  static constexpr int shares = shares_down * shares_across;
  static constexpr int rows = share_rows * shares_down;
  static constexpr int cols = share_cols * shares_across;
  static constexpr int depth = 64 / element_bytes;

  using slab_a = local_slab<stored_type<A>, rows, depth>;
  using slab_b = local_slab<stored_type<B>, cols, depth>;
  static constexpr int stage_bytes = (slab_a::size + slab_b::size) * element_bytes;
#ifdef TENON_HIP_COMPILER
  static constexpr int stages = 3;  // AMD GPUs have 64 KiB of local memory.
#else
  static constexpr int stages = 4;
#endif

  static_assert(shares * result_piece<sum>::bytes <= stages * stage_bytes);

  template <class Item>
  using product = std::conditional_t<on_outer_products, outer_product<Item, share_rows, share_cols, depth>,
                                     tile_product<Item, A, B, share_rows, share_cols, depth>>;
};

template <class Config, class Item>
struct generic_group : share_context<Item, typename Config::sum> {
  class accumulator;
};

template <class Config, class Item>
class generic_group<Config, Item>::accumulator
    : public fragment_accumulator<typename Config::template product<Item>::sums> {
  using product = typename Config::template product<Item>;

 public:
  TENON_INLINE explicit accumulator(generic_group& /*group*/) {}

  TENON_INLINE void mad(generic_group& group, const typename Config::slab_a& a, const typename Config::slab_b& b) {
    const Item& item = group.item;
    const int row = group.row;
    const int col = group.col;
    if (a.k_major && b.k_major) {
      product::template add<true, true>(item, this->sums_, a, row, b, col);
    } else if (a.k_major) {
      product::template add<true, false>(item, this->sums_, a, row, b, col);
    } else if (b.k_major) {
      product::template add<false, true>(item, this->sums_, a, row, b, col);
    } else {
      product::template add<false, false>(item, this->sums_, a, row, b, col);
    }
  }

  TENON_INLINE bool finish(generic_group& group) {
    return accumulator::fragment_accumulator::finish(group, [&] {
      // Results leave through the memory that held the stages.
      Item::template wait_for_copies<0>();
      group.item.work_group_barrier();
    });
  }
};

/// Every work-item both loads and multiplies, with the loads `stages - 1` steps ahead.
template <class Config, class Item, class Schedule, class OperandA, class OperandB>
class generic_stages : public stage_range<generic_stages<Config, Item, Schedule, OperandA, OperandB>> {
 public:
  TENON_INLINE generic_stages(const Item& item, const Schedule& schedule, const tile_job& job,
                              const OperandA& a, const OperandB& b)
      : item_(item), tile_(job.tile), a_(a), b_(b), loader_(schedule, job, Config::depth) {
    TENON_NO_UNROLL
    for (int slot = 0; slot < Config::stages - 1; ++slot) load_next(slot);
  }

  TENON_INLINE bool done() const { return loaded_ == 0; }

  /// One barrier says both that this stage has arrived and that the last is free to be refilled.
  TENON_INLINE auto current() {
    Item::template wait_for_copies<Config::stages - 2>();
    item_.work_group_barrier();
    load_next(slot_ == 0 ? Config::stages - 1 : slot_ - 1);
    return slabs(slot_);
  }

  TENON_INLINE void advance() {
    --loaded_;
    slot_ = slot_ + 1 == Config::stages ? 0 : slot_ + 1;
  }

 private:
  using slab_a = typename Config::slab_a;
  using slab_b = typename Config::slab_b;

  TENON_INLINE stage<slab_a, slab_b> slabs(int slot) const {
    std::byte* const first = item_.local_memory() + slot * Config::stage_bytes;
    return {{reinterpret_cast<decltype(slab_a::data)>(first), a_.k_major},
            {reinterpret_cast<decltype(slab_b::data)>(first + slab_a::size * Config::element_bytes), b_.k_major}};
  }

  TENON_INLINE void load_next(int slot) {
    if (!loader_.done()) {
      constexpr int workers = Config::shares * Item::lanes;
      const int worker = item_.sub_group_index() * Item::lanes + item_.lane();
      const auto to = slabs(slot);
      to.a.template fill<Item, workers>(worker, a_, tile_.row, tile_.rows, loader_.k(), loader_.depth());
      to.b.template fill<Item, workers>(worker, b_, tile_.col, tile_.cols, loader_.k(), loader_.depth());
      loader_.advance();
      ++loaded_;
    }
    Item::commit_copies();
  }

  const Item& item_;
  const block_tile& tile_;
  const OperandA& a_;
  const OperandB& b_;
  stage_cursor<Schedule> loader_;
  int slot_ = 0;
  int loaded_ = 0;
};

template <class Config, class Schedule, class OperandA, class OperandB, class Body>
struct generic_kernel {
  static constexpr int max_sub_groups = Config::shares;
  static constexpr int resident_groups = 2;

  tiling<Schedule> tiles;
  split_sums<typename Config::sum> splits;
  OperandA a;
  OperandB b;
  Body body;

  template <class Item>
  TENON_INLINE void operator()(const basic_work_group<Item>& launched) const {
    const Item& item = access::item(launched);
    const tile_job job = tiles.job(static_cast<index_t>(launched.get_group_id(0)), /*band=*/16);
    if (job.empty()) return;
    auto own_a = a.of_problem(job.tile.problem);
    auto own_b = b.of_problem(job.tile.problem);
    using sum = typename Config::sum;
    const int share = item.sub_group_index();
    generic_group<Config, Item> group{{item, job, splits, share, share / Config::shares_across * Config::share_rows,
                                       share % Config::shares_across * Config::share_cols,
                                       reinterpret_cast<sum*>(item.local_memory() + share * result_piece<sum>::bytes)}};
    generic_stages<Config, Item, Schedule, decltype(own_a), decltype(own_b)> stages(item, tiles.schedule, job, own_a, own_b);
    body(group, job.tile, stages);
    // A body that left its loop early must not leave copies in flight.
    Item::template wait_for_copies<0>();
  }
};

template <class A, class B, class Launcher, class Schedule, class OperandA, class OperandB, class Body>
void run_generic_pipeline(const queue& q, const Schedule& schedule, const OperandA& a, const OperandB& b,
                          const Body& body) {
  using config = generic_config<A, B>;
  // A CPU's order of summation must not follow its thread count.
  const int units = q.kind() == device_kind::cpu ? 1 : 2 * q.info().compute_units;
  const tile_costs costs{config::rows, config::cols, config::depth, /*stage=*/1, /*part=*/4, /*handover=*/12};
  const tiling<Schedule> tiles(schedule, config::rows, config::cols, config::depth,
                               best_split(schedule, costs, units).splits);
  report_pipeline("generic", q, matrix_type_of<A>, tiles);
  scratch memory(q);
  const split_sums<typename config::sum> splits(q, memory, tiles, config::shares, config::rows * config::cols);
  Launcher::launch(q, grid{tiles.job_count()},
         generic_kernel<config, Schedule, OperandA, OperandB, Body>{tiles, splits, a, b, body},
         {config::shares, std::size_t{config::stages} * config::stage_bytes});
}

}  // namespace TENON_TARGET
}  // namespace tenon::detail
