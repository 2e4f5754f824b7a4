// The kernel of product.hpp on a SYCL queue: icpx -fsycl -I include sycl_queue.cpp
#include <algorithm>
#include <cstdio>
#include <sycl/sycl.hpp>

#include "product.hpp"

int main() {
  constexpr int size = 64;
  sycl::queue native;
  auto* const ones = sycl::malloc_device<tenon::bfloat16>(size * size, native);
  auto* const d = sycl::malloc_shared<float>(size * size, native);

  const tenon::queue q(native);
  tenon::depend_on(q, native.fill(ones, tenon::bfloat16(1), size * size));
  tenon::launch(q, tenon::grid{size / 16, size / 16}, product{ones, ones, d, size, size});
  tenon::last_event(q).wait();

  const bool right = std::all_of(d, d + size * size, [](float x) { return x == size; });
  std::printf("%s: the product is %s\n", q.info().name.c_str(), right ? "right" : "wrong");
  sycl::free(ones, native);
  sycl::free(d, native);
  return right ? 0 : 1;
}
