#include "cpu_peers.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <omp.h>

#include <array>
#include <cstdlib>
#include <map>

#ifdef TENON_WITH_ONEDNN
#include <oneapi/dnnl/dnnl.hpp>
#endif

namespace tenon::bench {
namespace {

using measure::contestant;
using measure::trial;

constexpr int row_major = 101;
constexpr int not_transposed = 111;

/// OpenBLAS and MKL export the same names, so each is opened on its own.
class blas_library {
 public:
  explicit blas_library(const char* file) : handle_(dlopen(file, RTLD_LAZY | RTLD_LOCAL)) {}

  explicit operator bool() const { return handle_ != nullptr; }

  template <class Function>
  Function* find(const char* name) const {
    return reinterpret_cast<Function*>(dlsym(handle_, name));
  }

  std::optional<contestant> multiply(const char* name, const trial& product,
                                     const char* set_threads, int threads) const {
    if (handle_ == nullptr) return std::nullopt;
    find<void(int)>(set_threads)(threads);
    if (product.spec().input == matrix_type::fp32) return call<float>(name, "cblas_sgemm", product);
    if (product.spec().input == matrix_type::fp64)
      return call<double>(name, "cblas_dgemm", product);
    return product.spec().seven_bit_a ? call_on_bytes(name, product) : std::nullopt;
  }

 private:
  /// MKL's, which in row-major order takes an unsigned A and a signed B.
  std::optional<contestant> call_on_bytes(const char* name, const trial& product) const {
    auto* const gemm =
        find<void(int, int, int, int, int, int, int, float, const void*, int, std::int8_t,
                  const void*, int, std::int8_t, float, void*, int, const std::int32_t*)>(
            "cblas_gemm_s8u8s32");
    if (gemm == nullptr) return std::nullopt;
    const problem_shape& shape = product.spec().shape;
    return contestant{name, [gemm, &product, m = static_cast<int>(shape.m),
                             n = static_cast<int>(shape.n), k = static_cast<int>(shape.k)](int i) {
                        constexpr int one_offset = 173;
                        constexpr std::int32_t offset = 0;
                        gemm(row_major, not_transposed, not_transposed, one_offset, m, n, k, 1,
                             product.a(i).data, k, 0, product.b(i).data, n, 0, 0, product.d(i).data,
                             n, &offset);
                      }};
  }

  template <class T>
  contestant call(const char* name, const char* symbol, const trial& product) const {
    auto* const gemm = find<void(int, int, int, int, int, int, T, const void*, int, const void*,
                                 int, T, void*, int)>(symbol);
    const problem_shape& shape = product.spec().shape;
    return {name, [gemm, &product, m = static_cast<int>(shape.m), n = static_cast<int>(shape.n),
                   k = static_cast<int>(shape.k)](int i) {
              gemm(row_major, not_transposed, not_transposed, m, n, k, 1, product.a(i).data, k,
                   product.b(i).data, n, 0, product.d(i).data, n);
            }};
  }

