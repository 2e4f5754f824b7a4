// Split K: adding the parts of a tile in a fixed order.
#pragma once

#include <cstddef>

#include "tenon/backend/generic/multiply.hpp"
#include "tenon/backend/generic/plain_memory.hpp"
#include "tenon/backend/scratch.hpp"
#include "tenon/pipeline/common/tiling.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

template <class Item>
using watch_call = decltype(Item::arrivals_so_far(nullptr));

/// Room for every part of every tile. A tile is cut into subtiles, one for each sub-group, which
/// are added separately, so that no work-group ever depends on another's progress.
template <class Sum>
struct split_k {
  Sum* parts = nullptr;
  int* arrivals = nullptr;
  int splits = 1;
  int subtiles = 1;
  int subtile_size = 0;
  /// Whether all parts run at once. Each then waits briefly at some subtiles, so as to arrive last
  /// and add them. Otherwise the slowest work-group would be left with all the adding.
  bool side_by_side = false;

  split_k() = default;

  template <class Tiling>
  TENON_HOST_INLINE static std::size_t bytes_for(const Tiling& tiles, int subtile_count,
                                                 int tile_size) {
    if (tiles.splits == 1) return 0;
    return counter_bytes(tiles.tile_count * subtile_count) +
           static_cast<std::size_t>(tiles.job_count() * tile_size) * sizeof(Sum);
  }

  /// `memory` has bytes_for() bytes.
  template <class Tiling>
  TENON_HOST_INLINE split_k(const queue& q, std::byte* memory, const Tiling& tiles,
                            int subtile_count, int tile_size)
      : splits(tiles.splits), subtiles(subtile_count), subtile_size(tile_size / subtile_count) {
    if (splits == 1) return;
    const index_t count = tiles.tile_count * subtiles;
    parts = reinterpret_cast<Sum*>(memory + counter_bytes(count));
    arrivals = device_of(q).lend_counters(static_cast<std::size_t>(count));
    if (arrivals != nullptr) return;
    arrivals = reinterpret_cast<int*>(memory);
    device_of(q).zero(arrivals, counter_bytes(count));
  }

  template <class Tiling>
  TENON_HOST_INLINE split_k(const queue& q, scratch& memory, const Tiling& tiles, int subtile_count,
                            int tile_size)
      : split_k(q,
                tiles.splits == 1
                    ? nullptr
                    : memory.allocate<std::byte>(bytes_for(tiles, subtile_count, tile_size)),
                tiles, subtile_count, tile_size) {}

  /// Hands in a subtile of one part. The last to arrive gets true and the total, summed in the
  /// order of the parts whoever that is. for_each(f) calls f(sums, index) on each of a work-item's
  /// runs of Run sums. It loads `Together` parts at a time.
  template <int Run, int Together, class Item, class ForEach>
  TENON_INLINE bool combine(const Item& item, const tile_job& job, int subtile,
                            ForEach for_each) const {
    using run = aligned_array<Sum, Run>;
    if (splits == 1) return true;
    const index_t number = job.tile_number * subtiles + subtile;
    Sum* const first = as_global(parts) + number * splits * subtile_size + item.lane() * Run;
    int* const counter = as_global(arrivals) + number;
    const bool waits = side_by_side && static_cast<int>(number) % splits == job.part;
    const auto agree = [&](auto test) TENON_INLINE_LAMBDA {
      return item.shuffle(item.lane() == 0 && test() ? 1 : 0, 0) != 0;
    };
    // Two parts have the same sum in either order, so the last stays in its registers.
    const bool keeps = agree([&] { return sees_the_others(item, counter, waits && splits == 2); });
    if (!keeps) {
      Sum* const own = first + index_t{job.part} * subtile_size;
      for_each([&](const Sum* sums, index_t index) TENON_INLINE_LAMBDA {
        run some;
        for (int i = 0; i < Run; ++i) some.values[i] = sums[i];
        write_aligned(own + index * Item::lanes, some);
      });
      item.device_fence();
      item.sub_group_barrier();
      if (!agree([&] {
            return sees_the_others(item, counter, waits) ||
                   item.count_arrival(counter) == splits - 1;
          }))
        return false;
    }
    if (item.lane() == 0) *counter = 0;
    item.device_fence();
    item.sub_group_barrier();

    for_each([keeps](Sum* sums, index_t /*index*/) TENON_INLINE_LAMBDA {
      for (int i = 0; i < Run; ++i) sums[i] = keeps ? multiply_add(sums[i], Sum{1}, Sum{}) : Sum{};
    });
    const int end = item.shuffle(keeps ? 2 - job.part : splits, 0);
    TENON_NO_UNROLL
    for (int part = keeps ? end - 1 : 0; part < end; part += Together) {
      for_each([&](Sum* sums, index_t index) TENON_INLINE_LAMBDA {
        static_for<Together>([&](auto later) TENON_INLINE_LAMBDA {
          run some{};
          if (later == 0 || part + later < end) {
            some = read_aligned<run>(first + index_t{part + later} * subtile_size +
                                     index * Item::lanes);
          }
          for (int i = 0; i < Run; ++i) sums[i] = multiply_add(some.values[i], Sum{1}, sums[i]);
        });
      });
    }
    return true;
  }

 private:
  static std::size_t counter_bytes(index_t count) {
    return round_up(static_cast<std::size_t>(count) * sizeof(int), 256);
  }

  /// It gives up after about ten microseconds, since the other parts may not even have started.
  template <class Item>
  TENON_INLINE bool sees_the_others([[maybe_unused]] const Item& item,
                                    [[maybe_unused]] const int* counter,
                                    [[maybe_unused]] bool waits) const {
    bool sees = false;
    if constexpr (is_detected<watch_call, Item>) {
      constexpr int patience = 32;
      // With a second way out of the loop, ptxas would use no uniform registers in the kernel.
      TENON_NO_UNROLL
      for (int left = waits ? patience : 0; left != 0; left = sees ? 0 : left - 1)
        sees = item.arrivals_so_far(counter) == splits - 1;
    }
    return sees;
  }
};

}  // namespace detail
TENON_END_NAMESPACE
