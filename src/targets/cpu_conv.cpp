// Compiled once for each instruction set that speeds a convolution up.
#include "conv/dispatch.hpp"
#include "tenon/kernels/conv_kernels.hpp"
#include "tenon/pipeline/cpu/pipeline.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
namespace {

struct cpu_target {
  using launcher = cpu_launcher;
  using along_taps = cpu_route;
  using along_pairs = cpu_route;
  static constexpr bool takes_tiles = false;

  /// It decides the order of summation, so it does not depend on the threads.
  static index_t segment_length(const queue& /*q*/, index_t pairs, index_t rows, index_t cols) {
    return round_up(max(pairs / 128, 32 * max<index_t>(32, min(rows, cols))), 64);
  }
};

}  // namespace

template <>
conv_kernels cpu_conv_kernels<architecture::TENON_CPU_ARCHITECTURE>(matrix_type type) {
  return with_conv_type(type, []<class T>(type_tag<T>) {
    if constexpr (has_conv_kernels(architecture::TENON_CPU_ARCHITECTURE, matrix_type_of<T>)) {
      return compile_conv_kernels<T, cpu_target>();
    } else {
      return conv_kernels{};
    }
  });
}

}  // namespace detail
TENON_END_NAMESPACE
