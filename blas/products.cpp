#include "products.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <vector>

#include "tenon/core/error.hpp"
#include "tenon/gemm.hpp"

namespace tenon::blas {
namespace {

/// Never destroyed, because static destructors and other threads may multiply during exit.
const queue& cpu_queue() {
  static const queue* const shared = new queue("cpu");
  return *shared;
}

/// op(X) of one product in the batch.
template <class T>
matrix_view<T> view_of(T* first, const gemm_shape& shape, const operand_form& form, int rows,
                       int cols, index_t product) {
  // An operand that is not read may be null.
  T* const data = first == nullptr ? nullptr : first + product * form.batch_stride;
  if (shape.has_contiguous_rows(form)) return {data, rows, cols, form.leading_dimension, 1};
  return {data, rows, cols, 1, form.leading_dimension};
}

template <class Input, class Result>
void multiply_through_temporary(const matrix_view<const Input>& a,
                                const matrix_view<const Input>& b, const matrix_view<Result>& c,
                                const gemm_options& options) {
  const bool by_rows = c.col_stride == 1;
  const matrix_view<Result> lines = by_rows ? c : c.transposed();
  std::vector<Result> memory(static_cast<std::size_t>(c.rows * c.cols));
  const matrix_view<Result> temporary{memory.data(), lines.rows, lines.cols};
  gemm(cpu_queue(), a, b, by_rows ? temporary : temporary.transposed(), options);
  for (index_t line = 0; line < lines.rows; ++line) {
    std::copy_n(&temporary(line, 0), lines.cols, &lines(line, 0));
  }
}

template <class Input, class Result>
void multiply_batch(const gemm_shape& shape, Result alpha, const Input* a, const Input* b,
                    Result beta, Result* c) {
  const auto a_of = [&](index_t i) { return view_of(a, shape, shape.a, shape.m, shape.k, i); };
  const auto b_of = [&](index_t i) { return view_of(b, shape, shape.b, shape.k, shape.n, i); };
  const auto c_of = [&](index_t i) { return view_of(c, shape, shape.c, shape.m, shape.n, i); };
  const int count = shape.batch_size.value_or(1);
  const int c_stride = shape.c.batch_stride;
  const gemm_batch batch{count, shape.a.batch_stride, shape.b.batch_stride, c_stride, c_stride};
  try {
    gemm(cpu_queue(), a_of(0), b_of(0), c_of(0),
         {.alpha = alpha, .beta = beta, .c = c_of(0), .batch = batch});
  } catch (const error& refusal) {
    // BLAS forbids C to overlap A or B, but programs get away with it elsewhere. A refused call has
    // written nothing, and a bad A or B is refused again.
    const bool c_is_usable = c != nullptr && detail::is_aligned(c, sizeof(Result));
    if (refusal.kind() != error_kind::invalid_argument || !c_is_usable) throw;
    for (index_t i = 0; i < count; ++i)
      multiply_through_temporary(a_of(i), b_of(i), c_of(i),
                                 {.alpha = alpha, .beta = beta, .c = c_of(i)});
  }
}

/// BLAS has no way to report a failure, and returning would pass off the old C as the result.
[[noreturn]] void abort_call(const routine& called, const char* cause) {
  std::fprintf(stderr, "libtenon_blas: %s failed: %s\n",
               called.cblas_name != nullptr ? called.cblas_name : called.fortran_name, cause);
  std::abort();
}

}  // namespace

template <class Input, class Result>
void run_gemm(const routine& called, const gemm_shape& shape, Result alpha, const Input* a,
              const Input* b, Result beta, Result* c) {
  if (const auto position = first_illegal_argument(shape)) {
    return report_illegal_argument(called, *position);
  }
  if (shape.m == 0 || shape.n == 0 || ((alpha == 0 || shape.k == 0) && beta == 1)) return;
  try {
    multiply_batch(shape, alpha, a, b, beta, c);
  } catch (const std::exception& failure) {
    abort_call(called, failure.what());
  }
}

template void run_gemm(const routine&, const gemm_shape&, float, const float*, const float*, float,
                       float*);
template void run_gemm(const routine&, const gemm_shape&, double, const double*, const double*,
                       double, double*);
template void run_gemm(const routine&, const gemm_shape&, float, const bfloat16*, const bfloat16*,
                       float, float*);

}  // namespace tenon::blas
