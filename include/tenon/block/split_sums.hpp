// Adding the parts of a tile whose K was split.
#pragma once

#include <cstddef>

#include "tenon/backend/generic/multiply.hpp"
#include "tenon/backend/scratch.hpp"
#include "tenon/block/schedule.hpp"

namespace tenon::detail {

/// Room for every part of every tile. A tile is cut into shares, one for each sub-group, which are
/// added apart, so that no work-group ever waits for another.
template <class Sum>
struct split_sums {
  Sum* parts = nullptr;
  int* arrivals = nullptr;
  int splits = 1;
  int shares = 1;
  int share_size = 0;

  split_sums() = default;

  template <class Tiling>
  TENON_HOST_INLINE split_sums(const queue& q, scratch& memory, const Tiling& tiles,
                               int share_count, int tile_size)
      : splits(tiles.splits), shares(share_count), share_size(tile_size / share_count) {
    if (splits == 1) return;
    const auto count = static_cast<std::size_t>(tiles.tile_count * shares);
    const std::size_t counter_bytes = round_up(count * sizeof(int), 256);
    auto* bytes =
        memory.allocate<std::byte>(counter_bytes + count * splits * share_size * sizeof(Sum));
    arrivals = reinterpret_cast<int*>(bytes);
    parts = reinterpret_cast<Sum*>(bytes + counter_bytes);
    device_of(q).zero(arrivals, counter_bytes);
  }

  /// Hands in a share of one part. The last to arrive gets true and the total, summed in the order
  /// of the parts whoever that is. for_each(f) calls f(sum, index) on each of a work-item's sums.
  template <class Item, class ForEach>
  TENON_INLINE bool combine(const Item& item, const tile_job& job, int share,
                            ForEach for_each) const {
    if (splits == 1) return true;
    const index_t number = job.tile_number * shares + share;
    Sum* const first = parts + number * splits * share_size + item.lane();
    Sum* const own = first + index_t{job.part} * share_size;
    for_each([&](Sum& sum, index_t index) TENON_INLINE_LAMBDA { own[index * Item::lanes] = sum; });

    item.device_fence();
    item.sub_group_barrier();
    const int earlier = item.lane() == 0 ? item.count_arrival(arrivals + number) : 0;
    if (item.shuffle(earlier, 0) != splits - 1) return false;
    item.device_fence();
    item.sub_group_barrier();

    for_each([](Sum& sum, index_t /*index*/) TENON_INLINE_LAMBDA { sum = Sum{}; });
    for (int part = 0; part < splits; ++part) {
      const Sum* const values = first + index_t{part} * share_size;
      for_each([&](Sum& sum, index_t index) TENON_INLINE_LAMBDA {
        sum = multiply_add(values[index * Item::lanes], Sum{1}, sum);
      });
    }
    return true;
  }
};

}  // namespace tenon::detail
