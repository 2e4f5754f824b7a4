// Each architecture's tile shapes: the one table behind both queries.
#pragma once

#include <cstddef>

#include "tenon/backend/device.hpp"
#include "tenon/core/matrix_type.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

struct tile_shape {
  std::size_t m, n, k;
};

struct tile_facts {
  tile_shape best;
  /// Shapes that are multiples of this one run on the instruction.
  tile_shape step;
  bool native;
  /// Whether the run-time query gives `best` as the top of a range, as SYCL does for AMX.
  bool ranged;
};

/// The types must be ones that joint_matrix_mad accepts.
constexpr tile_facts facts_of(architecture arch, matrix_type input) {
  const bool is_int8 = input == matrix_type::sint8 || input == matrix_type::uint8;
  const bool is_fp8 = input == matrix_type::fp8_e4m3 || input == matrix_type::fp8_e5m2;
  const bool is_bf16 = input == matrix_type::bf16;
  const bool is_full_width = input == matrix_type::fp32 || input == matrix_type::fp64;
  const std::size_t bytes = size_of(input);
  const std::size_t sum_bytes = input == matrix_type::fp64 ? 8 : 4;

  // On a CPU the best shape is the register tile.
  const auto on_vectors = [&](std::size_t rows, std::size_t row_bytes, bool native) {
    return tile_facts{{rows, row_bytes / sum_bytes, is_int8 ? 64U : 32U}, {1, 1, 1}, native, false};
  };
  const auto on_warps = [&](bool native) {
    if (input == matrix_type::fp64) return tile_facts{{8, 8, 4}, {8, 8, 4}, native, false};
    return tile_facts{{16, 16, 32 / bytes}, {8, 8, is_int8 ? 16 : 32 / bytes}, native, false};
  };
  const auto on_wavefronts = [&](std::size_t k, bool native) {
    return tile_facts{{16, 16, k}, {16, 16, bytes == 2 ? 8 : k}, native, false};
  };

  const auto on_sub_groups = [&](std::size_t width, bool native) {
    if (input == matrix_type::fp64) return tile_facts{{8, 8, 4}, {1, 1, 1}, false, false};
    return tile_facts{{8, width, 32 / bytes}, {1, width, 32 / bytes}, native, false};
  };

  switch (arch) {
    case architecture::portable: return on_vectors(4, 32, false);
    case architecture::avx2: return on_vectors(6, 64, is_full_width);
    case architecture::avx2_vnni: return on_vectors(6, 64, is_full_width || is_int8);
    case architecture::avx512: return on_vectors(6, 256, is_full_width);
    case architecture::avx512_vnni: return on_vectors(6, 256, is_full_width || is_int8);
    case architecture::avx512_bf16: return on_vectors(6, 256, is_full_width || is_int8 || is_bf16);
    case architecture::amx:
      if (is_int8 || is_bf16) return {{16, 16, 64 / bytes}, {1, 1, 1}, true, true};
      return on_vectors(6, 256, is_full_width);
    case architecture::neon: return on_vectors(8, 48, is_full_width);
    case architecture::neon_dot: return on_vectors(8, 48, is_full_width || is_int8);
    case architecture::neon_matrix: return on_vectors(8, 48, is_full_width || is_int8 || is_bf16);
    case architecture::nvidia_gpu_sm_80: return on_warps(input != matrix_type::fp32 && !is_fp8);
    case architecture::nvidia_gpu_sm_89:
    case architecture::nvidia_gpu_sm_90: return on_warps(input != matrix_type::fp32);
    case architecture::amd_gpu_gfx90a:
      return on_wavefronts(bytes >= 4 ? 4 : 16, input != matrix_type::tf32 && !is_fp8);
    case architecture::amd_gpu_gfx942:
      return on_wavefronts(is_full_width ? 4 : is_fp8 ? 16 : 32 / bytes, !is_fp8);
    case architecture::sycl_emulated: return on_sub_groups(16, false);
    case architecture::intel_xmx8: return on_sub_groups(8, is_int8 || bytes == 2);
    case architecture::intel_xmx16: return on_sub_groups(16, !is_full_width && !is_fp8);
  }
  return on_vectors(4, 32, false);
}

/// SPIR-V's matrices cannot be padded. This is the size of those that cover `extent`, or 0.
constexpr std::size_t piece_size(std::size_t extent, std::size_t most, std::size_t step) {
  return extent % most == 0 ? most : extent < most && extent % step == 0 ? extent : 0;
}

constexpr bool fits_pieces(const tile_facts& facts, const tile_shape& shape) {
  return piece_size(shape.m, facts.best.m, facts.step.m) != 0 &&
         piece_size(shape.n, facts.best.n, facts.step.n) != 0 &&
         piece_size(shape.k, facts.best.k, facts.step.k) != 0;
}

}  // namespace detail
TENON_END_NAMESPACE
