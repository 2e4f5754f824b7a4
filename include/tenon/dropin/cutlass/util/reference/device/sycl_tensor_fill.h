// Random numbers. They are drawn on the host, so that oneMKL is not needed.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <random>
#include <vector>

#include "tenon/backend/sycl/numbers.hpp"
#include "tenon/dropin/cutlass/util/device_memory.h"

namespace cutlass::reference::device {

/// Unless `bits` is negative, each number is rounded to that many binary places.
template <class Element>
void BlockFillRandomUniform(Element* block, std::size_t size, std::uint64_t seed, double max,
                            double min, int bits = -1) {
  std::mt19937_64 engine(seed);
  std::uniform_real_distribution<double> uniform(min, max);
  const double scale = std::ldexp(1.0, bits);
  // In parts, since the device may have more memory than the host.
  std::vector<Element> part(std::min(size, std::size_t{1} << 16));
  for (std::size_t done = 0; done < size; done += part.size()) {
    part.resize(std::min(part.size(), size - done));
    for (Element& element : part) {
      const double value = uniform(engine);
      element = ::tenon::convert<Element>(bits < 0 ? value : std::round(value * scale) / scale);
    }
    device_memory::copy_to_device(block + done, part.data(), part.size());
  }
}

}  // namespace cutlass::reference::device
