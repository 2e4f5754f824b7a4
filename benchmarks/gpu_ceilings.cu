#include <cstdint>
#include <stdexcept>
#include <type_traits>

#include "ceilings.hpp"
#include "tenon/backend/cuda/hopper.hpp"
#include "tenon/backend/cuda/wgmma.hpp"
#include "tenon/matrix/joint_matrix.hpp"

namespace tenon::bench {
namespace {

using namespace detail;

constexpr int threads = 256;
constexpr int repeats = 1024;
constexpr int sum_bytes = 512;
/// A of 128 lines and B of 256, each of 128 bytes.
constexpr int stage_words = 384 * 128 / 4;

/// In one of a thread's rounds: 128 sums gain a stage's terms on wgmma, or 8 terms otherwise.
template <class T>
constexpr double operations_per_round =
    2.0 * sum_bytes / sizeof(sum_type<T>) *
    (is_one_of<T, float, double> ? 8 : 128 / sizeof(stored_type<T>));

template <class T>
__global__ void __launch_bounds__(threads, 1)
    multiply_repeatedly([[maybe_unused]] const std::uint32_t* values,
                        [[maybe_unused]] sum_type<T>* totals) {
#ifdef TENON_HOPPER_PASS
  constexpr int count = sum_bytes / sizeof(sum_type<T>);
  sum_type<T> sums[count] = {};
  if constexpr (is_one_of<T, float, double>) {
    const T* const own = reinterpret_cast<const T*>(values) + 8 * threadIdx.x;
    const T factors[8] = {own[0], own[1], own[2], own[3], own[4], own[5], own[6], own[7]};
    TENON_NO_UNROLL
    for (int round = 0; round < repeats; ++round) {
      if constexpr (std::is_same_v<T, float>) {
        static_for<8 * count>([&](auto i) {
          work_item::pin(sums[i % count]);
          sums[i % count] = fmaf(factors[i / count], factors[(i / count + 1) % 8], sums[i % count]);
        });
      } else {
        static_for<count / 4>([&](auto i) {
          for (int j = 0; j < 4; ++j) work_item::pin(sums[4 * i + j]);
          hopper::mma_doubles(sums[4 * i], sums[4 * i + 1], sums[4 * i + 2], sums[4 * i + 3],
                              {{factors[0], factors[1]}, {factors[2], factors[3]}},
                              {factors[4 + i % 4], factors[4 + i / 4]});
        });
      }
    }
  } else {
    auto* const stage = reinterpret_cast<std::uint32_t*>(work_item::local_memory());
    for (int i = threadIdx.x; i < stage_words; i += threads) stage[i] = values[i];
    hopper::async_proxy_fence();
    __syncthreads();
    const auto lines = [&](int first) {
      return hopper::matrix_descriptor(shared_address(stage) + first * 128, 64 * 128);
    };
    const std::uint32_t a = lines(work_item().sub_group_index() / 4 * 64);
    const std::uint32_t b = lines(128);
    hopper::pin(sums);
    TENON_NO_UNROLL
    for (int round = 0; round < repeats; ++round) {
      hopper::wgmma_fence();
      static_for<4>([&](auto step) {
        hopper::wgmma<T, T, true, true, true, 256>(sums, a + 2 * step, b + 2 * step);
      });
      hopper::wgmma_commit();
      hopper::wgmma_wait<1>();
    }
    hopper::wgmma_wait<0>();
    hopper::pin(sums);
  }
  sum_type<T> total{};
  static_for<count>([&](auto i) { total += sums[i]; });
  totals[blockIdx.x * threads + threadIdx.x] = total;
#endif
}

__global__ void read_all(const uint4* __restrict__ from, unsigned* never_written) {
  const uint4* const own = from + blockIdx.x * std::size_t{4 * threads} + threadIdx.x;
  unsigned bits = 0;
  for (int i = 0; i < 4; ++i) {
    const uint4 chunk = own[i * threads];
    bits |= chunk.x | chunk.y | chunk.z | chunk.w;
  }
  if (bits == 1) *never_written = bits;
}

template <class F>
double rate_of(const queue& q, double amount, F launch) {
  const auto run = [&](int) { launch(static_cast<cudaStream_t>(q.stream())); };
  return measure::speeds_of(q, {{"", run}}, amount, {.seconds = 0.01}).front();
}

template <class T, class... Others>
double peak_of(const queue& q, matrix_type type, void* totals) {
  if constexpr (sizeof...(Others) != 0) {
    if (type != matrix_type_of<T>) return peak_of<Others...>(q, type, totals);
  }
  const int groups = q.info().compute_units;
  const buffer<std::byte> values(
      q, measure::host_matrix::random(type, 4, stage_words, false, 1).bytes);
  return rate_of(q, operations_per_round<T> * repeats * threads * groups, [&](cudaStream_t stream) {
    multiply_repeatedly<T><<<groups, threads, 4 * stage_words, stream>>>(
        reinterpret_cast<const std::uint32_t*>(values.data()), static_cast<sum_type<T>*>(totals));
  });
}

}  // namespace

ceilings measure_hopper(const queue& q, matrix_type type) {
  if (q.info().instruction_set != "sm_90") return {};
  const buffer<double> totals(q, static_cast<std::size_t>(q.info().compute_units) * threads);
  ceilings found{peak_of<bfloat16, half, precision::tf32, float, double, std::int8_t, fp8_e4m3>(
      q, type, totals.data())};

  constexpr std::size_t chunks = std::size_t{1} << 26;
  const buffer<uint4> memory(q, chunks);
  cudaMemsetAsync(memory.data(), 0x5A, chunks * sizeof(uint4),
                  static_cast<cudaStream_t>(q.stream()));
  found.bytes_per_second = rate_of(q, chunks * sizeof(uint4), [&](auto stream) {
    read_all<<<chunks / (4 * threads), threads, 0, stream>>>(
        memory.data(), reinterpret_cast<unsigned*>(totals.data()));
  });
  if (cudaGetLastError() != cudaSuccess) throw std::runtime_error("a ceiling's kernel failed.");
  return found;
}

}  // namespace tenon::bench
