#include <cstdio>
#include <tenon/tenon.hpp>

int main() {
  const float pa[] = {1, 2, 3, 4}, pb[] = {5, 6, 7, 8};
  float pd[4];
  const std::size_t m = 2, n = 2, k = 2;

  tenon::queue q{"cpu"};
  tenon::matrix_view<const float> a{pa, m, k, /*row_stride=*/k, /*col_stride=*/1};
  tenon::matrix_view<const float> b{pb, k, n, n, 1};
  tenon::matrix_view<float> d{pd, m, n, n, 1};
  tenon::gemm(q, a, b, d);
  q.wait();
  std::printf("%g %g %g %g\n", pd[0], pd[1], pd[2], pd[3]);
}