  void* handle_;
};

const blas_library& openblas_library() {
  // Some machines set these to force an older kernel.
  unsetenv("OPENBLAS_CORETYPE");
  unsetenv("OPENBLAS_L2_SIZE");
  static const blas_library library("libopenblas.so.0");
  return library;
}

const blas_library& mkl_library() {
  // One OpenMP runtime for all, or two sets of threads would compete.
  setenv("MKL_THREADING_LAYER", "GNU", 1);
  static const blas_library library("libmkl_rt.so");
  return library;
}

const blas_library& libxsmm_library() {
  static const blas_library library("libxsmm.so.1");
  return library;
}

}  // namespace

std::optional<contestant> openblas(const trial& product, int threads) {
  return openblas_library().multiply("OpenBLAS", product, "openblas_set_num_threads", threads);
}

std::optional<contestant> mkl(const trial& product, int threads) {
  return mkl_library().multiply("MKL", product, "MKL_Set_Num_Threads", threads);
}

std::optional<contestant> onednn([[maybe_unused]] const trial& product,
                                 [[maybe_unused]] int threads) {
#ifdef TENON_WITH_ONEDNN
  using type = dnnl::memory::data_type;
  if (product.spec().input == matrix_type::fp64) return std::nullopt;
  omp_set_num_threads(threads);
  static const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  const auto wrap = [](const any_const_view& view) {
    const type element =
        std::map<matrix_type, type>{
            {matrix_type::fp32, type::f32}, {matrix_type::bf16, type::bf16},
            {matrix_type::fp16, type::f16}, {matrix_type::sint8, type::s8},
            {matrix_type::uint8, type::u8}, {matrix_type::sint32, type::s32}}
            .at(view.type);
    return dnnl::memory({{view.rows, view.cols}, element, dnnl::memory::format_tag::ab}, engine,
                        const_cast<void*>(view.data));
  };
  const std::unordered_map<int, dnnl::memory> operands{{DNNL_ARG_SRC, wrap(product.a(0))},
                                                       {DNNL_ARG_WEIGHTS, wrap(product.b(0))},
                                                       {DNNL_ARG_DST, wrap(product.d(0))}};
  const dnnl::matmul::primitive_desc plan(
      engine, operands.at(DNNL_ARG_SRC).get_desc(), operands.at(DNNL_ARG_WEIGHTS).get_desc(),
      operands.at(DNNL_ARG_DST).get_desc(), {}, /*allow_empty=*/true);
  if (!plan || std::string(plan.impl_info_str()).starts_with("ref")) return std::nullopt;
  return contestant{"oneDNN", [operands, primitive = dnnl::matmul(plan),
                               stream = dnnl::stream(engine)](int) mutable {
                      primitive.execute(stream, operands);
                      stream.wait();
                    }};
#else
  return std::nullopt;
#endif
}

std::optional<contestant> libxsmm(const trial& product, int /*threads*/) {
  const measure::trial_spec& spec = product.spec();
  if (!libxsmm_library() || size_of(spec.input) < 4 || spec.operations() > 2.0 * 128 * 128 * 128)
    return std::nullopt;
  using kernel = void(const void*, const void*, void*, ...);
  using dispatch = kernel*(int, int, int, const int*, const int*, const int*, const void*,
                           const void*, const int*, const int*);
  auto* const compile = libxsmm_library().find<dispatch>(
      spec.input == matrix_type::fp32 ? "libxsmm_smmdispatch" : "libxsmm_dmmdispatch");
  const double zero_of_any_width = 0;
  const int no_prefetch = 0;
  // It is column-major, so it multiplies the transposes. Null arguments mean no gaps, and alpha
  // = 1.
  kernel* const multiply = compile(static_cast<int>(spec.shape.n), static_cast<int>(spec.shape.m),
                                   static_cast<int>(spec.shape.k), nullptr, nullptr, nullptr,
                                   nullptr, &zero_of_any_width, nullptr, &no_prefetch);
  if (multiply == nullptr) return std::nullopt;
  return contestant{"LIBXSMM", [multiply, &product](int i) {
                      multiply(product.b(i).data, product.a(i).data, product.d(i).data);
                    }};
}

std::string describe_cpu_peers() {
  std::string text = openblas_library()
                         ? openblas_library().find<const char*()>("openblas_get_config")()
                         : "OpenBLAS is missing";
  std::array<char, 256> version{"MKL is missing"};
  if (mkl_library())
    mkl_library().find<void(char*, int)>("MKL_Get_Version_String")(version.data(),
                                                                   version.size() - 1);
  text += fmt::format("\n{}\n", version.data());
#ifdef TENON_WITH_ONEDNN
  text += fmt::format("oneDNN {}.{}.{}\n", dnnl::version()->major, dnnl::version()->minor,
                      dnnl::version()->patch);
#else
  text += "oneDNN is missing\n";
#endif
  return text + (libxsmm_library() ? "LIBXSMM 1\n" : "LIBXSMM is missing\n");
}

}  // namespace tenon::bench
