// The generic pipeline's ring of stages. Every work-item both loads and multiplies.
#pragma once

#include <cstddef>

#include "tenon/pipeline/common/stages.hpp"
#include "tenon/pipeline/generic/slab_loader.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

template <class Config, class Item, class Schedule, class Operands,
          class Inputs = std::make_integer_sequence<int, Operands::size>>
class generic_stages;

/// The loads run `stages - 1` steps ahead of the products.
template <class Config, class Item, class Schedule, class Operands, int... Inputs>
class generic_stages<Config, Item, Schedule, Operands, std::integer_sequence<int, Inputs...>>
    : public stage_range<generic_stages<Config, Item, Schedule, Operands>,
                         typename Config::layout> {
  template <int Input>
  using slab_of = typename Config::template slab<Input, element_t<Input, Operands>::known>;
  template <int Input>
  using loader_of =
      generic_loader<Item, Config::subtiles * Item::lanes, slab_of<Input>,
                     decltype(std::declval<element_t<Input, Operands>>().of_problem(0)),
                     has_gaps<Schedule>>;
  static constexpr bool has_residents = Config::layout::streamed_count != sizeof...(Inputs);

 public:
  TENON_INLINE generic_stages(const Item& item, const Schedule& schedule, const tile_job& job,
                              const Operands& operands)
      : item_(item),
        operands_(operands),
        loaders_{
            {loader_of<Inputs>(item, get<Inputs>(operands).of_problem(job.tile.problem), job)}...},
        ahead_(schedule, job, Config::depth),
        now_(ahead_) {
    if constexpr (has_residents) {
      fill<false>(0, {});
      Item::commit_copies();
    }
    TENON_NO_UNROLL
    for (int slot = 0; slot < Config::stages - 1; ++slot) load_next(slot);
    if constexpr (has_residents) {
      Item::template wait_for_copies<Config::stages - 1>();
      item_.work_group_barrier();
    }
  }

  TENON_INLINE bool done() {
    if (loaded_ != 0) return false;
    if constexpr (!Config::spec::may_split) finish();
    return true;
  }

  TENON_INLINE block_step step() const { return now_.step(); }

  TENON_INLINE void begin_step() {
    wait_for_slot();
    if (loads_first()) refill();
  }

  template <int Input>
  TENON_INLINE slab_of<Input> slab() const {
    return slab_in<Input>(slot_);
  }

  TENON_INLINE void advance() {
    if (!loads_first()) refill();
    --loaded_;
    now_.advance();
    next_slot();
  }

  /// How many steps of a GEMM `run_steadily` can take: those that refill the ring with a whole one.
  TENON_INLINE index_t steady_steps() const {
    const bool is_steady = !has_gaps<Schedule> && (get<Inputs>(loaders_).is_steady() && ...);
    return is_steady && !ahead_.done() ? (ahead_.end() - ahead_.k()) / Config::depth : 0;
  }

  /// A step has Parts. read(a, b, part) loads one's fragments, and multiply(those) follows once the
  /// next are on their way, even across the barrier.
  template <bool AKMajor, bool BKMajor, int Parts, class Read, class Multiply>
  TENON_INLINE void run_steadily(index_t steps, Read read, Multiply multiply) {
    static_assert(Parts >= 2);
    auto of_a = get<0>(loaders_).template copier_from<AKMajor>(ahead_.k());
    auto of_b = get<1>(loaders_).template copier_from<BKMajor>(ahead_.k());
    ahead_.skip(steps);
    now_.skip(steps);
    const auto read_part = [&](int part) TENON_INLINE_LAMBDA {
      if (part == 0) wait_for_slot();
      return read(slab<0>(), slab<1>(), part);
    };
    auto next = read_part(0);
    TENON_NO_UNROLL
    for (; steps != 0; --steps) {
      const int empty = last_slot();
      static_for<Parts>([&](auto part) TENON_INLINE_LAMBDA {
        auto now = next;
        if constexpr (part == Parts - 1) next_slot();
        next = read_part((part + 1) % Parts);
        if constexpr (part == 0) {
          of_a.fill_next(slab_in<0>(empty).data);
          of_b.fill_next(slab_in<1>(empty).data);
          Item::commit_copies();
        }
        multiply(now);
      });
    }
  }

  /// Frees the ring's memory for other uses.
  TENON_INLINE void finish() {
    if (finished_) return;
    finished_ = true;
    Item::template wait_for_copies<0>();
    item_.work_group_barrier();
  }

  TENON_INLINE bool is_finished() const { return finished_; }

 private:
  template <int Input>
  TENON_INLINE slab_of<Input> slab_in(int slot) const {
    constexpr int offset = Config::template offset_of<Input>;
    std::byte* const first = item_.local_memory() + offset +
                             (slab_of<Input>::axes::is_streamed ? slot * Config::stage_bytes : 0);
    return {reinterpret_cast<decltype(slab_of<Input>::data)>(first), get<Input>(operands_).k_major,
            get<Input>(operands_).is_second};
  }

  /// Sub-groups four apart share a matrix unit. One loads before it multiplies and the other after,
  /// so that the unit is not idle while both load.
  TENON_INLINE bool loads_first() const {
    return Config::subtiles <= 4 || item_.sub_group_index() < 4;
  }

  /// One barrier says both that this stage has arrived and that the last is free to be refilled.
  TENON_INLINE void wait_for_slot() const {
    Item::template wait_for_copies<Config::stages - 2>();
    item_.work_group_barrier();
  }

  TENON_INLINE int last_slot() const { return slot_ == 0 ? Config::stages - 1 : slot_ - 1; }
  TENON_INLINE void next_slot() { slot_ = slot_ + 1 == Config::stages ? 0 : slot_ + 1; }
  TENON_INLINE void refill() { load_next(last_slot()); }

  template <bool Streamed>
  TENON_INLINE void fill(int slot, const block_step& step) {
    static_for<sizeof...(Inputs)>([&](auto i) TENON_INLINE_LAMBDA {
      constexpr int input = decltype(i)::value;
      if constexpr (slab_of<input>::axes::is_streamed == Streamed)
        get<input>(loaders_).fill(slab_in<input>(slot).data, step);
    });
  }

  TENON_INLINE void load_next(int slot) {
    if (!ahead_.done()) {
      fill<true>(slot, ahead_.step());
      ahead_.advance();
      ++loaded_;
    }
    Item::commit_copies();
  }

  const Item& item_;
  const Operands& operands_;
  tuple<loader_of<Inputs>...> loaders_;
  step_cursor<Schedule> ahead_, now_;
  int slot_ = 0;
  int loaded_ = 0;
  bool finished_ = false;
};

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
