// Products on joint_matrix, against the same kernels on nvcuda::wmma, and with and without checks.
#include <mma.h>

#include "product.hpp"
#include "ragged_gemm.hpp"
#include "report.hpp"
#include "tile_kernels.hpp"

namespace tenon::bench {
namespace {

/// tiled_product, line for line.
template <int Count>
__global__ void wmma_product(const __nv_bfloat16* a, const __nv_bfloat16* b, float* d, int n,
                             int k) {
  using namespace nvcuda::wmma;
  const std::size_t row = std::size_t{blockIdx.x} * 16 * Count,
                    col = std::size_t{blockIdx.y} * 16 * Count;
  fragment<matrix_a, 16, 16, 16, __nv_bfloat16, row_major> ta[Count];
  fragment<matrix_b, 16, 16, 16, __nv_bfloat16, row_major> tb[Count];
  fragment<accumulator, 16, 16, 16, float> sum[Count * Count];
  TENON_UNROLL
  for (int t = 0; t < Count * Count; ++t) fill_fragment(sum[t], 0.0F);
  for (int i = 0; i < k; i += 16) {
    TENON_UNROLL
    for (std::size_t t = 0; t < Count; ++t) {
      load_matrix_sync(ta[t], a + (row + t * 16) * k + i, k);
      load_matrix_sync(tb[t], b + index_t{i} * n + col + t * 16, n);
    }
    TENON_UNROLL
    for (int t = 0; t < Count * Count; ++t) mma_sync(sum[t], ta[t / Count], tb[t % Count], sum[t]);
  }
  TENON_UNROLL
  for (std::size_t t = 0; t < Count * Count; ++t) {
    store_matrix_sync(d + (row + t / Count * 16) * n + col + t % Count * 16, sum[t], n,
                      mem_row_major);
  }
}

struct smallest_product : product {
  using input = bfloat16;
  static constexpr int rows = 16;
  static constexpr int cols = 16;
  smallest_product(const input* left, const input* right, float* result, int width, int depth)
      : product{left, right, result, width, depth} {}
};

measure::trial_spec cube(int size) {
  return {{size, size, size}, matrix_type::bf16, matrix_type::fp32};
}

template <class Kernel>
void against_wmma(report& table, const queue& q, int size) {
  constexpr int count = Kernel::rows / 16;
  const std::string suite = "joint_matrix against wmma";
  const std::string work = std::to_string(count) + "x" + std::to_string(count) + " tiles, " +
                           std::to_string(size) + "^3";
  if (!table.wants(suite, work)) return;
  measure::trial operands(q, cube(size));
  const auto with_wmma = [&](int call) {
    const auto groups = static_cast<unsigned>(size / Kernel::rows);
    wmma_product<count><<<dim3(groups, groups), 32, 0, static_cast<cudaStream_t>(q.stream())>>>(
        static_cast<const __nv_bfloat16*>(operands.a(call).data),
        static_cast<const __nv_bfloat16*>(operands.b(call).data),
        static_cast<float*>(operands.d(call).data), size, size);
  };
  const std::vector<measure::contestant> contestants{launched<Kernel>("Tenon", q, operands),
                                                     {"wmma", with_wmma}};
  table.add({suite, work, q, contestants, operands.run(contestants), 0.95});
}

void checked_against_unchecked(report& table, const queue& q, int size) {
  const std::string suite = "checked against unchecked loads";
  const std::string work = std::to_string(size) + "^3";
  if (!table.wants(suite, work)) return;
  measure::trial operands(q, cube(size));
  const auto checked = [&](int call) {
    const ragged_gemm kernel{operands.a(call).as<const bfloat16>().data,
                             operands.b(call).as<const bfloat16>().data,
                             operands.d(call).as<float>().data,
                             size,
                             size,
                             size};
    launch(q, kernel.grid(), kernel);
  };
  constexpr int tile = ragged_gemm::size;
  const std::vector<measure::contestant> contestants{
      {"checked", checked},
      launched<tiled_product<bfloat16, tile, tile, tile>>("unchecked", q, operands)};
  table.add({suite, work, q, contestants, operands.run(contestants), 0.9});
}

void run(report& table) {
  const auto gpu = open_gpu();
  if (!gpu) return;
  for (const int size : {2048, 4096}) {
    against_wmma<smallest_product>(table, *gpu, size);
    against_wmma<tiled_product<bfloat16, 16, 16, 16, 4>>(table, *gpu, size);
  }
  for (const int size : {2048, 4096}) checked_against_unchecked(table, *gpu, size);
}

}  // namespace
}  // namespace tenon::bench

int main(int argc, char** argv) {
  return tenon::bench::run_benchmark(argc, argv, tenon::bench::run);
}
