#include <tenon/blas.h>

#include <cstdio>

int main() {
  const float a[] = {1, 2, 3, 4}, b[] = {5, 6, 7, 8};
  float c[4];
  cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, 2, 2, 2, 1, a, 2, b, 2, 0, c, 2);
  std::printf("%g %g %g %g\n", c[0], c[1], c[2], c[3]);
}
