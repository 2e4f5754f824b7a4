// What a test program calls in a loaded module, for --device=sycl.
#include <sycl/sycl.hpp>
#include <tenon/tiles.hpp>

/// Out of order, as SYCL's queues are by default, so that Tenon must keep the order itself.
extern "C" tenon::queue* tenon_test_open_sycl() {
  return new tenon::queue(sycl::queue(sycl::cpu_selector_v));
}
