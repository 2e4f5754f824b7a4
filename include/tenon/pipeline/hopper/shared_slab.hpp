// What every one of Hopper's products works on.
#pragma once

#include <cstdint>

#include "tenon/backend/cuda/wgmma.hpp"
#include "tenon/pipeline/common/fragment_accumulator.hpp"
#include "tenon/pipeline/hopper/tma_store.hpp"

#ifdef TENON_HOPPER_PASS
TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

template <class Config>
using hopper_subtile = subtile_context<work_item, typename Config::sum, tma_store>;

/// Half a stage.
struct shared_slab {
  int offset;  ///< In local memory.
  bool k_major, is_second;
  int count;        ///< At least the rows of A, or columns of B, that matter.
  bool* in_flight;  ///< Set by a product that is still reading the stage when it returns.

  TENON_INLINE std::uint32_t descriptor(int first_line) const {
    return hopper::matrix_descriptor(
        shared_address(work_item::local_memory()) + offset + first_line * line_bytes, block_bytes);
  }
};

/// A copy of each sum frees the main loop's registers from the banks that wide stores would tie
/// them to.
template <class Sums>
TENON_INLINE void loosen(Sums& total) {
  TENON_UNROLL
  for (int i = 0; i < Sums::register_count; ++i) total.registers[i] += 0.0F;
}

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
#endif
