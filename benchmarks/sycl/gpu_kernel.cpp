// Only its device code is used, which gpu.cpp launches.
#include "staged_product.hpp"

void submit(sycl::handler& handler, const sycl::nd_range<2>& range,
            const tenon_bench::tiled_product<4>& direct,
            const tenon_bench::staged_product& staged) {
  handler.parallel_for(range, direct);
  handler.parallel_for(range, staged);
}
