// A CPU's work-group: one work-item, whose accumulators are blocks of memory that stay in cache.
#pragma once

#include <type_traits>

#include "tenon/backend/generic/memory_fragment.hpp"
#include "tenon/backend/groups.hpp"
#include "tenon/pipeline/common/operand.hpp"
#include "tenon/pipeline/common/split_k.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

template <class Item>
struct memory_item : Item {
  using tiles = memory_tiles;
};

template <class Group, int Cols>
class cpu_accumulator;

/// Memory has the `largest` tile_size, and block<Cols>, which holds an accumulator. Factor is the
/// type of A where an accumulator may become one, and else void, so that a GEMM's epilogue is
/// compiled once for all types.
template <class Sum, class Factor, bool MaySplit, class Item, class Memory, class Schedule,
          class Outputs>
struct cpu_group {
  using sum = Sum;
  using factor = Factor;
  using memory_type = Memory;
  using sub_group = basic_sub_group<memory_item<Item>>;
  template <int Cols>
  using accumulator = cpu_accumulator<cpu_group, Cols>;
  static constexpr bool may_split = MaySplit;
  static constexpr bool owns_rows = !std::is_void_v<Factor>;

  const tile_job& job;
  const split_k<Sum>& splits;
  const step_cursor<Schedule>& cursor;
  const Outputs& outputs;
  Memory memory;
  bool has_accumulator = false;

  TENON_HOST_INLINE const block_tile& tile() const { return job.tile; }
  TENON_HOST_INLINE static memory_item<Item> item() { return {}; }
  TENON_HOST_INLINE static sub_group get_sub_group() { return sub_group(item()); }

  template <int Axis>
  TENON_HOST_INLINE block_tile subtile() const {
    return place_of_accumulator<Axis>(job.tile, cursor.step());
  }

  template <int Index>
  TENON_HOST_INLINE auto output() const {
    return output_of<Index>(outputs, job.tile.problem);
  }
};

template <class Call, class Item, class Memory, class Spec = typename Call::spec>
using cpu_group_for =
    cpu_group<typename Spec::sum,
              std::conditional_t<Spec::layout::is_row_wise, typename Spec::A, void>,
              Spec::may_split, Item, Memory, typename Call::schedule_type,
              std::decay_t<decltype(Call::outputs)>>;

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
