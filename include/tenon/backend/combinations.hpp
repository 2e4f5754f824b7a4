// The run-time query: which tile products a device has instructions for.
#pragma once

#include <cstddef>
#include <vector>

#include "tenon/backend/queue.hpp"
#include "tenon/core/matrix_type.hpp"

namespace tenon {

enum class tile_support : int { native, emulated };

/// A good tile shape for some types. The max_ sizes give ranges from 1, and are 0 where the size is
/// fixed; the plain sizes are 0 where there is a range.
struct combination {
  std::size_t max_msize, max_nsize, max_ksize;
  std::size_t msize, nsize, ksize;
  matrix_type atype, btype, ctype, dtype;
  tile_support support;
};

/// Never empty: every set of types that tiles accept is listed, native or emulated.
TENON_API std::vector<combination> matrix_combinations(const device_info& device);

inline std::vector<combination> matrix_combinations(const queue& q) {
  return matrix_combinations(q.info());
}

}  // namespace tenon
