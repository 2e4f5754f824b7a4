// Random whole numbers, whose sums are exact in any order.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "tenon/dropin/cutlass/util/device_memory.h"
#include "tenon/dropin/cutlass/util/reference/device/sycl_tensor_fill.h"

namespace cutlass {

template <class Element>
bool initialize_block(Element* block, std::size_t size, std::uint64_t seed,
                      double min = std::is_unsigned_v<Element> ? 1 : -4, double max = 4) {
  reference::device::BlockFillRandomUniform(block, size, seed, max, min, 0);
  return true;
}

template <class Element, class... Bounds>
bool initialize_block(DeviceAllocation<Element>& block, std::uint64_t seed, Bounds... bounds) {
  return initialize_block(block.get(), block.size(), seed, bounds...);
}

}  // namespace cutlass
