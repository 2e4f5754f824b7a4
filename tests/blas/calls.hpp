// One description of a GEMM call, which can go through any of the library's names.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tenon/blas.h"

namespace tenon::test {

template <class Input, class Result>
using fortran_gemm = void(const char*, const char*, const int*, const int*, const int*,
                          const Result*, const Input*, const int*, const Input*, const int*,
                          const Result*, Result*, const int*);
template <class T>
using fortran_batch = void(const char*, const char*, const int*, const int*, const int*, const T*,
                           const T*, const int*, const int*, const T*, const int*, const int*,
                           const T*, T*, const int*, const int*, const int*);

// NOLINTBEGIN(readability-identifier-naming): Fortran's names.
extern "C" {
fortran_gemm<float, float> sgemm_;
fortran_gemm<double, double> dgemm_;
fortran_gemm<std::uint16_t, float> sbgemm_;
fortran_batch<float> sgemm_batch_strided_;
fortran_batch<double> dgemm_batch_strided_;
}
// NOLINTEND(readability-identifier-naming)

enum class entry { fortran, fortran_batch, cblas, cblas_batch };

inline bool is_batch(entry way) { return way == entry::fortran_batch || way == entry::cblas_batch; }
inline bool is_cblas(entry way) { return way == entry::cblas || way == entry::cblas_batch; }

/// Input is float, double, or uint16_t for bfloat16.
template <class Input>
struct blas_call {
  using result = std::conditional_t<std::is_same_v<Input, double>, double, float>;

  CBLAS_ORDER order = CblasColMajor;
  char trans_a = 'N', trans_b = 'N';
  int m = 1, n = 1, k = 1;
  result alpha = 1, beta = 0;
  const Input *a = nullptr, *b = nullptr;
  result* c = nullptr;
  int lda = 1, ldb = 1, ldc = 1;
  int stride_a = 0, stride_b = 0, stride_c = 0, batch_size = 1;

  bool fits(entry way) const {
    if (is_cblas(way)) return true;
    return order == CblasColMajor && (way == entry::fortran || std::is_floating_point_v<Input>);
  }

  void run(entry way) const {
    switch (way) {
      case entry::fortran:
        return pick(sgemm_, dgemm_, sbgemm_)(&trans_a, &trans_b, &m, &n, &k, &alpha, a, &lda, b,
                                             &ldb, &beta, c, &ldc);
      case entry::cblas:
        return pick(cblas_sgemm, cblas_dgemm, cblas_sbgemm)(order, enumerator(trans_a),
                                                            enumerator(trans_b), m, n, k, alpha, a,
                                                            lda, b, ldb, beta, c, ldc);
      case entry::cblas_batch:
        return pick(cblas_sgemm_batch_strided, cblas_dgemm_batch_strided,
                    cblas_sbgemm_batch_strided)(order, enumerator(trans_a), enumerator(trans_b), m,
                                                n, k, alpha, a, lda, stride_a, b, ldb, stride_b,
                                                beta, c, ldc, stride_c, batch_size);
      case entry::fortran_batch:
        if constexpr (std::is_floating_point_v<Input>) {
          pick(sgemm_batch_strided_, dgemm_batch_strided_, nullptr)(
              &trans_a, &trans_b, &m, &n, &k, &alpha, a, &lda, &stride_a, b, &ldb, &stride_b, &beta,
              c, &ldc, &stride_c, &batch_size);
        }
    }
  }

 private:
  static auto pick(auto for_float, auto for_double, auto for_bfloat16) {
    if constexpr (std::is_same_v<Input, float>) {
      return for_float;
    } else if constexpr (std::is_same_v<Input, double>) {
      return for_double;
    } else {
      return for_bfloat16;
    }
  }

  static CBLAS_TRANSPOSE enumerator(char letter) {
    switch (letter) {
      case 'N': return CblasNoTrans;
      case 'n': return CblasConjNoTrans;
      case 'T':
      case 't': return CblasTrans;
      case 'C':
      case 'c': return CblasConjTrans;
      default: return CBLAS_TRANSPOSE{};
    }
  }
};

inline constexpr entry all_entries[] = {entry::fortran, entry::fortran_batch, entry::cblas,
                                        entry::cblas_batch};

}  // namespace tenon::test
