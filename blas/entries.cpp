// The exported names. Fortran callers also pass the lengths of the two letters, which C callers
// leave out and nothing here needs.
#include <cstdint>

#include "products.hpp"
#include "tenon/blas.h"
#include "tenon/core/numbers.hpp"

using tenon::bfloat16;
using namespace tenon::blas;

namespace {

const bfloat16* as_bfloat16(const std::uint16_t* bits) {
  return reinterpret_cast<const bfloat16*>(bits);
}

gemm_shape cblas_shape(int order, int trans_a, int trans_b, int m, int n, int k, int lda, int ldb,
                       int ldc) {
  return {storage_order{order},
          m,
          n,
          k,
          {transposition{trans_a}, lda},
          {transposition{trans_b}, ldb},
          {transposition::none, ldc}};
}

gemm_shape fortran_shape(const char* trans_a, const char* trans_b, const int* m, const int* n,
                         const int* k, const int* lda, const int* ldb, const int* ldc) {
  return {storage_order::col_major,
          *m,
          *n,
          *k,
          {from_letter(*trans_a), *lda},
          {from_letter(*trans_b), *ldb},
          {transposition::none, *ldc}};
}

gemm_shape batch_of(gemm_shape shape, int batch_size, int stride_a, int stride_b, int stride_c) {
  shape.batch_size = batch_size;
  shape.a.batch_stride = stride_a;
  shape.b.batch_stride = stride_b;
  shape.c.batch_stride = stride_c;
  return shape;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): Fortran's names end in an underscore.
extern "C" {

void sgemm_(const char* trans_a, const char* trans_b, const int* m, const int* n, const int* k,
            const float* alpha, const float* a, const int* lda, const float* b, const int* ldb,
            const float* beta, float* c, const int* ldc) {
  run_gemm({"SGEMM "}, fortran_shape(trans_a, trans_b, m, n, k, lda, ldb, ldc), *alpha, a, b, *beta,
           c);
}

void dgemm_(const char* trans_a, const char* trans_b, const int* m, const int* n, const int* k,
            const double* alpha, const double* a, const int* lda, const double* b, const int* ldb,
            const double* beta, double* c, const int* ldc) {
  run_gemm({"DGEMM "}, fortran_shape(trans_a, trans_b, m, n, k, lda, ldb, ldc), *alpha, a, b, *beta,
           c);
}

void sbgemm_(const char* trans_a, const char* trans_b, const int* m, const int* n, const int* k,
             const float* alpha, const std::uint16_t* a, const int* lda, const std::uint16_t* b,
             const int* ldb, const float* beta, float* c, const int* ldc) {
  run_gemm({"SBGEMM"}, fortran_shape(trans_a, trans_b, m, n, k, lda, ldb, ldc), *alpha,
           as_bfloat16(a), as_bfloat16(b), *beta, c);
}

void sgemm_batch_strided_(const char* trans_a, const char* trans_b, const int* m, const int* n,
                          const int* k, const float* alpha, const float* a, const int* lda,
                          const int* stride_a, const float* b, const int* ldb, const int* stride_b,
                          const float* beta, float* c, const int* ldc, const int* stride_c,
                          const int* batch_size) {
  const gemm_shape one = fortran_shape(trans_a, trans_b, m, n, k, lda, ldb, ldc);
  run_gemm({"SGEMM_BATCH_STRIDED"}, batch_of(one, *batch_size, *stride_a, *stride_b, *stride_c),
           *alpha, a, b, *beta, c);
}

void dgemm_batch_strided_(const char* trans_a, const char* trans_b, const int* m, const int* n,
                          const int* k, const double* alpha, const double* a, const int* lda,
                          const int* stride_a, const double* b, const int* ldb, const int* stride_b,
                          const double* beta, double* c, const int* ldc, const int* stride_c,
                          const int* batch_size) {
  const gemm_shape one = fortran_shape(trans_a, trans_b, m, n, k, lda, ldb, ldc);
  run_gemm({"DGEMM_BATCH_STRIDED"}, batch_of(one, *batch_size, *stride_a, *stride_b, *stride_c),
           *alpha, a, b, *beta, c);
}

void cblas_sgemm(CBLAS_ORDER order, CBLAS_TRANSPOSE trans_a, CBLAS_TRANSPOSE trans_b, int m, int n,
                 int k, float alpha, const float* a, int lda, const float* b, int ldb, float beta,
                 float* c, int ldc) {
  run_gemm({"SGEMM ", __func__}, cblas_shape(order, trans_a, trans_b, m, n, k, lda, ldb, ldc),
           alpha, a, b, beta, c);
}

void cblas_dgemm(CBLAS_ORDER order, CBLAS_TRANSPOSE trans_a, CBLAS_TRANSPOSE trans_b, int m, int n,
                 int k, double alpha, const double* a, int lda, const double* b, int ldb,
                 double beta, double* c, int ldc) {
  run_gemm({"DGEMM ", __func__}, cblas_shape(order, trans_a, trans_b, m, n, k, lda, ldb, ldc),
           alpha, a, b, beta, c);
}

void cblas_sbgemm(CBLAS_ORDER order, CBLAS_TRANSPOSE trans_a, CBLAS_TRANSPOSE trans_b, int m, int n,
                  int k, float alpha, const std::uint16_t* a, int lda, const std::uint16_t* b,
                  int ldb, float beta, float* c, int ldc) {
  run_gemm({"SBGEMM", __func__}, cblas_shape(order, trans_a, trans_b, m, n, k, lda, ldb, ldc),
           alpha, as_bfloat16(a), as_bfloat16(b), beta, c);
}

void cblas_sgemm_batch_strided(CBLAS_ORDER order, CBLAS_TRANSPOSE trans_a, CBLAS_TRANSPOSE trans_b,
                               int m, int n, int k, float alpha, const float* a, int lda,
                               int stride_a, const float* b, int ldb, int stride_b, float beta,
                               float* c, int ldc, int stride_c, int batch_size) {
  const gemm_shape one = cblas_shape(order, trans_a, trans_b, m, n, k, lda, ldb, ldc);
  run_gemm({"SGEMM_BATCH_STRIDED", __func__},
           batch_of(one, batch_size, stride_a, stride_b, stride_c), alpha, a, b, beta, c);
}

void cblas_dgemm_batch_strided(CBLAS_ORDER order, CBLAS_TRANSPOSE trans_a, CBLAS_TRANSPOSE trans_b,
                               int m, int n, int k, double alpha, const double* a, int lda,
                               int stride_a, const double* b, int ldb, int stride_b, double beta,
                               double* c, int ldc, int stride_c, int batch_size) {
  const gemm_shape one = cblas_shape(order, trans_a, trans_b, m, n, k, lda, ldb, ldc);
  run_gemm({"DGEMM_BATCH_STRIDED", __func__},
           batch_of(one, batch_size, stride_a, stride_b, stride_c), alpha, a, b, beta, c);
}

void cblas_sbgemm_batch_strided(CBLAS_ORDER order, CBLAS_TRANSPOSE trans_a, CBLAS_TRANSPOSE trans_b,
                                int m, int n, int k, float alpha, const std::uint16_t* a, int lda,
                                int stride_a, const std::uint16_t* b, int ldb, int stride_b,
                                float beta, float* c, int ldc, int stride_c, int batch_size) {
  const gemm_shape one = cblas_shape(order, trans_a, trans_b, m, n, k, lda, ldb, ldc);
  run_gemm({"SBGEMM_BATCH_STRIDED", __func__},
           batch_of(one, batch_size, stride_a, stride_b, stride_c), alpha, as_bfloat16(a),
           as_bfloat16(b), beta, c);
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
