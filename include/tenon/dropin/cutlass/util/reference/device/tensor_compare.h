// Comparisons of device memory, made on the host. A NaN equals nothing.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <vector>

#include "tenon/backend/sycl/numbers.hpp"
#include "tenon/dropin/cutlass/util/device_memory.h"

TENON_BEGIN_NAMESPACE
namespace detail {

template <class Element, class Agree>
bool blocks_agree(const Element* a, const Element* b, std::size_t size, Agree agree) {
  std::vector<Element> left(size), right(size);
  ::cutlass::device_memory::copy_to_host(left.data(), a, size);
  ::cutlass::device_memory::copy_to_host(right.data(), b, size);
  return std::equal(left.begin(), left.end(), right.begin(), agree);
}

}  // namespace detail
TENON_END_NAMESPACE

namespace cutlass::reference::device {

template <class Element>
bool BlockCompareEqual(const Element* a, const Element* b, std::size_t size) {
  return ::tenon::detail::blocks_agree(a, b, size, [](Element x, Element y) { return x == y; });
}

/// Each difference must be under epsilon·(|a| + |b|). Where that sum is under `nonzero_floor`, or
/// either number is zero, the floor takes its place.
template <class Element>
bool BlockCompareRelativelyEqual(const Element* a, const Element* b, std::size_t size,
                                 Element epsilon, Element nonzero_floor) {
  using ::tenon::convert;
  const auto floor = convert<double>(nonzero_floor);
  return ::tenon::detail::blocks_agree(a, b, size, [&](Element left, Element right) {
    const auto x = convert<double>(left), y = convert<double>(right);
    const double magnitude = x == 0 || y == 0 ? floor : std::max(std::abs(x) + std::abs(y), floor);
    return x == y || std::abs(x - y) < convert<double>(epsilon) * magnitude;
  });
}

}  // namespace cutlass::reference::device
