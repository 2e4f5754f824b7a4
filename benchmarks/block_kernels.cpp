// The work-group examples as C functions, which python/block_kernels.py times beside PyTorch.
#include <cstdio>
#include <exception>

#include "attention.hpp"
#include "gated_mlp.hpp"

namespace {

using namespace tenon;

/// A null stream is CUDA's default one, which is PyTorch's too.
const queue& queue_for(bool on_gpu) {
  static const queue cpu("cpu", {1});
  if (!on_gpu) return cpu;
  static const queue gpu("cuda", {0, nullptr});
  return gpu;
}

template <class Work>
int reporting_errors(Work work) {
  try {
    work();
    return 0;
  } catch (const std::exception& problem) {
    std::fprintf(stderr, "%s\n", problem.what());
    return 1;
  }
}

template <class T, class Pipeline>
void attend(bool on_gpu, void* const* data, index_t heads, index_t tokens, bool causal) {
  constexpr int width = 128;
  const auto input = [&](int i) {
    return batched_view<const T>{{static_cast<const T*>(data[i]), tokens, width}, tokens * width};
  };
  example::attention<width, T>(queue_for(on_gpu), heads, input(0), input(1), input(2),
                               {{static_cast<T*>(data[3]), tokens, width}, tokens * width}, causal,
                               Pipeline{});
}

/// The second launch of a gated MLP that has two.
template <class T>
struct times_gate {
  matrix_view<const T> gated;
  TENON_INLINE float operator()(float sum, index_t row, index_t col) const {
    return sum * static_cast<float>(gated.data[row * gated.row_stride + col]);
  }
};

template <class T>
void gate(bool on_gpu, void* const* data, index_t m, index_t n, index_t k, bool fuses) {
  const queue& q = queue_for(on_gpu);
  const matrix_view<const T> x{static_cast<const T*>(data[0]), m, k};
  const matrix_view<const T> gates{static_cast<const T*>(data[1]), k, n, 1, k};
  const matrix_view<const T> ups{static_cast<const T*>(data[2]), k, n, 1, k};
  const matrix_view<T> out{static_cast<T*>(data[3]), m, n};
  if (fuses) return example::gated_mlp<T>(q, x, gates, ups, out);
  gemm_options options;
  options.activation = activation::silu;
  gemm(q, x, gates, out, options);
  fused_gemm(q, x, ups, out, times_gate<T>{out});
}

}  // namespace

// Each takes its inputs and then its result, in bf16 on a GPU and f32 on a CPU, and returns 0.

extern "C" int attention(int on_gpu, void* const* data, int heads, int tokens, int causal,
                         int generic) {
  return reporting_errors([&] {
    if (on_gpu == 0) return attend<float, tuned_pipeline>(false, data, heads, tokens, causal != 0);
    (generic != 0 ? attend<bfloat16, generic_pipeline>
                  : attend<bfloat16, tuned_pipeline>)(true, data, heads, tokens, causal != 0);
  });
}

extern "C" int gated_mlp(int on_gpu, void* const* data, int m, int n, int k, int fuses) {
  return reporting_errors([&] {
    (on_gpu != 0 ? gate<bfloat16> : gate<float>)(on_gpu != 0, data, m, n, k, fuses != 0);
  });
}
