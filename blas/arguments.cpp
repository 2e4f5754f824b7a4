#include "arguments.hpp"

namespace tenon::blas {
namespace {

bool is_legal(transposition op) {
  return op >= transposition::none && op <= transposition::conjugate;
}

}  // namespace

transposition from_letter(char letter) {
  switch (letter) {
    case 'N':
    case 'n': return transposition::none;
    case 'T':
    case 't': return transposition::transpose;
    case 'C':
    case 'c': return transposition::conjugate_transpose;
    default: return transposition::invalid;
  }
}

std::optional<int> first_illegal_argument(const gemm_shape& shape) {
  const auto& [order, m, n, k, a, b, c, batch_size] = shape;
  // Netlib also refuses 0 for empty lines, but programs that run on OpenBLAS pass it.
  const auto lines_overlap = [&shape](const operand_form& x, int rows, int cols) {
    return x.leading_dimension < (shape.has_contiguous_rows(x) ? cols : rows);
  };
  if (order != storage_order::row_major && order != storage_order::col_major) return 0;
  if (!is_legal(a.op)) return 1;
  if (!is_legal(b.op)) return 2;
  if (m < 0) return 3;
  if (n < 0) return 4;
  if (k < 0) return 5;
  if (lines_overlap(a, m, k)) return 8;
  if (a.batch_stride < 0) return 9;
  if (lines_overlap(b, k, n)) return batch_size ? 11 : 10;
  if (b.batch_stride < 0) return 12;
  if (lines_overlap(c, m, n)) return batch_size ? 15 : 13;

  // Results may interleave, as column blocks of one matrix do, but not lie closer than one line.
  const int products = batch_size.value_or(1);
  const int line = shape.has_contiguous_rows(c) ? n : m;
  if (c.batch_stride < (products > 1 && m > 0 && n > 0 ? line : 0)) return 16;
  if (products < 0) return 17;
  return std::nullopt;
}

}  // namespace tenon::blas
