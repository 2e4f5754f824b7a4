// A tenon::queue on a sycl::queue.
#include <gtest/gtest.h>

#include <chrono>
#include <sycl/sycl.hpp>
#include <tenon/tenon.hpp>
#include <thread>

#include "support/errors.hpp"
#include "support/expect.hpp"

namespace tenon::test {

struct double_and_add {
  int* value;
  int addend;

  void operator()(work_group group) const {
    if (group.get_local_id() == 0) *value = 2 * *value + addend;
  }
};

TEST(sycl_queues, wait_for_events_keep_their_order_and_give_an_event_back) {
  sycl::queue native = sycl_queue(test_queue());
  ASSERT_FALSE(native.is_in_order());
  int* const value = sycl::malloc_shared<int>(1, native);
  const queue q(native);
  // The first launch compiles the kernel, which would hide a missing wait.
  launch(q, grid{1}, double_and_add{value, 0});
  q.wait();
  *value = 0;
  const sycl::event late = native.submit([&](sycl::handler& handler) {
    handler.host_task([value] {
      std::this_thread::sleep_for(std::chrono::milliseconds(300));
      *value = 1;
    });
  });
  depend_on(q, {late, native.single_task([] {})});
  for (const int digit : {0, 1, 1, 0}) launch(q, grid{1}, double_and_add{value, digit});
  int found = 0;
  native.copy(value, &found, 1, last_event(q)).wait();
  EXPECT_EQ(found, 0b10110);
  sycl::free(value, native);
}

TEST(sycl_queues, wait_for_the_programs_own_kernels_on_either_kind_of_queue) {
  const sycl::queue unordered = sycl_queue(test_queue());
  for (sycl::queue native : {unordered, sycl::queue(unordered.get_context(), unordered.get_device(),
                                                    sycl::property::queue::in_order())}) {
    const queue q(native);
    auto* const value = sycl::malloc_shared<unsigned>(1, native);
    for (const unsigned steps : {1U, 50'000'000U, 50'000'000U}) {
      *value = 0;
      const sycl::event slow = native.single_task([=] {
        for (unsigned i = 0; i < steps; ++i) *static_cast<volatile unsigned*>(value) = i + 1;
      });
      depend_on(q, slow);
      q.wait();
      EXPECT_EQ(*value, steps) << "in order: " << native.is_in_order();
      native.wait();
    }
    sycl::free(value, native);
  }
}

TEST(sycl_queues, describe_their_device) {
  const device_info& info = test_queue().info();
  EXPECT_EQ(info.kind, device_kind::sycl);
  EXPECT_EQ(info.name, sycl_queue(test_queue()).get_device().get_info<sycl::info::device::name>());
  EXPECT_EQ(info.sub_group_size, sub_group::size);
  for (const combination& c : matrix_combinations(test_queue()))
    EXPECT_EQ(c.support, tile_support::emulated);
}

TEST(sycl_queues, say_what_is_missing) {
  const auto unavailable = error_kind::unavailable;
  EXPECT_TRUE(fails_with("Make it from a sycl::queue", [] { const queue q("sycl"); }));
  EXPECT_TRUE(fails_with("made from a sycl::queue, not cpu", [] { last_event(queue("cpu")); }));
  EXPECT_TRUE(fails_with(
      "not given -fsycl", [] { launch(queue("cpu"), grid{1}, double_and_add{}); }, unavailable));
  EXPECT_TRUE(fails_with(
      "no room for", [] { test_queue().allocate<std::byte>(std::size_t{1} << 60); },
      error_kind::out_of_memory));
  const matrix<double> x(2, 2, all(1)), d(2, 2, all(0));
  EXPECT_TRUE(fails_with(
      "no SYCL kernels for f64 by f64",
      [&] {
        gemm(test_queue(), any_const_view(x.view()), any_const_view(x.view()), any_view(d.view()));
      },
      unavailable));
}

TEST(sycl_queues, multiply_typed_views_of_sycls_own_numbers) {
  const matrix<sycl::half> a(33, 35, whole_numbers(1)), b(35, 37, whole_numbers(2));
  matrix<float> d(33, 37, all(0));
  gemm(test_queue(), a.view(), b.view(), d.view(), {.alpha = 2});
  EXPECT_TRUE(
      holds(d, [&](index_t row, index_t col) { return 2 * product_of(a, b, 35)(row, col); }));
}

}  // namespace tenon::test
