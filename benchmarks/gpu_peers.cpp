#include "gpu_peers.hpp"

#include <cublasLt.h>
#include <cublas_v2.h>

#include <algorithm>
#include <array>
#include <memory>
#include <stdexcept>

#include "peer_kernels.hpp"

namespace tenon::bench {
namespace {

using measure::contestant;
using measure::trial;

constexpr std::size_t workspace_bytes = std::size_t{64} << 20;

struct refusal : std::runtime_error {
  refusal() : std::runtime_error("cuBLAS does not support this product.") {}
};

void check(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_NOT_SUPPORTED || status == CUBLAS_STATUS_INVALID_VALUE)
    throw refusal();
  if (status != CUBLAS_STATUS_SUCCESS)
    throw std::runtime_error(std::string("cuBLAS: ") + cublasGetStatusString(status));
}

cudaDataType type_of(matrix_type type) {
  switch (type) {
    case matrix_type::bf16: return CUDA_R_16BF;
    case matrix_type::fp16: return CUDA_R_16F;
    case matrix_type::fp64: return CUDA_R_64F;
    case matrix_type::sint8: return CUDA_R_8I;
    case matrix_type::sint32: return CUDA_R_32I;
    case matrix_type::fp8_e4m3: return CUDA_R_8F_E4M3;
    default: return CUDA_R_32F;
  }
}

cublasComputeType_t compute_type_of(matrix_type input) {
  switch (input) {
    case matrix_type::fp64: return CUBLAS_COMPUTE_64F;
    case matrix_type::tf32: return CUBLAS_COMPUTE_32F_FAST_TF32;
    case matrix_type::sint8: return CUBLAS_COMPUTE_32I;
    default: return CUBLAS_COMPUTE_32F;
  }
}

/// cuBLAS is column-major, so it computes the transposed product: its first operand is our B.
struct column_major_call {
  explicit column_major_call(const measure::trial_spec& spec)
      : m(static_cast<int>(spec.shape.n)),
        n(static_cast<int>(spec.shape.m)),
        k(static_cast<int>(spec.shape.k)),
        first(spec.b_col_major ? CUBLAS_OP_T : CUBLAS_OP_N),
        second(spec.a_col_major ? CUBLAS_OP_T : CUBLAS_OP_N),
        first_stride(spec.b_col_major ? k : m),
        second_stride(spec.a_col_major ? n : k),
        input(type_of(spec.input)),
        output(type_of(spec.output)),
        scale(input == CUDA_R_64F  ? CUDA_R_64F
              : input == CUDA_R_8I ? CUDA_R_32I
                                   : CUDA_R_32F),
        compute(compute_type_of(spec.input)) {}

  const void* scalar(int value) const {
    static constexpr std::array<double, 2> doubles{0, 1};
    static constexpr std::array<float, 2> floats{0, 1};
    static constexpr std::array<std::int32_t, 2> integers{0, 1};
    if (scale == CUDA_R_32I) return &integers.at(value);
    return scale == CUDA_R_64F ? static_cast<const void*>(&doubles.at(value)) : &floats.at(value);
  }

  int m, n, k;
  cublasOperation_t first, second;
  int first_stride, second_stride;
  cudaDataType input, output, scale;
  cublasComputeType_t compute;
};

template <class Handle, class Create, class... Arguments>
std::shared_ptr<Handle> make(Create create, cublasStatus_t (*destroy)(Handle*),
                             Arguments... arguments) {
  Handle* handle = nullptr;
  check(create(&handle, arguments...));
  return {handle, destroy};
}

using trial_run = std::function<void(const product_call& multiply, int call)>;

/// The suggestion that is fastest in `run`.
product_call tune(const queue& q, const measure::trial_spec& spec, const trial_run& run,
                  fused epilogue = fused::nothing, const void* bias = nullptr) {
  const column_major_call c(spec);
  const auto handle = make(cublasLtCreate, cublasLtDestroy);
  const auto workspace = std::make_shared<buffer<std::byte>>(q, workspace_bytes);
  const auto operation =
      make(cublasLtMatmulDescCreate, cublasLtMatmulDescDestroy, c.compute, c.scale);
  const auto describe = [&](cublasLtMatmulDescAttributes_t attribute, auto value) {
    check(cublasLtMatmulDescSetAttribute(operation.get(), attribute, &value, sizeof(value)));
  };
  describe(CUBLASLT_MATMUL_DESC_TRANSA, c.first);
  describe(CUBLASLT_MATMUL_DESC_TRANSB, c.second);
  describe(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue == fused::relu ? CUBLASLT_EPILOGUE_RELU
                                          : epilogue == fused::bias_and_gelu
                                              ? CUBLASLT_EPILOGUE_GELU_BIAS
                                              : CUBLASLT_EPILOGUE_DEFAULT);
  if (bias != nullptr) describe(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias);
  const auto matrix = [](cudaDataType type, int rows, int cols) {
    return make(cublasLtMatrixLayoutCreate, cublasLtMatrixLayoutDestroy, type, rows, cols, rows);
  };
  const auto first = matrix(c.input, c.first_stride, c.first == CUBLAS_OP_N ? c.k : c.m);
  const auto second = matrix(c.input, c.second_stride, c.second == CUBLAS_OP_N ? c.n : c.k);
  const auto result = matrix(c.output, c.m, c.n);

  const auto preference = make(cublasLtMatmulPreferenceCreate, cublasLtMatmulPreferenceDestroy);
  const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
    check(cublasLtMatmulPreferenceSetAttribute(preference.get(), attribute, &value, sizeof(value)));
  };
  prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, workspace_bytes);
  prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
         std::uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
  std::array<cublasLtMatmulHeuristicResult_t, 5> suggestions{};
  int count = 0;
  check(cublasLtMatmulAlgoGetHeuristic(handle.get(), operation.get(), first.get(), second.get(),
                                       result.get(), result.get(), preference.get(),
                                       suggestions.size(), suggestions.data(), &count));
  if (count == 0) throw refusal();

  std::vector<product_call> calls;
  std::vector<contestant> candidates;
  for (int i = 0; i < count; ++i) {
    calls.emplace_back(
        [=, algorithm = suggestions.at(i).algo](const void* a, const void* b, void* d) {
          check(cublasLtMatmul(handle.get(), operation.get(), c.scalar(1), b, first.get(), a,
                               second.get(), c.scalar(0), d, result.get(), d, result.get(),
                               &algorithm, workspace->data(), workspace_bytes,
                               static_cast<cudaStream_t>(q.stream())));
        });
    candidates.push_back({"", [&, i](int call) { run(calls[i], call); }});
  }
  const std::vector<double> seconds = measure::race(q, candidates, {.rounds = 3, .seconds = 0.003});
  return calls[std::ranges::min_element(seconds) - seconds.begin()];
}

