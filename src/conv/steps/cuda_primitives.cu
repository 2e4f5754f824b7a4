// What the steps need from CUDA: CUB's scan and sort, and pinned memory.
#include <algorithm>
#include <atomic>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include "conv/steps/steps.hpp"
#include "tenon/backend/gpu/runtime.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
namespace {

/// CUB's calls say how much memory they need when they are given none.
template <class Call>
void with_memory(const queue& q, const char* doing, Call call) {
  const device_scope scope(q.info().ordinal);
  const auto stream = static_cast<cudaStream_t>(q.stream());
  std::size_t bytes = 0;
  check(call(nullptr, bytes, stream), doing);
  const pooled_buffer<std::byte> memory(q, bytes + 1);
  check(call(memory.data(), bytes, stream), doing);
}

}  // namespace

flag_mailbox next_cuda_mailbox(const queue& q) {
  constexpr std::uint32_t count = 4096;
  static std::int32_t* const ring = [&] {
    const device_scope scope(q.info().ordinal);
    const relaxed_capture relaxed;
    void* memory = nullptr;
    check(cudaHostAlloc(&memory, count * sizeof(std::int32_t),
                        cudaHostAllocPortable | cudaHostAllocMapped),
          "allocating pinned memory");
    std::fill_n(static_cast<std::int32_t*>(memory), count, 0);
    return static_cast<std::int32_t*>(memory);
  }();
  static std::atomic<std::uint32_t> taken = 0;
  const std::uint32_t number = taken++;
  return {ring + number % count, static_cast<std::int32_t>(2 + 2 * (number / count))};
}

void scan_on_cuda(const queue& q, std::int64_t* values, index_t count) {
  with_memory(q, "a scan", [&](void* memory, std::size_t& bytes, cudaStream_t stream) {
    return cub::DeviceScan::ExclusiveSum(memory, bytes, values, values, count, stream);
  });
}

void sort_on_cuda(const queue& q, numbers& keys, numbers& values, int bits) {
  numbers spare_keys(q, keys.size()), spare_values(q, keys.size());
  cub::DoubleBuffer<std::uint32_t> both_keys(reinterpret_cast<std::uint32_t*>(keys.data()),
                                             reinterpret_cast<std::uint32_t*>(spare_keys.data()));
  cub::DoubleBuffer<std::int32_t> both_values(values.data(), spare_values.data());
  with_memory(q, "a sort", [&](void* memory, std::size_t& bytes, cudaStream_t stream) {
    return cub::DeviceRadixSort::SortPairs(memory, bytes, both_keys, both_values,
                                           static_cast<int>(keys.size()), 0, bits, stream);
  });
  if (both_keys.selector != 0) keys = std::move(spare_keys);
  if (both_values.selector != 0) values = std::move(spare_values);
}

}  // namespace detail
TENON_END_NAMESPACE
