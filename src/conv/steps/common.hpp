// What the steps' kernels share.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "conv/steps/steps.hpp"
#include "tenon/backend/atomics.hpp"
#include "tenon/backend/bits.hpp"
#include "tenon/backend/compare.hpp"
#include "tenon/backend/for_each_index.hpp"
#include "tenon/backend/generic/plain_memory.hpp"
#include "tenon/block/either.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// Calls f(type_tag) for the one of Types that `type` names.
template <class... Types, class F>
void with_host_type(matrix_type type, F f) {
  ((type == matrix_type_of<Types> ? f(type_tag<Types>{}) : void()), ...);
}

template <class T>
pooled_buffer<T> zeros(const queue& q, index_t count) {
  pooled_buffer<T> memory(q, count);
  if (count != 0) device_of(q).zero(memory.data(), count * sizeof(T));
  return memory;
}

/// Keeps the least place that any work-item reports, in a word that starts at 0.
struct first_place {
  std::int32_t* word;

  TENON_INLINE void report(index_t place) const {
    atomic_max(word, highest_value<std::int32_t> - static_cast<std::int32_t>(place));
  }

  static std::optional<index_t> in(std::int32_t value) {
    return value == 0 ? std::nullopt : std::optional<index_t>(highest_value<std::int32_t> - value);
  }
};

/// The last of `count` parts that starts at or before `place`.
TENON_INLINE index_t part_with(const std::int64_t* starts, index_t count, index_t place) {
  index_t found = 0;
  for (index_t left = count; left > 1; left -= left / 2)
    found += starts[found + left / 2] <= place ? left / 2 : 0;
  return found;
}

/// Calls f(place) for each entry of a table's row that is not negative, or with `Links`, that is
/// below -1. They are found as a mask, since a CPU could not predict a branch on each.
template <bool Links = false, class F>
TENON_INLINE void for_each_entry(const std::int32_t* table, index_t row, int taps, F f) {
  for (index_t first = row * taps, end = first + taps; first < end; first += 32) {
    const auto count = static_cast<int>(min<index_t>(32, end - first));
    std::uint32_t found = mask_below(table + first, count, Links ? -1 : 0);
    if (!Links) found ^= ~0U >> (32 - count);
    for (; found != 0; found &= found - 1) f(first + lowest_bit(found));
  }
}

/// Where each cloud of a batch starts, and the last ends. No splits mean one cloud.
class cloud_splits {
 public:
  struct view {
    const std::int64_t* starts;  ///< Null for one cloud, which spares a GPU the copy.
    index_t clouds, rows;

    TENON_INLINE index_t cloud_of(index_t row) const { return part_with(starts, clouds, row); }
    TENON_INLINE index_t start(index_t cloud) const {
      return starts != nullptr ? starts[cloud] : cloud * rows;
    }
  };

  cloud_splits(const queue& q, const std::vector<index_t>& splits, index_t rows)
      : starts_(q, splits.size() > 2 ? splits.size() : 0),
        view_{starts_.data(), max<index_t>(1, static_cast<index_t>(splits.size()) - 1), rows} {
    if (starts_.size() != 0)
      device_of(q).upload(starts_.data(), splits.data(), splits.size() * sizeof(index_t));
  }

  const view& get() const { return view_; }

 private:
  offsets starts_;
  view view_;
};

/// How many bits the numbers below `limit` need.
inline int bits_below(index_t limit) {
  int bits = 1;
  while ((index_t{1} << bits) < limit) ++bits;
  return bits;
}

}  // namespace detail
TENON_END_NAMESPACE
