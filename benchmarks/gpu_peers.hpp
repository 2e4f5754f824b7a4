// cuBLAS and cuBLASLt, at their best.
#pragma once

#include <functional>
#include <string>

#include "measure/trial.hpp"

namespace tenon::bench {

using product_call = std::function<void(const void* a, const void* b, void* d)>;

measure::contestant cublas(const queue& q, const measure::trial& product);

enum class fused : int { nothing, relu };

/// The fastest on this product of cuBLASLt's top suggestions, with a workspace.
product_call tuned_cublas_lt(const queue& q, const measure::trial& product, fused epilogue);

measure::contestant cublas_lt(const queue& q, const measure::trial& product);

std::string cublas_version();

}  // namespace tenon::bench
