// A queue on the caller's own CUDA stream.
#include <cuda_runtime_api.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <optional>

#include "support/errors.hpp"
#include "support/expect.hpp"
#include "tenon/conv.hpp"
#include "tenon/gemm_plan.hpp"

namespace tenon::test {
namespace {

class gemm_stream : public testing::Test {
 protected:
  void SetUp() override {
    if (test_queue().kind() != device_kind::cuda) GTEST_SKIP() << "needs CUDA";
    ASSERT_EQ(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), cudaSuccess);
  }

  void TearDown() override {
    if (stream == nullptr) return;
    EXPECT_EQ(cudaStreamDestroy(stream), cudaSuccess)
        << "a queue must leave the caller's stream alive";
  }

  template <class Work>
  cudaGraph_t capture(Work work) const {
    cudaGraph_t graph = nullptr;
    EXPECT_EQ(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), cudaSuccess);
    work();
    EXPECT_EQ(cudaStreamEndCapture(stream, &graph), cudaSuccess);
    return graph;
  }

  /// prepare(queue, a, b, d) gives a function that multiplies. It runs once, and once more from a
  /// graph after A has changed. The odd depth needs a repacked copy, and being long, a split.
  template <class Prepare>
  void check_replay(bool may_allocate, Prepare prepare) const {
    for (const index_t k : {64, 8191}) {
      const queue side("cuda", {.stream = stream});
      EXPECT_EQ(side.stream(), stream);
      const matrix<half> a(64, k, all(2)), threes(64, k, all(3)), ones(k, 64, all(1));
      matrix<float> d(64, 64, all(0));
      auto multiply = prepare(side, a.view(), ones.view(), d.view());
      cudaGraph_t graph = capture([&] { multiply(); });
      multiply();
      side.wait();
      EXPECT_TRUE(holds(d, all(2.0 * static_cast<double>(k))));

      EXPECT_TRUE(may_allocate || !allocates(graph));
      cudaGraphExec_t replay = nullptr;
      ASSERT_EQ(cudaGraphInstantiate(&replay, graph, 0), cudaSuccess);
      side.copy(a.view().data, threes.view().data, static_cast<std::size_t>(64 * k));
      ASSERT_EQ(cudaGraphLaunch(replay, stream), cudaSuccess);
      side.wait();
      EXPECT_TRUE(holds(d, all(3.0 * static_cast<double>(k))));
      cudaGraphExecDestroy(replay);
      cudaGraphDestroy(graph);
    }
  }

  static bool allocates(cudaGraph_t graph) {
    std::array<cudaGraphNode_t, 32> nodes{};
    std::size_t count = nodes.size();
    EXPECT_EQ(cudaGraphGetNodes(graph, nodes.data(), &count), cudaSuccess);
    return std::any_of(nodes.begin(), nodes.begin() + count, [](cudaGraphNode_t node) {
      cudaGraphNodeType type{};
      return cudaGraphNodeGetType(node, &type) != cudaSuccess || type == cudaGraphNodeTypeMemAlloc;
    });
  }

  static auto runner(gemm_plan plan) {
    plan.initialize();
    return [own = std::move(plan)]() mutable { own.run(); };
  }

  cudaStream_t stream = nullptr;
};

TEST_F(gemm_stream, captures_a_call) {
  check_replay(true,
               [](const queue& q, auto a, auto b, auto d) { return [=] { gemm(q, a, b, d); }; });
}

TEST_F(gemm_stream, captures_plans_of_every_form) {
  const matrix<std::int32_t> rows(64, 1, [](index_t row, index_t) { return 63 - row; });
  const index_list list{rows.view().data, 64};
  check_replay(false, [&](const queue& q, auto a, auto b, auto d) {
    return runner(gemm_plan(q, a, packed_matrix(q, b), d, {.gather_a = list, .scatter_d = list}));
  });
  check_replay(false, [](const queue& q, auto a, auto b, auto d) {
    return runner(gemm_plan(q, {{a, b, d}}));
  });
}

