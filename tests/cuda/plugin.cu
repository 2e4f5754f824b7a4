// A library that a program loads twice, built with --default-stream per-thread.
#include <atomic>
#include <tenon/tenon.hpp>
#include <thread>
#include <vector>

struct unchanged {
  TENON_DEVICE float operator()(float sum, tenon::index_t, tenon::index_t) const { return sum; }
};

/// The wrong elements of split products that several threads give to one queue.
extern "C" int count_wrong_elements(void* stream) {
  using namespace tenon;
  constexpr index_t size = 64, k = 1 << 16, products = 100;
  const queue q("cuda", {0, stream});
  std::atomic<int> wrong{0};
  const auto work = [&](int value) {
    const buffer<half> a(q, std::vector<half>(size * k, half(value)));
    const buffer<half> ones(q, std::vector<half>(k * size, half(1)));
    const buffer<float> d(q, std::vector<float>(products * size * size));
    for (index_t i = 0; i < products; ++i) {
      fused_gemm(q, matrix_view<half>{a.data(), size, k}, matrix_view<half>{ones.data(), k, size},
                 matrix_view<float>{d.data() + i * size * size, size, size}, unchanged{});
    }
    for (const float x : d.to_host()) wrong += x != static_cast<float>(value * k) ? 1 : 0;
  };
  std::vector<std::thread> threads;
  for (int value = 1; value <= 8; ++value) threads.emplace_back(work, value);
  for (std::thread& thread : threads) thread.join();
  return wrong;
}
