#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <cstdint>
#include <tenon/tiles.hpp>

#include "support/errors.hpp"
#include "support/expect.hpp"

namespace tenon::test {

struct mark_groups {
  int* marks;

  TENON_DEVICE void operator()(work_group group) const {
    const std::size_t at =
        (group.get_group_id(0) * group.get_group_range(1) + group.get_group_id(1)) *
            group.get_group_range(2) +
        group.get_group_id(2);
    if (group.get_local_id() == group.get_local_range() - 1) marks[at] += static_cast<int>(at) + 1;
  }
};

TEST(launch, runs_each_work_group_once) {
  for (const grid& groups :
       {grid{5}, grid{3, 4, 7}, grid{1, 70000}, grid{2, 1, 66000}, grid{4, 0}}) {
    matrix<int> marks(1, groups.size[0] * groups.size[1] * groups.size[2], all(0));
    launch(test_queue(), groups, mark_groups{marks.view().data}, {2});
    EXPECT_TRUE(holds(marks, [](index_t, index_t col) { return col + 1; }));
  }
}

#ifdef TENON_CUDA_COMPILER
struct with_own_shared {
  int* result;
  int last;

  TENON_DEVICE void operator()([[maybe_unused]] work_group group) const {
#ifdef __CUDA_ARCH__
    __shared__ int own[256];
    int* const given = group.local_memory<int>();
    own[group.get_local_id()] = 3;
    given[last - group.get_local_id()] = 4;
    group_barrier(group);
    *result = own[31 - group.get_local_id()] + given[last];
#endif
  }
};

TEST(launch, leaves_room_for_a_kernels_own_shared_variables) {
  const queue& q = test_queue();
  if (q.kind() != device_kind::cuda) GTEST_SKIP() << "needs CUDA";
  for (const std::size_t bytes : {48 << 10, 64 << 10}) {
    matrix<int> result(1, 1, all(0));
    launch(q, grid{1}, with_own_shared{result.view().data, static_cast<int>(bytes / 4) - 1},
           {1, bytes});
    EXPECT_TRUE(holds(result, all(7)));
  }
  EXPECT_TRUE(fails_with("__shared__", [&] {
    launch(q, grid{1}, with_own_shared{}, {1, q.info().local_memory_bytes});
  }));
}
#endif

/// Passes values round the sub-groups through local memory, one place a step.
struct rotate {
  int* results;
  int steps;

  TENON_DEVICE void operator()(work_group group) const {
    const sub_group sg = group.get_sub_group();
    int* const shared = group.local_memory<int>(60000);
    const int count = sg.get_group_range();
    auto value = static_cast<int>(100 * group.get_group_id(0)) + sg.get_group_id();
    for (int step = 0; step < steps; ++step) {
      if (sg.get_local_id() == 0) shared[sg.get_group_id()] = value;
      group_barrier(group);
      value = shared[(sg.get_group_id() + 1) % count];
      group_barrier(group);
    }
    if (sg.get_local_id() == 0) results[group.get_group_id(0) * count + sg.get_group_id()] = value;
  }
};

TEST(launch, barriers_order_local_memory) {
  for (const int count : {1, 2, 7, 32}) {
    matrix<int> results(40, count, all(-1));
    launch(test_queue(), grid{40}, rotate{results.view().data, 5}, {count, 61000});
    EXPECT_TRUE(
        holds(results, [&](index_t row, index_t col) { return 100 * row + (col + 5) % count; }));
  }
}

/// Sub-groups 0 and 3 end without meeting the others.
struct leave_early {
  int* results;

  TENON_DEVICE void operator()(work_group group) const {
    const int own = group.get_sub_group().get_group_id();
    if (own == 0 || own == 3) return;
    group.local_memory<int>()[own] = own;
    group_barrier(group);
    results[own] = group.local_memory<int>()[3 - own];
  }
};

TEST(launch, a_barrier_does_not_wait_for_sub_groups_that_have_ended) {
  if (test_queue().kind() == device_kind::sycl) GTEST_SKIP() << "SYCL forbids it";
  matrix<int> results(1, 4, all(0));
  launch(test_queue(), grid{1}, leave_early{results.view().data}, {4, 64});
  EXPECT_EQ(results.fetch().allocation(), (std::vector<int>{0, 2, 1, 0}));
}

struct collectives {
  double* results;