/// Each product reads the last one's result, and splits its K, with no wait between them.
TEST_F(gemm_stream, runs_chains_of_products_beside_another_stream) {
  constexpr index_t size = 1024;
  const auto shift = [](index_t row, index_t col) { return col == (row + 1) % size ? 1 : 0; };
  const matrix<half> b(size, size, shift);
  const std::array queues{queue("cuda", {.stream = stream}), queue("cuda")};
  std::vector<matrix<half>> values;
  values.reserve(4);
  for (int i = 0; i < 4; ++i) values.emplace_back(64, size, whole_numbers(i));
  constexpr int steps = 200;
  for (int step = 0; step < steps; ++step) {
    for (int i = 0; i < 2; ++i) {
      gemm(queues[i], values[2 * i + step % 2].view(), b.view(),
           values[2 * i + 1 - step % 2].view(), {.splits = 8});
    }
  }
  for (int i = 0; i < 2; ++i) {
    queues[i].wait();
    EXPECT_TRUE(holds(values[2 * i], [&](index_t row, index_t col) {
      return whole_numbers(2 * i)(row, (col + size - steps) % size);
    }));
  }
}

TEST_F(gemm_stream, refuses_to_capture_a_group_without_a_plan) {
  const queue side("cuda", {.stream = stream});
  const matrix<float> x(8, 8, all(1)), d(8, 8, all(0));
  cudaGraphDestroy(capture([&] {
    EXPECT_TRUE(
        fails_with("gemm_plan", [&] { grouped_gemm(side, {{x.view(), x.view(), d.view()}}); }));
  }));
}

TEST_F(gemm_stream, keeps_what_a_graph_reads_while_objects_die_in_the_capture) {
  const queue side("cuda", {.stream = stream});
  const matrix<std::int32_t> sites(300, 3,
                                   [](index_t row, index_t axis) { return axis * row / 2; });
  const matrix<half> x(300, 64, all(1)), ones(27 * 64, 64, all(1));
  const any_const_weights weights{ones.view().data, 27, 64, 64};
  matrix<half> product(300, 64, all(0)), out(300, 64, all(0)), for_weights(27 * 64, 64, all(9));
  for (const queue& maker : {side, test_queue()}) {
    std::optional<neighbour_map> map(std::in_place, maker, sites.view(),
                                     conv_geometry{.dilation = {500, 500, 500}});
    std::optional<neighbour_map> unused(std::in_place, maker, sites.view());
    std::optional<packed_matrix> b(std::in_place, maker,
                                   matrix_view<half>{ones.view().data, 64, 64});
    cudaGraph_t graph = capture([&] {
      gemm(side, x.view(), *b, product.view());
      sparse_conv(side, *map, x.view(), weights, out.view());
      sparse_conv_weight_gradient(side, *map, x.view(), x.view(),
                                  {for_weights.view().data, 27, 64, 64});
      map.reset();
      unused.reset();
      b.reset();
    });
    // These would take the memory, if it were free.
    const neighbour_map other(maker, sites.view(), {.kernel = {5, 5, 5}});
    const matrix<half> zeros(64, 64, all(0));
    cudaGraphExec_t replay = nullptr;
    ASSERT_EQ(cudaGraphInstantiate(&replay, graph, 0), cudaSuccess);
    cudaGraphDestroy(graph);
    ASSERT_EQ(cudaGraphLaunch(replay, stream), cudaSuccess);
    side.wait();
    cudaGraphExecDestroy(replay);
    EXPECT_TRUE(holds(product, all(64)));
    EXPECT_TRUE(holds(out, all(64)));
    EXPECT_TRUE(holds(for_weights, [](index_t row, index_t) { return row / 64 == 13 ? 300 : 0; }));
  }
}

}  // namespace
}  // namespace tenon::test
