// Compiled for the building machine's best instruction set.
#include <algorithm>
#include <limits>

#include "ceilings.hpp"
#include "tenon/backend/cpu/threads.hpp"
#include "tenon/pipeline/cpu/microkernels.hpp"

namespace tenon::bench {
namespace {

using namespace detail;

constexpr int repeats = 1'000'000;

/// The best of many, since on a shared machine a ceiling is only ever underestimated.
template <class Work>
double best_rate(const queue& q, double amount_per_thread, Work work) {
  const int threads = q.info().compute_units;
  double seconds = std::numeric_limits<double>::infinity();
  for (int round = 0; round < 150; ++round)
    seconds = std::min(seconds, q.time([&] { run_on_threads(threads, work); }));
  return threads * amount_per_thread / seconds;
}

/// Makes the compiler forget what a register holds, and keep what was put there.
template <class Vector>
void obscure(Vector& value) {
#ifdef __x86_64__
  asm volatile("" : "+v"(value));
#else
  asm volatile("" : "+w"(value));
#endif
}

template <class Left, class Right>
double peak_of(const queue& q, type_tag<simd_microkernel<Left, Right>> /*microkernel*/) {
  using sum = sum_type<Left>;
  constexpr int chains = register_tile_rows * register_tile_vectors;
  return best_rate(q, 2.0 * repeats * chains * simd_width<sum> * per_word<Left>, [](int) {
    simd<sum> sums[chains] = {};
    simd<Left> factor = simd<Left>{} + 1;
    for (int i = 0; i < repeats; ++i) {
      static_for<chains>([&](auto chain) TENON_INLINE_LAMBDA {
        obscure(factor);
        simd<sum> next = dot_product<Left, Right>::mad(sums[chain], factor, factor);
        obscure(next);
        sums[chain] = next;
      });
    }
  });
}

template <class Amx, class A, class B>
double peak_of(const queue& q, type_tag<amx_microkernel<Amx, A, B>> /*microkernel*/) {
  return best_rate(q, 2.0 * repeats * 4 * 16 * 16 * 16 * per_word<A>, [](int) {
    [[maybe_unused]] const matrix_unit_scope ready{};
    for (int i = 0; i < repeats; ++i) {
      static_for<4>([](auto tile) {
        constexpr int number = decltype(tile)::value;
        Amx::template mad<A, B, number, 4 + number / 2, 6 + number % 2>();
      });
    }
  });
}

template <class A, class B = A>
double peak_for(const queue& q) {
  return with_microkernel<A, B, amx_instructions>(
      nullptr, [&](auto microkernel) { return peak_of(q, microkernel); });
}

/// Each thread reads several streams, of more than a cache holds.
double bandwidth(const queue& q) {
  constexpr index_t streams = 4;
  const int threads = q.info().compute_units;
  const index_t length = (index_t{64} << 20) / streams / threads / 1024 * 1024 + 272;
  const auto count = static_cast<std::size_t>(length * streams * threads);
  const buffer<float> memory(q, count);
  std::fill_n(memory.data(), count, 1.0F);
  return best_rate(q, static_cast<double>(length * streams * sizeof(float)), [&](int thread) {
    const float* const own = memory.data() + thread * streams * length;
    for (index_t i = 0; i < length; i += simd_width<float>) {
      static_for<streams>([&](auto stream) TENON_INLINE_LAMBDA {
        simd<float> value = simd_load(own + stream * length + i);
        obscure(value);
      });
    }
  });
}

}  // namespace

ceilings measure_cpu(const queue& q, matrix_type type) {
  const double peak = type == matrix_type::fp64    ? peak_for<double>(q)
                      : type == matrix_type::bf16  ? peak_for<bfloat16>(q)
                      : type == matrix_type::uint8 ? peak_for<std::uint8_t, std::int8_t>(q)
                                                   : peak_for<float>(q);
  return {peak, bandwidth(q)};
}

}  // namespace tenon::bench
