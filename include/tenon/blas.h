/* The CBLAS names of libtenon_blas, for C and C++. See docs/blas.md. */
#pragma once

#include <stdint.h>

/* The enumerations can be defined only once, so take them from cblas.h where there is one. The two
 * headers may then come in either order. */
#if !defined(TENON_NO_CBLAS_H) && defined(__has_include)
#if __has_include(<cblas.h>)
#include <cblas.h>
#endif
#endif

#ifdef __cplusplus
extern "C" {
#endif

#ifndef CBLAS_H
typedef enum CBLAS_ORDER { CblasRowMajor = 101, CblasColMajor = 102 } CBLAS_ORDER;
typedef CBLAS_ORDER CBLAS_LAYOUT;
typedef enum CBLAS_TRANSPOSE {
  CblasNoTrans = 111,
  CblasTrans = 112,
  CblasConjTrans = 113,
  CblasConjNoTrans = 114
} CBLAS_TRANSPOSE;

/* C = alpha * op(A) * op(B) + beta * C, where op(A) is m x k and op(B) is k x n. */
void cblas_sgemm(enum CBLAS_ORDER order, enum CBLAS_TRANSPOSE trans_a, enum CBLAS_TRANSPOSE trans_b,
                 int m, int n, int k, float alpha, const float* a, int lda, const float* b, int ldb,
                 float beta, float* c, int ldc);
void cblas_dgemm(enum CBLAS_ORDER order, enum CBLAS_TRANSPOSE trans_a, enum CBLAS_TRANSPOSE trans_b,
                 int m, int n, int k, double alpha, const double* a, int lda, const double* b,
                 int ldb, double beta, double* c, int ldc);
#endif

/* A and B hold the bits of bfloat16 numbers. */
void cblas_sbgemm(enum CBLAS_ORDER order, enum CBLAS_TRANSPOSE trans_a,
                  enum CBLAS_TRANSPOSE trans_b, int m, int n, int k, float alpha, const uint16_t* a,
                  int lda, const uint16_t* b, int ldb, float beta, float* c, int ldc);

/* Product i takes a + i * stride_a, b + i * stride_b and c + i * stride_c. */
void cblas_sgemm_batch_strided(enum CBLAS_ORDER order, enum CBLAS_TRANSPOSE trans_a,
                               enum CBLAS_TRANSPOSE trans_b, int m, int n, int k, float alpha,
                               const float* a, int lda, int stride_a, const float* b, int ldb,
                               int stride_b, float beta, float* c, int ldc, int stride_c,
                               int batch_size);
void cblas_dgemm_batch_strided(enum CBLAS_ORDER order, enum CBLAS_TRANSPOSE trans_a,
                               enum CBLAS_TRANSPOSE trans_b, int m, int n, int k, double alpha,
                               const double* a, int lda, int stride_a, const double* b, int ldb,
                               int stride_b, double beta, double* c, int ldc, int stride_c,
                               int batch_size);
void cblas_sbgemm_batch_strided(enum CBLAS_ORDER order, enum CBLAS_TRANSPOSE trans_a,
                                enum CBLAS_TRANSPOSE trans_b, int m, int n, int k, float alpha,
                                const uint16_t* a, int lda, int stride_a, const uint16_t* b,
                                int ldb, int stride_b, float beta, float* c, int ldc, int stride_c,
                                int batch_size);

#ifdef __cplusplus
}
#endif
