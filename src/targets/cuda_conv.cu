// Compiled once for each TENON_ELEMENT.
#include "conv/dispatch.hpp"
#include "tenon/kernels/conv_kernels.hpp"
#include "tenon/pipeline/generic/pipeline.hpp"
#include "tenon/pipeline/hopper/pipeline.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
namespace {

using element = TENON_ELEMENT;
constexpr bool is_16_bit = sizeof(element) == 2;

/// Returns false if the device has too little local memory.
template <int SubtileRows, int SubtileCols, int Down, int Across, int DepthBytes, class Call>
bool try_tiles(const queue& q, const Call& call) {
  using tiles = fixed_tiles<SubtileRows, SubtileCols, Down, Across, DepthBytes>;
  if (Down * Across > 4 &&
      generic_config<typename Call::spec, tiles>::local_bytes > q.info().local_memory_bytes)
    return false;
  run_generic_pipeline<tiles, gpu_launcher>(q, call);
  return true;
}

// Wide layers go to wgmma. Narrow ones are bound by their gathers, which several small work-groups
// on a multiprocessor hide best, so they get the generic pipeline with a tile as narrow as they
// are.

struct taps_pipeline {
  template <class Call>
  static void run(const queue& q, const Call& call) {
    const index_t cols = call.schedule.n;
    if constexpr (is_16_bit) {
      if (cols > 64 && run_hopper_pipeline(q, call)) return;
      if (cols <= 16 && try_tiles<32, 16, 4, 1, 64>(q, call)) return;
      // With few tiles, the time is that of one tile's chain of steps, so they are made deep.
      if (call.schedule.problems * ceil_div(cols, 64) <= 2 * q.info().compute_units &&
          try_tiles<32, 32, 4, 2, 256>(q, call))
        return;
      if (cols > 64 && try_tiles<32, 64, 4, 2, 128>(q, call)) return;
    }
    if constexpr (sizeof(element) <= 4) {
      if (cols > 32 && try_tiles<32, 64, 4, 1, 64>(q, call)) return;
    }
    try_tiles<32, 32, 4, 1, 64>(q, call);
  }
};

struct pairs_pipeline {
  template <class Call>
  static void run(const queue& q, const Call& call) {
    const index_t rows = call.schedule.m, cols = call.schedule.n;
    if constexpr (is_16_bit) {
      if (min(rows, cols) > 64 && run_hopper_pipeline(q, call)) return;
      if (min(rows, cols) > 64 && try_tiles<64, 64, 2, 2, 64>(q, call)) return;
    }
    if constexpr (sizeof(element) <= 4) {
      if (max(rows, cols) > 32 && try_tiles<32, 32, 2, 2, 64>(q, call)) return;
    }
    try_tiles<16, 32, 2, 1, 64>(q, call);
  }
};

struct cuda_target {
  using launcher = gpu_launcher;
  using along_taps = taps_pipeline;
  using along_pairs = pairs_pipeline;
  static constexpr bool takes_tiles = true;

  static index_t segment_length(const queue& q, index_t pairs, index_t rows, index_t cols) {
    // Hopper has one work-group on a multiprocessor, and it does best with two long jobs.
    const bool on_wgmma = is_16_bit && min(rows, cols) > 64 && q.info().instruction_set == "sm_90";
    return segment_for_gpu(q, pairs, rows, cols, !on_wgmma ? 8 : cols > 128 ? 4 : 2);
  }
};

}  // namespace

template <>
conv_kernels cuda_conv_kernels<TENON_ELEMENT>() {
  return compile_conv_kernels<TENON_ELEMENT, cuda_target>();
}

}  // namespace detail
TENON_END_NAMESPACE
