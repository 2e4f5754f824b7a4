// The work-group layer's seams, on each pipeline: sources, schedules and epilogues.
#include <algorithm>

#include "block/pipelines.hpp"
#include "support/errors.hpp"
#include "support/expect.hpp"
#include "support/guarded_memory.hpp"

namespace tenon::test {

/// Each problem has its own sizes, and only every third 128 of K is needed.
struct ragged_schedule : tile_schedule {
  const problem_shape* shapes;
  bool has_gaps;

  TENON_DEVICE static bool in_gap(index_t k) { return k / 128 % 3 != 0; }
  TENON_DEVICE problem_shape shape(index_t problem) const { return shapes[problem]; }
  TENON_DEVICE bool needs(const block_tile& /*tile*/, index_t begin, index_t end) const {
    return !has_gaps || !in_gap(begin) || !in_gap(end - 1) || end - begin > 128;
  }
};

/// As in a sparse convolution: row r is the features of its neighbours, side by side.
struct neighbour_features {
  using value_type = bfloat16;
  const bfloat16* features;
  const int* neighbours;
  int taps, channels;

  TENON_DEVICE int run_length() const { return channels; }
  TENON_DEVICE const bfloat16* address(index_t row, index_t col) const {
    const index_t from = neighbours[row * taps + col / channels];
    return from < 0 ? nullptr : features + from * channels + col % channels;
  }
};

/// Adds each element's place to it, and then adds the result to D, so that a second visit would
/// show.
struct add_place {
  batched_view<float> d;

  template <class Group>
  TENON_INLINE void operator()(Group& group, block_accumulator<Group>& sum,
                               const block_tile& tile) const {
    block_apply(group, sum, [](float& value, index_t row, index_t col) {
      value += static_cast<float>(2 * row + col);
    });
    const matrix_view<float> own = d.of_problem(tile.problem).first;
    block_store(group, sum, d,
                [own](float value, index_t row, index_t col) { return value + own(row, col); });
  }
};

template <class Destination>
struct store_to {
  Destination d;

  template <class Group>
  TENON_INLINE void operator()(Group& group, block_accumulator<Group>& sum,
                               const block_tile& /*tile*/) const {
    block_store(group, sum, d);
  }
};

/// Ignores the stages of the first tile, and leaves the others' after one.
struct impatient_body {
  matrix_view<float> d;

  template <class Group, class Stages>
  TENON_INLINE void operator()(Group& group, const block_tile& tile, Stages& stages) const {
    block_accumulator<Group> sum(group);
    if (tile.problem != 0) {
      for (auto stage : stages) {
        block_mad(group, sum, stage.a, stage.b);
        break;
      }
    }
    block_store(group, sum, batched_view<float>{d, d.rows * d.cols});
  }
};

/// It has more accumulators than its inputs suggest, and touches them between products.
struct two_sums {
  matrix_view<float> d, e;

