#include "quantized/dispatch.hpp"

#include "runtime/cpu_features.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
namespace {

template <architecture... Targets>
decoding_kernels best_decoding_kernels() {
  decoding_kernels best{};
  const auto take = [&](const decoding_kernels& newer) {
    best = {newer.exact != nullptr ? newer.exact : best.exact, newer.rounded};
  };
  ((cpu_runs(Targets) ? take(cpu_decoding_kernels<Targets>()) : void()), ...);
  return best;
}

}  // namespace

void multiply_codes(const code_product& product) {
  using enum architecture;
  static const decoding_kernels best = best_decoding_kernels<TENON_CPU_TARGETS>();
  (product.b.matrix->rounds_activations ? best.rounded : best.exact)(product);
}

}  // namespace detail
TENON_END_NAMESPACE
