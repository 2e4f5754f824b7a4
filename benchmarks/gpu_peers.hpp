// cuBLAS and cuBLASLt, at their best.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "measure/trial.hpp"

struct cublasContext;

namespace tenon::bench {

using product_call = std::function<void(const void* a, const void* b, void* d)>;

/// With a workspace, on the queue's stream.
class cublas_handle {
 public:
  explicit cublas_handle(const queue& q);
  void multiply(const measure::trial_spec& spec, const void* a, const void* b, void* d) const;

 private:
  std::shared_ptr<cublasContext> handle_;
  std::shared_ptr<buffer<std::byte>> workspace_;
};

enum class fused : int { nothing, relu, bias_and_gelu };

/// The fastest on this product of cuBLASLt's top suggestions, with a workspace. Its GELU is the one
/// with tanh.
product_call tuned_cublas_lt(const queue& q, const measure::trial& product, fused epilogue,
                             const void* bias = nullptr);

/// Those of cuBLAS and cuBLASLt that take the product. They want 8-bit operands K-major and in
/// multiples of 16, so for others there is also cuBLASLt on copies.
std::vector<measure::contestant> gpu_peers(const queue& q, const measure::trial& product);

std::string cublas_version();

}  // namespace tenon::bench
