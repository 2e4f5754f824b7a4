// A queue on the caller's own CUDA stream.
#include <cuda_runtime_api.h>
#include <gtest/gtest.h>

#include "support/expect.hpp"
#include "tenon/gemm.hpp"

namespace tenon::test {
namespace {

/// The odd depth needs a repacked copy, and the long one a split, so capture meets scratch memory
/// too.
TEST(gemm_stream, runs_there_and_can_be_captured) {
  if (test_queue().kind() != device_kind::cuda) GTEST_SKIP() << "needs CUDA";
  cudaStream_t stream = nullptr;
  ASSERT_EQ(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), cudaSuccess);
  for (const index_t k : {64, 8191}) {
    const queue side("cuda", {.stream = stream});
    EXPECT_EQ(side.stream(), stream);
    const matrix<half> a(64, k, all(2)), threes(64, k, all(3)), ones(k, 64, all(1));
    matrix<float> d(64, 64, all(0));
    gemm(side, a.view(), ones.view(), d.view());
    side.wait();
    EXPECT_TRUE(holds(d, all(2.0 * static_cast<double>(k))));

    cudaGraph_t graph = nullptr;
    cudaGraphExec_t replay = nullptr;
    ASSERT_EQ(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), cudaSuccess);
    gemm(side, a.view(), ones.view(), d.view());
    ASSERT_EQ(cudaStreamEndCapture(stream, &graph), cudaSuccess);
    ASSERT_EQ(cudaGraphInstantiate(&replay, graph, 0), cudaSuccess);
    side.copy(a.view().data, threes.view().data, static_cast<std::size_t>(64 * k));
    ASSERT_EQ(cudaGraphLaunch(replay, stream), cudaSuccess);
    side.wait();
    EXPECT_TRUE(holds(d, all(3.0 * static_cast<double>(k))));
    cudaGraphExecDestroy(replay);
    cudaGraphDestroy(graph);
  }
  EXPECT_EQ(cudaStreamDestroy(stream), cudaSuccess)
      << "a queue must leave the caller's stream alive";
}

}  // namespace
}  // namespace tenon::test
