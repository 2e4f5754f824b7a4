// Only its device code is used, which gpu.cpp launches.
#include "tiled_product.hpp"

void submit(sycl::queue& q, const sycl::nd_range<2>& range,
            const tenon_bench::tiled_product<4>& kernel) {
  q.parallel_for(range, kernel);
}
