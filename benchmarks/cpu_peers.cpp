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

/// A product's arguments, as CBLAS takes them.
struct cblas_call {
  explicit cblas_call(const trial& product)
      : m(static_cast<int>(product.spec().shape.m)),
        n(static_cast<int>(product.spec().shape.n)),
        k(static_cast<int>(product.spec().shape.k)),
        batch(static_cast<int>(product.spec().batch)),
        a_form(product.spec().a_col_major ? transposed : not_transposed),
        b_form(product.spec().b_col_major ? transposed : not_transposed),
        a_stride(a_form == transposed ? m : k),
        b_stride(b_form == transposed ? k : n),
        a(static_cast<const std::byte*>(product.a(0).data)),
        b(static_cast<const std::byte*>(product.b(0).data)),
        d(static_cast<std::byte*>(product.d(0).data)),
        input_bytes(size_of(product.spec().input)),
        output_bytes(size_of(product.spec().output)) {}

  /// Calls multiply(a, b, d) for each product, sharing a batch among the threads.
  template <class Multiply>
  contestant looping(const char* name, int threads, Multiply multiply) const {
    if (batch == 1) return {name, [*this, multiply](int) { multiply(a, b, d); }};
    return {name, [*this, threads, multiply](int) {
#pragma omp parallel for num_threads(threads)
              for (int i = 0; i < batch; ++i) {
                multiply(a + input_bytes * i * m * k, b + input_bytes * i * k * n,
                         d + output_bytes * i * m * n);
              }
            }};
  }

  static constexpr int not_transposed = 111;
  static constexpr int transposed = 112;
  int m, n, k, batch, a_form, b_form, a_stride, b_stride;
  const std::byte* a;
  const std::byte* b;
  std::byte* d;
  std::size_t input_bytes, output_bytes;
};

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
    const cblas_call c(product);
    find<void(int)>(set_threads)(c.batch == 1 ? threads : 1);
    if (product.spec().input == matrix_type::fp32)
      return call<float>(name, "cblas_sgemm", c, threads);
    if (product.spec().input == matrix_type::fp64)
      return call<double>(name, "cblas_dgemm", c, threads);
    return product.spec().seven_bit_a ? call_on_bytes(name, c, threads) : std::nullopt;
  }

 private:
  /// MKL's, which in row-major order takes an unsigned A and a signed B.
  std::optional<contestant> call_on_bytes(const char* name, const cblas_call& c,
                                          int threads) const {
    auto* const gemm =
        find<void(int, int, int, int, int, int, int, float, const void*, int, std::int8_t,
                  const void*, int, std::int8_t, float, void*, int, const std::int32_t*)>(
            "cblas_gemm_s8u8s32");
    if (gemm == nullptr) return std::nullopt;
    return c.looping(name, threads, [gemm, c](const void* a, const void* b, void* d) {
      constexpr int one_offset = 173;
      constexpr std::int32_t offset = 0;
      gemm(row_major, c.a_form, c.b_form, one_offset, c.m, c.n, c.k, 1, a, c.a_stride, 0, b,
           c.b_stride, 0, 0, d, c.n, &offset);
    });
  }

  template <class T>
  contestant call(const char* name, const char* symbol, const cblas_call& c, int threads) const {
    auto* const gemm = find<void(int, int, int, int, int, int, T, const void*, int, const void*,
                                 int, T, void*, int)>(symbol);
    return c.looping(name, threads, [gemm, c](const void* a, const void* b, void* d) {
      gemm(row_major, c.a_form, c.b_form, c.m, c.n, c.k, 1, a, c.a_stride, b, c.b_stride, 0, d,
           c.n);
    });
  }

  void* handle_;
};

const blas_library& openblas_library() {
  // Some machines set these to force an older kernel.
  unsetenv("OPENBLAS_CORETYPE");
  unsetenv("OPENBLAS_L2_SIZE");
  // Its idle threads then spin for 2²⁴ cycles: from one call to the next, but not into a rival's
  // turn.
  setenv("OPENBLAS_THREAD_TIMEOUT", "24", 1);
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
  const auto wrap = [batch = product.spec().batch](const any_const_view& view) {
    const type element =
        std::map<matrix_type, type>{
            {matrix_type::fp32, type::f32}, {matrix_type::bf16, type::bf16},
            {matrix_type::fp16, type::f16}, {matrix_type::sint8, type::s8},
            {matrix_type::uint8, type::u8}, {matrix_type::sint32, type::s32}}
            .at(view.type);
    dnnl::memory::dims sizes{view.rows / batch, view.cols};
    dnnl::memory::dims strides{view.row_stride, view.col_stride};
    if (batch != 1) {
      strides.insert(strides.begin(), sizes[0] * sizes[1]);
      sizes.insert(sizes.begin(), batch);
    }
    return dnnl::memory({sizes, element, strides}, engine, const_cast<void*>(view.data));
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

std::optional<contestant> libxsmm(const trial& product, int threads) {
  const measure::trial_spec& spec = product.spec();
  if (!libxsmm_library() || size_of(spec.input) < 4 || spec.a_col_major || spec.b_col_major ||
      spec.shape.m * spec.shape.n * spec.shape.k > index_t{128} * 128 * 128)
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
  return cblas_call(product).looping(
      "LIBXSMM", threads, [multiply](const void* a, const void* b, void* d) { multiply(b, a, d); });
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
