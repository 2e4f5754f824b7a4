#include "cpu_kernels.hpp"

#include <cutlass/gemm/device/gemm_universal_adapter.h>

#include <cutlass/epilogue/collective/collective_builder.hpp>
#include <cutlass/gemm/collective/collective_builder.hpp>

#include "tiled_product.hpp"

namespace tenon::bench {
namespace {

template <class T>
void plain_loop(const queue& q, const square_product& p) {
  const auto *a = static_cast<const T*>(p.a), *b = static_cast<const T*>(p.b);
  const std::size_t n = p.size;
  depend_on(q, sycl_queue(q).parallel_for(sycl::range<2>(n, n), [=, d = p.d](sycl::item<2> at) {
    float sum = 0;
    for (std::size_t k = 0; k < n; ++k)
      sum += static_cast<float>(a[at[0] * n + k]) * static_cast<float>(b[k * n + at[1]]);
    d[at[0] * n + at[1]] = sum;
  }));
}

template <int Lanes>
struct with_lanes {
  tenon_bench::tiled_product<1> kernel;
  [[sycl::reqd_sub_group_size(Lanes)]] void operator()(sycl::nd_item<2> item) const {
    kernel(item);
  }
};

}  // namespace

queue open_sycl_cpu() {
  return queue(sycl::queue(sycl::cpu_selector_v, sycl::property::queue::in_order()));
}

void plain_loop_bf16(const queue& q, const square_product& p) {
  plain_loop<tenon_bench::bfloat16>(q, p);
}
void plain_loop_f32(const queue& q, const square_product& p) { plain_loop<float>(q, p); }

void one_tile_bf16(const queue& q, const square_product& p, int lanes) {
  using input = const tenon_bench::bfloat16*;
  const tenon_bench::tiled_product<1> kernel{static_cast<input>(p.a), static_cast<input>(p.b), p.d,
                                             p.size, p.size};
  sycl::queue native = sycl_queue(q);
  const auto run = [&](const auto& entry, std::size_t width) {
    const std::size_t tiles = p.size / 16;
    depend_on(q, native.parallel_for(sycl::nd_range<2>({tiles, tiles * width}, {1, width}), entry));
  };
  if (lanes == 16) return run(with_lanes<16>{kernel}, 16);
  if (lanes == 32) return run(with_lanes<32>{kernel}, 32);
  static const std::size_t usual =
      native.get_device()
          .get_info<sycl::ext::oneapi::experimental::info::device::matrix_combinations>()
          .front()
          .nsize;
  run(kernel, usual);
}

void cutlass_f32(const queue& q, const square_product& p) {
  using namespace cutlass;
  using rows = cutlass::layout::RowMajor;
  using tile = cute::Shape<cute::_64, cute::_64, cute::_16>;
  using cluster = cute::Shape<cute::_1, cute::_1, cute::_1>;
  using mainloop = cutlass::gemm::collective::CollectiveBuilder<
      arch::Agnostic, arch::OpMultiplyAdd, float, rows, 4, float, rows, 4, float, tile, cluster,
      cutlass::gemm::collective::StageCountAuto,
      cutlass::gemm::collective::KernelScheduleAuto>::CollectiveOp;
  using result = epilogue::collective::CollectiveBuilder<
      arch::Agnostic, arch::OpMultiplyAdd, tile, cluster, epilogue::collective::EpilogueTileAuto,
      float, float, float, rows, 4, float, rows, 4,
      epilogue::collective::EpilogueScheduleAuto>::CollectiveOp;
  using adapter = cutlass::gemm::device::GemmUniversalAdapter<
      cutlass::gemm::kernel::GemmUniversal<cute::Shape<int, int, int>, mainloop, result>>;

  const int n = p.size;
  sycl::queue native = sycl_queue(q);
  const adapter::Arguments arguments{
      cutlass::gemm::GemmUniversalMode::kGemm,
      {n, n, n},
      {static_cast<const float*>(p.a), {n, {}, 0}, static_cast<const float*>(p.b), {{}, n, 0}},
      {{}, nullptr, {}, p.d, {n, {}, 0}}};
  if (adapter{}(arguments, nullptr, &native) != Status::kSuccess)
    throw std::runtime_error("the GEMM failed");
  native.wait();
}

}  // namespace tenon::bench
