#include "xerbla.hpp"

#include <dlfcn.h>

#include <cstdio>
#include <cstring>
#include <initializer_list>

// Weak, so null where nothing defines them. Definitions here would, when preloaded, also replace
// the other BLAS's handlers for all its routines.
// NOLINTBEGIN(readability-identifier-naming): netlib's names.
extern "C" {
[[gnu::weak]] void xerbla_(const char* name, const int* position, std::size_t name_length);
[[gnu::weak]] void cblas_xerbla(int position, const char* name, const char* format, ...);
[[gnu::weak]] extern int RowMajorStrg;
}
// NOLINTEND(readability-identifier-naming)

namespace tenon::blas {
namespace {

bool is_blas_or_lapack(const Dl_info& file) {
  void* const library = dlopen(file.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) return false;
  bool found = false;
  for (const char* name : {"dgemm_", "cblas_dgemm", "dgetrf_"}) {
    // dlsym also searches what the library depends on.
    Dl_info owner{};
    found |= dladdr(dlsym(library, name), &owner) != 0 && owner.dli_fbase == file.dli_fbase;
  }
  dlclose(library);
  return found;
}

/// Another BLAS's default is not the program's choice. OpenBLAS's cblas_xerbla, for one, ends the
/// process, though its own GEMM returns from an error.
template <class Function>
bool is_programs_own(Function* handler) {
  Dl_info file{};
  return handler != nullptr &&
         (dladdr(reinterpret_cast<void*>(handler), &file) == 0 || !is_blas_or_lapack(file));
}

}  // namespace

void report_illegal_argument(const routine& called, int position) {
  const bool through_cblas = called.cblas_name != nullptr;
  if (through_cblas && is_programs_own(&cblas_xerbla)) {
    // While this is set, handlers in netlib's style exchange m with n and lda with ldb, to undo an
    // exchange that its row-major calls make. Our positions are already the caller's.
    if (&RowMajorStrg != nullptr) RowMajorStrg = 0;
    cblas_xerbla(position + 1, called.cblas_name, "");
  } else if (is_programs_own(&xerbla_)) {
    xerbla_(called.fortran_name, &position, std::strlen(called.fortran_name));
  } else if (through_cblas) {
    std::fprintf(stderr, "Parameter %d to routine %s was incorrect\n", position + 1,
                 called.cblas_name);
  } else {
    std::fprintf(stderr, " ** On entry to %s parameter number %2d had an illegal value\n",
                 called.fortran_name, position);
  }
}

}  // namespace tenon::blas
