/* Passes an illegal m to the routine that its argument names, and prints C afterwards. */
#include <stdio.h>
#include <string.h>
#include <tenon/blas.h>

void sgemm_(const char*, const char*, const int*, const int*, const int*, const float*,
            const float*, const int*, const float*, const int*, const float*, float*, const int*);

#ifdef OWN_XERBLA
void xerbla_(const char* name, const int* position, size_t name_length) {
  printf("own xerbla: %.*s %d\n", (int)name_length, name, *position);
}
#endif

int main(int argc, char** argv) {
  const int m = -1, one = 1;
  const float x = 2;
  float c = 7;
  if (argc > 1 && strcmp(argv[1], "sgemm_") == 0) {
    sgemm_("N", "N", &m, &one, &one, &x, &x, &one, &x, &one, &x, &c, &one);
  } else {
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, m, 1, 1, x, &x, 1, &x, 1, x, &c, 1);
  }
  printf("c is %g\n", c);
  return 0;
}
