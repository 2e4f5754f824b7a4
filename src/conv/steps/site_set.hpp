// A hash set of sites, which many work-items fill at once.
#pragma once

#include <cstdint>

#include "conv/steps/common.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// A site that may lie beyond int32, where it equals none.
struct wide_site {
  index_t at[4];

  TENON_INLINE static wide_site of(const site& s) { return {{s.at[0], s.at[1], s.at[2], s.at[3]}}; }

  TENON_INLINE bool is(const site& s) const {
    return ((at[0] ^ s.at[0]) | (at[1] ^ s.at[1]) | (at[2] ^ s.at[2]) | (at[3] ^ s.at[3])) == 0;
  }

  /// Linear, so that a neighbour's key is this one plus its offset's.
  TENON_INLINE std::uint64_t key() const {
    return at[0] * 0xD6E8FEB86659FD93 + at[1] * 0xA0761D6478BD642F + at[2] * 0xE7037ED1A0B428DB +
           at[3] * 0x8EBC6AF09C88C6E3;
  }
};

TENON_INLINE std::uint64_t scramble(std::uint64_t key) {
  return (key ^ key >> 32) * 0x9E3779B97F4A7C15;
}

/// Open addressing. A member is a number for which members[number] gives a site. A slot holds
/// ~number, so that the first of equal members is the largest; and it is the one that stays,
/// whatever the order of arrival.
template <class Members>
struct hash_set {
  static constexpr std::int32_t empty = -highest_value<std::int32_t> - 1;

  Members members;
  std::int32_t* slots;
  index_t capacity;  ///< More than the distinct sites, and at most 2^32.

  /// Returns the slot, and whether an equal site was there.
  TENON_INLINE index_t insert(std::int32_t number, const wide_site& own, bool& was_there) const {
    for (index_t slot = first_slot(scramble(own.key()));; slot = after(slot)) {
      std::int32_t found = atomic_load(slots + slot);
      if (found == empty) found = atomic_compare_exchange(slots + slot, empty, ~number);
      was_there = found != empty;
      if (!was_there) return slot;
      if (own.is(members[~found])) {
        if (~number > found) atomic_max(slots + slot, ~number);
        return slot;
      }
    }
  }

  /// The first member, or -1.
  TENON_INLINE std::int32_t find(const wide_site& wanted, std::uint64_t hash) const {
    for (index_t slot = first_slot(hash);; slot = after(slot)) {
      if (slots[slot] == empty) return -1;
      if (wanted.is(members[~slots[slot]])) return ~slots[slot];
    }
  }

  /// Prefetches a slot. An atomic write lets no other read overlap it.
  TENON_INLINE void expect(std::uint64_t hash) const { fetch_word(slots + first_slot(hash)); }

  TENON_INLINE index_t first_slot(std::uint64_t hash) const {
    return static_cast<index_t>((hash >> 32) * capacity >> 32);
  }
  TENON_INLINE index_t after(index_t slot) const { return slot + 1 == capacity ? 0 : slot + 1; }
};

/// Its members are the rows of an array.
struct site_set : hash_set<const site*> {
  index_t count;

  /// The site whose memory to prefetch while inserting `row`.
  TENON_INLINE wide_site ahead_of(index_t row) const {
    constexpr int lead = 16;
    return wide_site::of(members[min(row + lead, count - 1)]);
  }

  TENON_INLINE index_t insert_row(index_t row, bool& was_there) const {
    expect(scramble(ahead_of(row).key()));
    return insert(static_cast<std::int32_t>(row), wide_site::of(members[row]), was_there);
  }

  /// Prefetches the member of a slot that is already in the cache.
  TENON_INLINE void expect_member(std::uint64_t hash) const {
    const std::int32_t found = slots[first_slot(hash)];
    fetch_word(members + (found == empty ? 0 : ~found));
  }
};

/// An empty set that all of `members` fill at most half.
struct site_set_memory {
  site_set_memory(const queue& q, const sites& members)
      : bits(1 + bits_below(static_cast<index_t>(members.size()))),
        slots(filled(q, index_t{1} << bits, site_set::empty)),
        set{{members.data(), slots.data(), index_t{1} << bits},
            static_cast<index_t>(members.size())} {}

  int bits;
  numbers slots;
  site_set set;
};

}  // namespace detail
TENON_END_NAMESPACE
