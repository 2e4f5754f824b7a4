// The types of `tenon gemm`, and bringing a file's values to them.
#pragma once

#include <string>

#include "measure/host_matrix.hpp"

namespace tenon::cli {

/// The type that two files multiply in, if none is asked for.
matrix_type common_type(matrix_type a, matrix_type b);

/// The narrowest type of tenon::gemm that holds every value of `type`, and sums them as it should.
matrix_type carrier_of(matrix_type type);

/// `matrix` rounded to `type`, as elements of its carrier. A value that an integer type cannot hold
/// is an error that names `file`.
measure::host_matrix round_to(measure::host_matrix matrix, matrix_type type,
                              const std::string& file);

/// Whole numbers in f64 as int32, wrapping as integer sums do.
measure::host_matrix wrap_to_int32(const measure::host_matrix& matrix);

}  // namespace tenon::cli