  template <class Group, class Stages>
  TENON_INLINE void operator()(Group& group, const block_tile& /*tile*/, Stages& stages) const {
    block_accumulator<Group> x(group), y(group);
    for (auto stage : stages) {
      block_apply(group, x, [](float& value, index_t, index_t) { value = -value; });
      block_apply(group, x, [](float& value, index_t, index_t) { value = -value; });
      block_mad(group, x, stage.a, stage.b);
      block_mad(group, y, stage.a, stage.b);
      block_mad(group, y, stage.a, stage.b);
    }
    block_store(group, x, d);
    block_store(group, y, e);
  }
};

template <class Pipeline>
class block_layer : public testing::Test {
 protected:
  template <class Schedule, class A, class B, class Destination>
  static void multiply(const Schedule& schedule, const A& a, const B& b, const Destination& d) {
    for_each_tile(test_queue(), schedule, a, b, gemm_body<store_to<Destination>>{{d}}, Pipeline{});
  }
};

TYPED_TEST_SUITE(block_layer, pipelines);

TYPED_TEST(block_layer, gathers_and_scatters_rows) {
  for (const index_t k : {136, 67}) {
    constexpr index_t m = 301, n = 200;
    const matrix<bfloat16> table(50, k, whole_numbers(1)), b(k, n, whole_numbers(2));
    const matrix<int> from(m, 1, [](index_t row, index_t) { return row * 7 % 52 - 1; });
    const matrix<int> to(m, 1, [](index_t row, index_t) { return row == 5 ? -1 : m - 1 - row; });
    matrix<float> d(m, n, all(-1));
    this->multiply(tile_schedule{m, n, k}, indexed_rows<bfloat16>{table.view(), from.view().data},
                   b.view(), indexed_rows<float>{d.view(), to.view().data});
    const auto a = [&](index_t row, index_t col) {
      const auto chosen = static_cast<index_t>(from(m - 1 - row, 0));
      return chosen < 0 || chosen >= 50 ? 0 : table(chosen, col);
    };
    EXPECT_TRUE(holds(d, [&](index_t row, index_t col) {
      return row == m - 6 ? -1 : product_of(a, b, k)(row, col);
    }));
  }
}

TYPED_TEST(block_layer, gathers_along_k) {
  constexpr index_t m = 72, n = 136, k = 1000;
  const matrix<bfloat16> left(90, m, whole_numbers(1)), right(90, n, whole_numbers(2));
  const matrix<int> rows(k, 1, [](index_t row, index_t) { return row * 11 % 90; });
  matrix<float> d(m, n, all(0));
  this->multiply(tile_schedule{m, n, k},
                 transposed(indexed_rows<bfloat16>{left.view(), rows.view().data}),
                 indexed_rows<bfloat16>{right.view(), rows.view().data}, d.view());
  const auto a = [&](index_t row, index_t col) { return left(col * 11 % 90, row); };
  const auto b = [&](index_t row, index_t col) { return right(row * 11 % 90, col); };
  EXPECT_TRUE(holds(d, product_of(a, b, k)));
}

TYPED_TEST(block_layer, reads_runs_and_converts) {
  for (const int channels : {16, 6}) {
    constexpr index_t m = 150, n = 70;
    constexpr int taps = 9;
    const index_t k = index_t{taps} * channels;
    const matrix<bfloat16> features(m, channels, whole_numbers(1));
    const matrix<int> neighbours(m, taps, [](index_t row, index_t tap) {
      return (row + tap) % 4 == 0 ? -1 : (row * 3 + tap * 17) % m;
    });
    const matrix<std::int8_t> weights(k, n, whole_numbers(2));
    matrix<float> d(m, n, all(0));
    this->multiply(tile_schedule{m, n, k},
                   neighbour_features{features.view().data, neighbours.view().data, taps, channels},
                   converted<bfloat16>(weights.view()), d.view());
    const auto a = [&](index_t row, index_t col) {
      const auto from = static_cast<index_t>(neighbours(row, col / channels));
      return from < 0 ? 0 : features(from, col % channels);
    };
    EXPECT_TRUE(holds(d, product_of(a, weights, k)));
  }
}

TYPED_TEST(block_layer, runs_the_epilogue_once_however_k_is_split) {
  constexpr index_t m = 140, n = 136, k = 1104, problems = 3;
  const matrix<bfloat16> a(problems * m, k, whole_numbers(1)), b(k, n, whole_numbers(2));
  for (const int splits : {1, 3, 100}) {
    matrix<float> d(problems * m, n, all(1));
    tile_schedule schedule{m, n, k, problems};
    schedule.splits = splits;
    for_each_tile(test_queue(), schedule, batched_view<bfloat16>{{a.view().data, m, k}, m * k},
                  b.view(), gemm_body<add_place>{{{{d.view().data, m, n}, m * n}}}, TypeParam{});
    EXPECT_TRUE(holds(d,
                      [&](index_t row, index_t col) {
                        return product_of(a, b, k)(row, col) +
                               static_cast<double>(2 * (row % m) + col + 1);
                      }))
        << splits << " parts";
  }
}

TYPED_TEST(block_layer, follows_a_schedule_of_ragged_problems_with_gaps) {
  constexpr index_t m = 150, n = 80, k = 1000;
  const std::vector<problem_shape> shapes{{150, 80, 1000}, {3, 4, 0}, {0, 80, 50}, {129, 9, 431}};
  const buffer<problem_shape> on_device(test_queue(), shapes);
  for (int round = 0; round < 4; ++round) {
    const bool has_gaps = round % 2 == 1;
    const matrix<bfloat16> a(m, k, [&](index_t row, index_t col) {
      return has_gaps && ragged_schedule::in_gap(col) ? 0 : whole_numbers(1)(row, col);
    });
    const matrix<bfloat16> b(k, n, whole_numbers(2));
    matrix<float> d(4 * m, n, all(-1));
    ragged_schedule schedule{{m, n, k, 4}, on_device.data(), has_gaps};
    schedule.splits = has_gaps ? 2 : 1;
    if (round >= 2) schedule.shapes_on_host = shapes.data();
    this->multiply(schedule, a.view(), b.view(), batched_view<float>{{d.view().data, m, n}, m * n});
    EXPECT_TRUE(holds(d, [&](index_t row, index_t col) {
      const problem_shape& shape = shapes[static_cast<std::size_t>(row / m)];
      return row % m < shape.m && col < shape.n ? product_of(a, b, shape.k)(row % m, col) : -1;
    }));
  }
}

TYPED_TEST(block_layer, survives_a_body_that_leaves_stages_unread) {
  constexpr index_t m = 20, n = 24, k = 2048, problems = 300;
  // Only the first few columns count, so the answer does not depend on how deep a stage is.
  const matrix<bfloat16> a(m, k, [](index_t, index_t col) { return col < 8 ? 1 : 0; }),
      b(k, n, all(1));
  const index_t count = test_queue().kind() == device_kind::cpu ? 3 : problems;
  matrix<float> d(count * m, n, all(-1));
  tile_schedule schedule{m, n, k, count};
  schedule.splits = 1;
  for_each_tile(test_queue(), schedule, a.view(), b.view(), impatient_body{{d.view().data, m, n}},
                TypeParam{});
  EXPECT_TRUE(holds(d, [](index_t row, index_t) { return row < m ? 0 : 8; }));
}

TYPED_TEST(block_layer, keeps_two_sums_whatever_split_is_asked_for) {
  constexpr index_t m = 140, n = 40, k = 1024;
  const matrix<bfloat16> a(m, k, whole_numbers(1)), b(k, n, whole_numbers(2));
  for (const int splits : {0, 4}) {
    matrix<float> d(m, n, all(-1)), e(m, n, all(-1));
    tile_schedule schedule{m, n, k};
    schedule.splits = splits;
    // Where the pipeline is Hopper's, this also has it take turns at a GEMM.
    using pipeline = std::conditional_t<std::is_same_v<TypeParam, tuned_pipeline>,
                                        ping_pong_pipeline, TypeParam>;
    for_each_tile(test_queue(), schedule, a.view(), b.view(), two_sums{d.view(), e.view()},
                  pipeline{});
    EXPECT_TRUE(holds(d, product_of(a, b, k)));
    EXPECT_TRUE(
        holds(e, [&](index_t row, index_t col) { return 2 * product_of(a, b, k)(row, col); }));
  }
}

#ifdef TENON_CUDA_COMPILER
struct add_column {
  template <class Group>
  TENON_INLINE void operator()(Group& group, block_accumulator<Group>& sum,
                               const block_tile& /*tile*/) const {
    block_store(group, sum, block_output<0>(group),
                [](float value, index_t /*row*/, index_t col) { return value + col % 7; });
  }
};

TYPED_TEST(block_layer, stores_tiles_of_any_width) {
  if constexpr (std::is_same_v<TypeParam, tuned_pipeline>) {
    if (test_queue().kind() != device_kind::cuda) GTEST_SKIP() << "only Hopper narrows its tiles";
    constexpr index_t m = 1576, k = 2048;
    const matrix<bfloat16> a(m, k,
                             [](index_t row, index_t col) { return col % 256 == 0 ? row % 5 : 0; });
    for (const index_t n : {640, 776, 904, 1080, 1592, 2200}) {
      const matrix<bfloat16> b(k, n, {1, k}, [](index_t, index_t col) { return col % 3; });
      matrix<bfloat16> d(m, n, all(-1));
      for_each_tile(test_queue(), tile_schedule{m, n, k}, gemm_inputs(a.view(), b.view()),
                    outputs(d.view()), gemm_body{add_column{}}, TypeParam{});
      EXPECT_TRUE(
          holds(d, [](index_t row, index_t col) { return 8 * (row % 5) * (col % 3) + col % 7; }));
    }
  } else {
    GTEST_SKIP() << "this pipeline has one width";
  }
}
#endif

TYPED_TEST(block_layer, multiplies_a_group_by_packed_weights) {
  constexpr index_t m = 300, n = 264, k = 200;
  // The views are larger than the problems, and must be written no further.
  const std::vector<problem_shape> shapes{{260, n, k}, {0, n, k}, {33, 64, 72}};
  const matrix<bfloat16> a(3 * m, k, whole_numbers(1)), b(k, n, whole_numbers(2));
  matrix<bfloat16> d(3 * m, n, all(-1));
  std::vector<any_view> members;
  for (const auto& whole : {a.view(), d.view()}) {
    for (const index_t problem : {2, 1, 0})
      members.emplace_back(matrix_view<bfloat16>{&whole(problem * m, 0), m, whole.cols});
  }
  const buffer<any_view> table(test_queue(), members);
  const buffer<problem_shape> on_device(test_queue(), shapes);
  dynamic_schedule schedule{{m, n, k, 3}, on_device.data()};
  schedule.shapes_on_host = shapes.data();
#ifdef TENON_SYCL_COMPILER
  compile_gemm<bfloat16>();
#endif
  const packed_matrix weights(test_queue(), b.view());
  for_each_tile(test_queue(), schedule,
                gemm_inputs(grouped<const bfloat16>(table.data(), members.data()),
                            weights.view<bfloat16>(test_queue())),
                outputs(grouped<bfloat16>(table.data() + 3, members.data() + 3)),
                gemm_body{store_output{}}, TypeParam{});
  EXPECT_TRUE(holds(d, [&](index_t row, index_t col) {
    const problem_shape& shape = shapes[static_cast<std::size_t>(2 - row / m)];
    return row % m < shape.m && col < shape.n ? product_of(a, b, shape.k)(row, col) : -1;
  }));
  EXPECT_TRUE(fails_with("asked for f16", [&] { weights.view<half>(test_queue()); }));
}

TYPED_TEST(block_layer, multiplies_8_bit_integers) {
  constexpr index_t m = 37, n = 41, k = 203;
  const matrix<std::uint8_t> a(
      m, k, [](index_t row, index_t col) { return 251 + whole_numbers(1)(row, col); });
  for (const placement& place : {placement{n, 1}, placement{1, k}}) {
    const matrix<std::int8_t> b(
        k, n, place, [](index_t row, index_t col) { return 31 * whole_numbers(2)(row, col); });
    matrix<std::int32_t> d(m, n, all(0));
    this->multiply(tile_schedule{m, n, k}, a.view(), b.view(), d.view());
    EXPECT_TRUE(holds(d, product_of(a, b, k)));
  }
}

// These two tests sweep sizes, since a vectorised loop may overrun at only some trip counts.
TYPED_TEST(block_layer, asks_a_source_for_nothing_beyond_k) {
  constexpr index_t m = 3, n = 5;
  constexpr int channels = 4;
  const matrix<bfloat16> features(1, channels, all(1));
  const guarded_memory for_neighbours(4096), for_weights(4096);
  for (int taps = 1; taps <= 50; ++taps) {
    const index_t k = index_t{taps} * channels;
    const int* const neighbours = for_neighbours.tail(m * taps, 0);
    const matrix_view<std::int8_t> weights{for_weights.tail<std::int8_t>(k * n, 1), k, n};
    matrix<float> d(m, n, all(0));
    this->multiply(tile_schedule{m, n, k},
                   neighbour_features{features.view().data, neighbours, taps, channels},
                   converted<bfloat16>(weights), d.view());
    EXPECT_TRUE(holds(d, all(static_cast<double>(k)))) << taps << " taps";
  }
}

TYPED_TEST(block_layer, touches_nothing_beyond_dense_matrices) {
  const guarded_memory for_a(1 << 16), for_b(1 << 16), for_d(1 << 18);
  for (index_t size = 1; size <= 200; size += 3) {
    const index_t count = size * size;
    const matrix_view<std::uint8_t> a{for_a.tail<std::uint8_t>(count, 1), size, size};
    const matrix_view<std::int8_t> b{for_b.tail<std::int8_t>(count, 1), size, size};
    for (const bool by_columns : {false, true}) {
      const matrix_view<std::int32_t> d{for_d.tail<std::int32_t>(count, 0), size, size};
      this->multiply(tile_schedule{size, size, size}, by_columns ? a.transposed() : a,
                     by_columns ? b.transposed() : b, d);
      test_queue().wait();
      EXPECT_EQ(std::count(d.data, d.data + count, size), count) << "size " << size;
    }
  }
}

TYPED_TEST(block_layer, refuses_a_schedule_that_outruns_its_operands) {
  const matrix<bfloat16> x(8, 8, all(1));
  const auto run = [&](index_t k) {
    for_each_tile(test_queue(), tile_schedule{8, 8, k}, x.view(), x.view(), impatient_body{},
                  TypeParam{});
  };
  EXPECT_TRUE(fails_with("A is 8 x 8, but the schedule reads 8 x 9", [&] { run(9); }));
  EXPECT_TRUE(fails_with("k = -1", [&] { run(-1); }));
}

}  // namespace tenon::test
