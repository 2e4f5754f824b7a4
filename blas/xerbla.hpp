// Reports of illegal arguments, to the program's handler or else to standard error.
#pragma once

namespace tenon::blas {

struct routine {
  const char* fortran_name;     ///< In capitals, padded to six letters.
  const char* cblas_name = {};  ///< Null in a call through the Fortran name.
};

/// `position` is as first_illegal_argument gives it. A handler may leave by longjmp or by throwing.
void report_illegal_argument(const routine& called, int position);

}  // namespace tenon::blas
