// Kernels that Tenon launches, which a plain build gives XMX where a device has it.
#include <sycl/sycl.hpp>

#include "../../examples/product.hpp"

/// Both of a kernel's entries call this one function.
[[gnu::noinline]] static void multiply_apart(const product& kernel, tenon::work_group group) {
  kernel(group);
}

struct not_inlined {
  product kernel;
  void operator()(tenon::work_group group) const { multiply_apart(kernel, group); }
};

void launch_both(const tenon::queue& q, const product& kernel) {
  tenon::launch(q, tenon::grid{1}, kernel);
  tenon::launch(q, tenon::grid{1}, not_inlined{kernel});
}