  TENON_DEVICE void operator()(work_group group) const {
    const sub_group sg = group.get_sub_group();
    const double own = sg.get_local_id() + 1;
    double* const row = results + index_t{4} * sg.get_local_id();
    row[0] = reduce_over_group(sg, own, plus{});
    row[1] = reduce_over_group(sg, static_cast<std::int8_t>(own), maximum{});
    row[2] = group_broadcast(sg, own);
    row[3] = select_from_group(sg, own, sub_group::size - 1 - sg.get_local_id());
  }
};

TEST(launch, sub_groups_exchange_values) {
  const index_t size = test_queue().info().sub_group_size;
  matrix<double> results(size, 4, all(0));
  launch(test_queue(), grid{1}, collectives{results.view().data});
  EXPECT_TRUE(holds(results, [&](index_t lane, index_t col) {
    return std::array<index_t, 4>{size * (size + 1) / 2, size, 1, size - lane}[col];
  }));
}

/// Every work-item updates the same words, `rounds` times.
template <class T>
struct contend {
  static constexpr int rounds = 50;
  T* words;
  T base;
  int* tickets;

  TENON_DEVICE void operator()(work_group group) const {
    const int own =
        static_cast<int>(group.get_group_id(0)) * group.get_local_range() + group.get_local_id();
    for (int i = 0; i < rounds; ++i) {
      // Each earlier value comes up once.
      atomic_add(tickets + static_cast<int>(atomic_add(words, 1) - base), 1);
      const T value = base + static_cast<T>(own * rounds + i);
      atomic_max(words + 1, value);
      atomic_min(words + 2, value - 1000);
    }
    if (atomic_compare_exchange(words + 3, base, base + 7) == base) atomic_add(words + 4, 3);
    if (atomic_load(words + 3) != base + 7) atomic_add(words + 4, 100);
    if constexpr (std::is_integral_v<T>) {
      atomic_or(words + 5, T{1} << own % 4);
    } else {
      atomic_max(words + 5, NAN);
    }
  }
};

/// The values run from a little below `base` to a little above.
template <class T>
void check_atomics(T base) {
  constexpr int groups = 64;
  const int count = groups * 2 * test_queue().info().sub_group_size * contend<T>::rounds;
  const std::vector<T> start(6, base);
  const buffer<T> words(test_queue(), start.size());
  test_queue().copy(words.data(), start.data(), start.size());
  matrix<int> tickets(1, count, all(0));
  launch(test_queue(), grid{groups}, contend<T>{words.data(), base, tickets.view().data}, {2});
  EXPECT_TRUE(holds(tickets, all(1)));
  T last = base;
  if constexpr (std::is_integral_v<T>) last |= 15;
  EXPECT_EQ(words.to_host(),
            (std::vector<T>{base + static_cast<T>(count), base + static_cast<T>(count - 1),
                            base - 1000, base + 7, base + 3, last}));
}

TEST(launch, atomics_lose_no_update) {
  // Each range crosses the point where a comparison of the wrong signedness or width fails.
  check_atomics<std::int32_t>(-16);
  check_atomics<std::uint32_t>(0x7FFFFFF0);
  check_atomics<std::int64_t>(-16);
  check_atomics<std::uint64_t>(0x7FFFFFFFFFFFFFF0);
  check_atomics<float>(-16);
  check_atomics<double>(-16);
}

TEST(launch, refuses_what_the_device_cannot_run) {
  const queue& q = test_queue();
  const mark_groups kernel{};
  EXPECT_TRUE(fails_with("the grid is 2 x -1 x 1", [&] { launch(q, grid{2, -1}, kernel); }));
  EXPECT_TRUE(fails_with("sub_groups is 0", [&] { launch(q, grid{1}, kernel, {0}); }));
  EXPECT_TRUE(fails_with("sub_groups is 33", [&] { launch(q, grid{1}, kernel, {33}); }));
  EXPECT_TRUE(fails_with("local_memory_bytes",
                         [&] { launch(q, grid{1}, kernel, {1, std::size_t{1} << 30}); }));
}

#ifndef TENON_SYCL_COMPILER
struct load_without_a_layout {
  TENON_DEVICE void operator()(work_group group) const {
    const sub_group sg = group.get_sub_group();
    joint_matrix<sub_group, float, use::accumulator, 2, 2> tile;
    group_barrier(group);
    if (sg.get_group_id() == 2)
      joint_matrix_load(sg, tile, group.local_memory<float>(), 2, layout::dynamic);
    group_barrier(group);
  }
};

TEST(launch, a_cpu_kernel_that_fails_throws_and_leaves_the_queue_usable) {
  const queue q("cpu", {2});
  EXPECT_TRUE(
      fails_with("layout::dynamic", [&] { launch(q, grid{8}, load_without_a_layout{}, {4, 64}); }));
  std::vector<int> results(3);
  launch(q, grid{1}, rotate{results.data(), 1}, {3, 61000});
  EXPECT_EQ(results, (std::vector<int>{1, 2, 0}));
}
#endif

}  // namespace tenon::test
