// A lane of a sycl::sub_group on NVIDIA's GPUs, where tiles use the CUDA back end's instructions.
#pragma once

#include <cstdint>
#include <sycl/sub_group.hpp>

#include "tenon/backend/cuda/memory.hpp"
#include "tenon/backend/cuda/tiles.hpp"

#ifdef TENON_PTX_PASS
TENON_BEGIN_NAMESPACE
namespace detail {

/// The TENON_INLINE_LATE calls take as few arguments as they can, since each counts towards LLVM's
/// threshold for unrolling the caller's loop.
template <class Lane>
class late_warp_tiles : public warp_tiles<ptx_instructions> {
 public:
  template <layout Layout, class Fragment, class T, class Stride>
  TENON_INLINE static void load(const Lane& /*lane*/, Fragment& tile, const T* first,
                                Stride stride) {
    load_late<Layout>(tile, first, stride);
  }

  template <layout Layout, class Fragment, class T, class Stride>
  TENON_INLINE static void store(const Lane& /*lane*/, const Fragment& tile, T* first,
                                 Stride stride) {
    store_late<Layout>(tile, first, stride);
  }

 private:
  template <layout Layout, class Fragment, class T, class Stride>
  TENON_INLINE_LATE static void load_late(Fragment& tile, const T* first, Stride stride) {
    warp_tiles::load<Layout>(Lane(), tile, first, stride);
  }

  template <layout Layout, class Fragment, class T, class Stride>
  TENON_INLINE_LATE static void store_late(const Fragment& tile, T* first, Stride stride) {
    // A partial warp holds only part of the tile, and would store wrong values.
    if (!Lane::in_whole_warp()) __builtin_trap();
    warp_tiles::store<Layout>(Lane(), tile, first, stride);
  }
};

class ptx_lane : public ptx_memory {
 public:
  using tiles = late_warp_tiles<ptx_lane>;
  static constexpr int lanes = 32;

  ptx_lane() = default;
  TENON_INLINE explicit ptx_lane(::sycl::sub_group /*group*/) {}

  TENON_INLINE static int lane() { return __nvvm_read_ptx_sreg_laneid(); }

  TENON_INLINE static bool in_whole_warp() {
    const int x = __nvvm_read_ptx_sreg_ntid_x();
    const int y = __nvvm_read_ptx_sreg_ntid_y();
    const int own = (__nvvm_read_ptx_sreg_tid_z() * y + __nvvm_read_ptx_sreg_tid_y()) * x +
                    __nvvm_read_ptx_sreg_tid_x();
    return (own | (lanes - 1)) < x * y * __nvvm_read_ptx_sreg_ntid_z();
  }

  template <class T>
  TENON_INLINE static T shuffle(T value, int lane) {
    return by_words(value, [lane](std::uint32_t word) -> std::uint32_t {
      return __nvvm_shfl_sync_idx_i32(~0U, static_cast<int>(word), lane, lanes - 1);
    });
  }
  template <class T>
  TENON_INLINE static T broadcast(T value, int lane) {
    return shuffle(value, lane);
  }

  TENON_INLINE static void sub_group_barrier() { __nvvm_bar_warp_sync(~0U); }
  TENON_INLINE static void fail(const char* /*message*/) { __builtin_trap(); }
};

}  // namespace detail
TENON_END_NAMESPACE
#endif
