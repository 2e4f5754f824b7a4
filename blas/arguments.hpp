// A GEMM call's integer arguments, in one form for every entry point, and BLAS's rules for them.
#pragma once

#include <optional>

namespace tenon::blas {

/// These two have CBLAS's values, and can hold any other that a caller passes.
enum class storage_order : int { row_major = 101, col_major = 102 };
enum class transposition : int {
  invalid = 0,
  none = 111,
  transpose = 112,
  conjugate_transpose = 113,
  conjugate = 114,  ///< OpenBLAS's CblasConjNoTrans.
};

transposition from_letter(char letter);

struct operand_form {
  transposition op;
  int leading_dimension;
  int batch_stride = 0;
};

struct gemm_shape {
  storage_order order;
  int m, n, k;
  operand_form a, b, c;
  /// Absent in the routines that have no such argument.
  std::optional<int> batch_size = std::nullopt;

  /// Whether the leading dimension lies between the rows of op(X), and not between its columns.
  bool has_contiguous_rows(const operand_form& x) const {
    const bool transposed =
        x.op == transposition::transpose || x.op == transposition::conjugate_transpose;
    return (order == storage_order::row_major) != transposed;
  }
};

/// Its position in the Fortran routine, from 1. The layout, which only CBLAS has, is 0.
std::optional<int> first_illegal_argument(const gemm_shape& shape);

}  // namespace tenon::blas
