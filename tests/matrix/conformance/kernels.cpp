// Compiled once for each back end, which TENON_TEST_BACKEND names.
#include "matrix/conformance/mad_kernels.hpp"

// A GPU's compiler builds every kernel that it reads.
#if !defined(TENON_TEST_ONE_MAD) && !defined(TENON_TEST_ONLY_MADS)
#include "matrix/conformance/element_kernels.hpp"
#include "matrix/conformance/transfer_kernels.hpp"
#endif

#define TENON_QUOTE_NOW(name) #name
#define TENON_QUOTE(name) TENON_QUOTE_NOW(name)

namespace tenon::test::TENON_TEST_BACKEND {

backend_suite make_suite() {
  backend_suite suite;
  suite.arch = architecture::TENON_TEST_ARCHITECTURE;
#ifdef TENON_TEST_ONE_MAD
  add_shape<half, 16, 16, 16>(suite);
#elif defined(TENON_TEST_ONLY_MADS)
  // Back ends differ most in their products.
  add_all_mads(suite);
#else
  add_all_transfers(suite);
  add_all_mads(suite);
  add_all_element_cases(suite);
#endif
  return suite;
}

[[maybe_unused]] const bool registered =
    register_backend(TENON_QUOTE(TENON_TEST_BACKEND), make_suite);

}  // namespace tenon::test::TENON_TEST_BACKEND
