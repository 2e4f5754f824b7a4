#include "peer_kernels.hpp"
#include "tenon/backend/launch.hpp"
#include "tenon/block/repack_kernels.hpp"

namespace tenon::bench {
namespace {

constexpr int threads = 256;

__global__ void gather_chunks(const uint4* __restrict__ from, const std::int32_t* __restrict__ rows,
                              unsigned per_row, unsigned total, uint4* __restrict__ to) {
  const unsigned chunk = blockIdx.x * threads + threadIdx.x;
  if (chunk < total)
    to[chunk] = from[std::size_t{per_row} * rows[chunk / per_row] + chunk % per_row];
}

}  // namespace

void gather_rows(const queue& q, const any_const_view& from, const std::int32_t* rows,
                 index_t count, void* to) {
  const auto per_row = static_cast<unsigned>(from.cols * size_of(from.type) / sizeof(uint4));
  const auto total = static_cast<unsigned>(count * per_row);
  gather_chunks<<<detail::ceil_div(total, threads), threads, 0,
                  static_cast<cudaStream_t>(q.stream())>>>(
      static_cast<const uint4*>(from.data), rows, per_row, total, static_cast<uint4*>(to));
}

// Tenon's own kernel, so that the comparison is of the products alone.
void transpose_bytes(const queue& q, const any_const_view& from, void* to) {
  using kernel = detail::transpose_kernel<batched_view<const std::uint8_t>>;
  const any_view result{to, from.type, from.cols, from.rows, from.rows, 1};
  launch(q, kernel::groups(result, 1), kernel{{from.as<const std::uint8_t>()}, {{result}}},
         kernel::options());
}

}  // namespace tenon::bench
