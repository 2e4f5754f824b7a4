// A CUDA runtime with two GPUs that runs no kernel, and notes each rule that a caller breaks.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <map>
#include <string>
#include <utility>
#include <vector>

namespace tenon::test {

struct mock_machine {
  // What a test may set, before its first call.
  int capability = 90;
  bool has_pools = true;
  bool has_kernel_images = true;

  bool has_context[2] = {};
  int launches[2] = {};
  std::vector<std::string> faults;

  struct block {
    std::size_t bytes;
    int device;
    bool is_graphs;
  };
  std::map<const char*, block> memory;

  /// The stream that is being captured, in CUDA's global mode, and what its graph keeps.
  cudaStream_t captured = nullptr;
  std::vector<std::pair<cudaHostFn_t, void*>> graph_objects;

  cudaStream_t make_stream(int device);
  void destroy_graph();
};

mock_machine& mock();

}  // namespace tenon::test
