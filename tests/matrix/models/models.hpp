// Tenon's own back ends, with models in place of their instructions.
#pragma once

#include "matrix/models/amx.hpp"
#include "matrix/models/mfma.hpp"
#include "matrix/models/mma.hpp"
#include "matrix/models/spirv.hpp"
#include "matrix/models/xe.hpp"
#include "tenon/backend/cuda/tiles.hpp"
#include "tenon/backend/hip/tiles.hpp"
#include "tenon/backend/sycl/spirv_tiles.hpp"
#include "tenon/backend/xe/tiles.hpp"

namespace tenon::test {

using sm_80_item = model_item<detail::warp_tiles<mma_model<80>>, 32>;
using sm_90_item = model_item<detail::warp_tiles<mma_model<90>>, 32>;
using gfx90a_item = model_item<detail::wave_tiles<mfma_model<2>>, 64>;
using gfx942_item = model_item<detail::wave_tiles<mfma_model<3>>, 64>;
using xmx16_item = model_item<detail::xe_tiles<xe_model<16>>, 16>;
using xmx8_item = model_item<detail::xe_tiles<xe_model<8>>, 8>;
/// What a launch gets on a SYCL device without XMX.
using no_xmx_item = model_item<detail::xe_tiles<xe_model<16>>, 16, false>;
using spirv16_item = model_item<detail::spirv_tiles<spirv_model<16>>, 16>;
using spirv8_item = model_item<detail::spirv_tiles<spirv_model<8>>, 8>;
using amx_item = model_item<detail::cpu_tiles<amx_model<true>>, 1>;

/// Deals B's rows to lanes eight apart, not side by side. Loads and stores still agree with each
/// other, so only a product can show it.
struct tiles_with_a_wrong_map : detail::warp_tiles<mma_model<90>> {
  template <class T, use Use>
  using map =
      std::conditional_t<Use == use::b,
                         detail::lane_map<detail::axis_map<2, 4, 8>, detail::axis_map<1, 8, 1>>,
                         warp_tiles::map<T, Use>>;

  template <layout Layout, class Group, class Fragment, class T>
  static void load(const Group& warp, Fragment& tile, const T* first, index_t stride) {
    transfer_by_map::load<Layout>(warp, tile, first, stride);
  }
};
using wrong_map_item = model_item<tiles_with_a_wrong_map, 32>;

}  // namespace tenon::test
