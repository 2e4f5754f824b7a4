// The types that the commands compute in, and bringing a file's values to them.
#pragma once

#include <string>

#include "measure/host_matrix.hpp"

namespace tenon::cli {

/// The type that two files multiply in, if none is asked for.
matrix_type common_type(matrix_type a, matrix_type b);

/// `matrix` rounded to `type`. A value that an integer type cannot hold is an error that names
/// `file`.
measure::host_matrix round_to(measure::host_matrix matrix, matrix_type type,
                              const std::string& file);

}  // namespace tenon::cli