/// Copies only what cuBLASLt cannot take as it is. The copies' padding is zeros.
product_call on_copies(const queue& q, const trial& product) {
  const measure::trial_spec spec = product.spec();
  const auto padded = [](index_t size) { return detail::round_up(size, 16); };
  const problem_shape& given = spec.shape;
  const problem_shape whole{given.m, padded(given.n), padded(given.k)};
  const auto result_bytes = static_cast<index_t>(size_of(spec.output));
  const auto zeros = [&](index_t bytes) {
    return std::make_shared<buffer<std::byte>>(
        q, std::vector<std::byte>(static_cast<std::size_t>(bytes)));
  };
  const auto around = [=, left = zeros(whole.m * whole.k), right = zeros(whole.n * whole.k),
                       result = zeros(whole.m * whole.n * result_bytes)](
                          const product_call& multiply, const void* a, const void* b, void* d) {
    const auto prepared = [&](const void* from, index_t count, bool k_major, bool fits,
                              std::byte* to) -> const void* {
      if (k_major && fits) return from;
      const any_view copy{to, spec.input, count, given.k, whole.k, 1};
      if (k_major) {
        copy_rows(q, {from, spec.input, count, given.k, given.k, 1}, copy);
      } else {
        transpose_bytes(q, {from, spec.input, given.k, count, count, 1}, copy);
      }
      return to;
    };
    const bool same_k = whole.k == given.k;
    const bool same_n = whole.n == given.n;
    multiply(prepared(a, given.m, !spec.a_col_major, same_k, left->data()),
             prepared(b, given.n, spec.b_col_major, same_k && same_n, right->data()),
             same_n ? d : result->data());
    if (!same_n) {
      copy_rows(q, {result->data(), spec.output, given.m, given.n, whole.n, 1},
                {d, spec.output, given.m, given.n, given.n, 1});
    }
  };
  const product_call multiply =
      tune(q, {whole, spec.input, spec.output, false, true},
           [&](const product_call& candidate, int call) {
             around(candidate, product.a(call).data, product.b(call).data, product.d(call).data);
           });
  return [=](const void* a, const void* b, void* d) { around(multiply, a, b, d); };
}

}  // namespace

cublas_handle::cublas_handle(const queue& q)
    : handle_(make(cublasCreate, cublasDestroy)),
      workspace_(std::make_shared<buffer<std::byte>>(q, workspace_bytes)) {
  check(cublasSetStream(handle_.get(), static_cast<cudaStream_t>(q.stream())));
  check(cublasSetWorkspace(handle_.get(), workspace_->data(), workspace_bytes));
  // Tenon adds the parts of a split K in f32, and so must its peer.
  check(cublasSetMathMode(handle_.get(), CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION));
}

void cublas_handle::multiply(const measure::trial_spec& spec, const void* a, const void* b,
                             void* d) const {
  const column_major_call c(spec);
  check(cublasGemmEx(handle_.get(), c.first, c.second, c.m, c.n, c.k, c.scalar(1), b, c.input,
                     c.first_stride, a, c.input, c.second_stride, c.scalar(0), d, c.output, c.m,
                     c.compute, CUBLAS_GEMM_DEFAULT));
}

product_call tuned_cublas_lt(const queue& q, const trial& product, fused epilogue,
                             const void* bias) {
  const auto run = [&](const product_call& multiply, int call) {
    multiply(product.a(call).data, product.b(call).data, product.d(call).data);
  };
  return tune(q, product.spec(), run, epilogue, bias);
}

std::vector<contestant> gpu_peers(const queue& q, const trial& product) {
  const measure::trial_spec& spec = product.spec();
  std::vector<contestant> peers;
  const auto offer = [&](const char* name, const std::function<product_call()>& prepare) {
    try {
      const contestant entry{name, [&product, multiply = prepare()](int call) {
                               multiply(product.a(call).data, product.b(call).data,
                                        product.d(call).data);
                             }};
      entry.run(0);
      peers.push_back(entry);
    } catch (const refusal&) {
      return;
    }
  };
  offer("cuBLAS", [&] {
    return [spec, handle = cublas_handle(q)](const void* a, const void* b, void* d) {
      handle.multiply(spec, a, b, d);
    };
  });
  offer("cuBLASLt", [&] { return tuned_cublas_lt(q, product, fused::nothing); });
  if (size_of(spec.input) == 1 &&
      (spec.a_col_major || !spec.b_col_major || (spec.shape.n | spec.shape.k) % 16 != 0))
    offer("cuBLASLt on copies", [&] { return on_copies(q, product); });
  return peers;
}

std::string cublas_version() { return "cuBLAS " + std::to_string(cublasLtGetVersion()); }

}  // namespace tenon::bench
