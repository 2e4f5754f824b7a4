// Calls inside another program: its allocator, its small stacks and its floating-point mode.
#include <gtest/gtest.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#include <cfenv>
#include <cmath>
#include <functional>
#include <map>
#include <mutex>

#include "support/any_matrix.hpp"
#include "support/expect.hpp"
#include "tenon/conv.hpp"
#include "tenon/gemm_plan.hpp"

namespace tenon::test {
namespace {

/// It takes its memory from the test's queue, whose free waits for the device.
class counting_allocator : public allocator {
 public:
  struct refusal {};

  void* allocate(std::size_t bytes, void* /*stream*/) override {
    if (refuses) throw refusal{};
    const std::scoped_lock lock(mutex_);
    ++requests;
    buffer<std::byte> block(test_queue(), bytes);
    void* const memory = block.data();
    blocks.emplace(memory, std::move(block));
    return memory;
  }

  void deallocate(void* memory) noexcept override {
    const std::scoped_lock lock(mutex_);
    EXPECT_EQ(blocks.erase(memory), 1U);
  }

  bool refuses = false;
  int requests = 0;
  std::map<void*, buffer<std::byte>> blocks;

 private:
  std::mutex mutex_;
};

TEST(host, gives_a_queue_all_its_memory) {
  if (test_queue().kind() == device_kind::sycl) GTEST_SKIP() << "a SYCL queue takes no options";
  const auto memory = std::make_shared<counting_allocator>();
  const queue q(test_queue().info().id, {.allocator = memory});
  const matrix<half> a(70, 3001, all(2)), b(3001, 70, all(1));
  const matrix<std::int32_t> sites(50, 3, [](index_t row, index_t) { return row; });
  matrix<float> d(70, 70, all(0));
  gemm(q, a.view(), b.view(), d.view(), {.splits = 4});
  q.wait();
  EXPECT_TRUE(holds(d, all(6002)));
  EXPECT_TRUE(memory->requests > 0 && memory->blocks.empty());
  {
    const packed_matrix packed(q, b.view());
    EXPECT_EQ(memory->blocks.size(), 1U);
    const neighbour_map map(q, sites.view());
    EXPECT_GT(memory->blocks.size(), 2U);
    memory->refuses = true;
    EXPECT_THROW(gemm(q, a.view(), b.view(), d.view(), {.splits = 4}), counting_allocator::refusal);
    EXPECT_THROW(neighbour_map(q, sites.view()), counting_allocator::refusal);
  }
  EXPECT_TRUE(memory->blocks.empty());
}

/// On a marked stack, since an overflow may step over the guard page and so not crash.
std::ptrdiff_t stack_bytes_of(const std::function<void()>& call) {
  std::vector<unsigned char> stack(4 << 20, 0xA5);
  // Above the first frame lie the thread-local variables, whose padding depends on the address.
  const unsigned char* first_frame = nullptr;
  std::function<void()> work = [&] {
    first_frame = static_cast<const unsigned char*>(__builtin_frame_address(0));
    call();
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, stack.data(), stack.size());
  const auto start = [](void* argument) -> void* {
    (*static_cast<std::function<void()>*>(argument))();
    return nullptr;
  };
  pthread_t thread{};
  EXPECT_EQ(pthread_create(&thread, &attributes, start, &work), 0);
  pthread_join(thread, nullptr);
  return first_frame - &*std::ranges::find_if(stack, [](int byte) { return byte != 0xA5; });
}

/// The rest of 64 KiB is for the caller, and for up to 24 KiB of thread-local variables.
constexpr std::ptrdiff_t most_stack_bytes = 36 << 10;

TEST(host, may_call_from_a_thread_with_a_small_stack) {
#ifdef TENON_TEST_SANITIZED
  GTEST_SKIP() << "a sanitizer enlarges every frame";
#endif
  using enum matrix_type;
  const queue& q = test_queue();
  const auto one = [] { return 1.0; };
  for (const matrix_type type : {fp64, fp32, bf16, fp16, sint8, uint8, fp8_e4m3}) {
    for (const index_t size : {4, 90, 150}) {
      const any_matrix x(type, 1, size, size, {size, 1}, one);
      const any_matrix d(type == fp64 ? fp64 : fp32, 1, size, size, {size, 1}, one);
      const any_const_view turned = x.view().transposed();
      for (const auto pipeline : {pipeline_choice::automatic, pipeline_choice::generic}) {
        const auto multiply = [&] {
          gemm(q, x.view(), x.view(), d.view(), {.pipeline = pipeline});
          gemm(q, turned, turned, d.view(), {.pipeline = pipeline, .activation = activation::gelu});
          grouped_gemm(q,
                       {
                           {turned, x.view(), d.view()},
                       },
                       {.pipeline = pipeline});
          gemm(q, x.view(), packed_matrix(q, turned), d.view());
          q.wait();
        };
        // The first call may make a GPU's driver compile, which is not Tenon's stack.
        multiply();
        EXPECT_LT(stack_bytes_of(multiply), most_stack_bytes)
            << name_of(type) << " " << size << ", pipeline " << static_cast<int>(pipeline);
      }
    }
  }
}

TEST(host, may_convolve_from_a_thread_with_a_small_stack) {
#ifdef TENON_TEST_SANITIZED
  GTEST_SKIP() << "a sanitizer enlarges every frame";
#endif
  const queue& q = test_queue();
  const matrix<float> points(200, 3, whole_numbers(1)), features(200, 40, all(1));
  const matrix<float> weights(27 * 40, 40, all(1)), out(200, 40, all(0));
  const any_weights by_tap{weights.view().data, 27, 40, 40};
  const auto convolve = [&] {
    const voxel_grid grid = voxelize(q, points.view(), 1);
    const neighbour_map map(q, grid.coords());
    const matrix_view<float> in{features.view().data, map.inputs(), 40};
    const matrix_view<float> result{out.view().data, map.inputs(), 40};
    sparse_conv(q, map, in, by_tap.transposed(), result);
    sparse_conv_weight_gradient(q, map, in, result, by_tap);
    radius_search(q, points.view(), points.view(), 1.5);
    q.wait();
  };
  convolve();
  EXPECT_LT(stack_bytes_of(convolve), most_stack_bytes);
}

/// The flags that a product raises, where a has one special value and all else is 1.
template <class T>
int flags_of(index_t m, index_t n, index_t k, int layouts, T special) {
  const queue q("cpu", {.threads = 3});
  std::vector<T> a(m * k, 1), b(k * n, 1), d(m * n);
  ((layouts & 4) != 0 ? b : a).back() = special;
  const auto view = [&](T* data, index_t rows, index_t cols, int bit) {
    return (layouts & bit) != 0 ? matrix_view<T>{data, cols, rows}.transposed()
                                : matrix_view<T>{data, rows, cols};
  };
  std::feclearexcept(FE_ALL_EXCEPT);
  gemm(q, view(a.data(), m, k, 1), view(b.data(), k, n, 2), matrix_view<T>{d.data(), m, n});
  return std::fetestexcept(FE_ALL_EXCEPT);
}

TEST(host, gets_only_the_flags_of_the_true_product) {
  for (const auto& [m, n, k] : {std::array<index_t, 3>{1, 1, 1},
                                {3, 5, 7},
                                {17, 33, 9},
                                {2, 37, 701},
                                {101, 67, 1301},
                                {203, 1, 130}}) {
    for (int layouts = 0; layouts < 8; ++layouts) {
      SCOPED_TRACE(testing::Message() << m << " x " << n << " x " << k << ", " << layouts);
      EXPECT_EQ(flags_of<float>(m, n, k, layouts, INFINITY), 0);
      EXPECT_EQ(flags_of<double>(m, n, k, layouts, INFINITY), 0);
      EXPECT_EQ(flags_of<float>(m, n, k, layouts, 0x1p-30F), k == 1 ? 0 : FE_INEXACT);
    }
  }
}

TEST(host, sets_the_rounding_of_every_thread) {
  constexpr index_t size = 300;
  const std::vector<float> ones(size * size, 1);
  std::vector<float> a(size * size, 0x1p-40F), d(size * size);
  for (index_t row = 0; row < size; ++row) a[row * size] = 1;
  const auto multiply = [&] {
    gemm(queue("cpu", {.threads = 4}), matrix_view<float>{a.data(), size, size},
         matrix_view<const float>{ones.data(), size, size},
         matrix_view<float>{d.data(), size, size});
    return std::ranges::count(d, 1.0F);
  };
  for (int round = 0; round < 3; ++round) {
    EXPECT_EQ(multiply(), size * size);
    std::fesetround(FE_UPWARD);
    const auto unchanged = multiply();
    std::fesetround(FE_TONEAREST);
    EXPECT_EQ(unchanged, 0);
  }
}

}  // namespace
}  // namespace tenon::test
