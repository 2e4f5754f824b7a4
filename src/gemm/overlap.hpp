// Whether strided arrays share memory. Blocks of one matrix interleave, so comparing ends is not
// enough.
#pragma once

#include <array>
#include <cstdint>

#include "tenon/core/utility.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

struct strided_axis {
  index_t extent = 1;
  index_t stride = 0;  ///< In bytes.

  bool operator==(const strided_axis&) const = default;
};

/// An array that is not empty, and whose offsets fit 62 bits.
struct footprint {
  std::intptr_t address;
  index_t element_bytes;
  std::array<strided_axis, 4> axes;

  bool operator==(const footprint&) const = default;
};

struct byte_range {
  std::intptr_t begin, end;
};

inline bool are_apart(const byte_range& a, const byte_range& b) {
  return a.end <= b.begin || b.end <= a.begin;
}

inline byte_range range_of(const footprint& array) {
  byte_range range{array.address, array.address + array.element_bytes};
  for (const strided_axis& along : array.axes)
    (along.stride < 0 ? range.begin : range.end) += (along.extent - 1) * along.stride;
  return range;
}

/// Both are exact, but for strides so tangled that a million steps do not settle it; those count as
/// overlapping.
TENON_API bool overlap(const footprint& a, const footprint& b);
TENON_API bool overlaps_itself(const footprint& array);

}  // namespace detail
TENON_END_NAMESPACE
