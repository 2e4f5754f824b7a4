// Whether a call's sizes fit each other.
#include "gemm/call.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
namespace {

void check_forms(const gemm_call& call) {
  const gemm_options& options = call.options;
  if (options.splits < 0) call.refuse("splits is ", options.splits, ", but must not be negative.");
  if (options.batch.count < 0)
    call.refuse("batch.count is ", options.batch.count, ", but must not be negative.");
  if (options.gather_a && options.gather_a->size < 0)
    call.refuse("gather_a has ", options.gather_a->size, " indices, but no size may be negative.");
  if (!call.grouped) return;
  if (options.c || options.bias || options.scale_a || options.scale_b)
    call.refuse("the options hold a C, a bias or a scale. In a group, each problem has its own.");
  if (options.batch.count != 1 || options.gather_a || options.scatter_d)
    call.refuse("the options hold a batch or an index list, which a group cannot have.");
}

void check_product(const gemm_call& call, std::size_t i) {
  const gemm_operands& p = call.problems[i];
  if (p.a.rows < 0 || p.a.cols < 0 || p.b.cols < 0) {
    call.refuse_problem(i, "A is ", shape_of(p.a), " and B is ", shape_of(p.b),
                        ", but no size may be negative.");
  }
  if (p.a.cols != p.b.rows) {
    call.refuse_problem(i, "A is ", shape_of(p.a), " and B is ", shape_of(p.b),
                        ", but A needs as many columns as B has rows.");
  }
  const auto& scatter = call.options.scatter_d;
  if (scatter && scatter->size != call.rows(i)) {
    call.refuse("scatter_d has ", scatter->size, " indices, but the product has ", call.rows(i),
                " rows.");
  }
  if (p.d.cols != p.b.cols || (scatter ? p.d.rows < call.rows(i) : p.d.rows != call.rows(i))) {
    call.refuse_problem(i, "D is ", shape_of(p.d), ", but the product of A and B is ", call.rows(i),
                        " x ", p.b.cols, ".");
  }
}

void check_epilogue(const gemm_call& call, std::size_t i) {
  const gemm_operands& p = call.problems[i];
  if (call.options.beta != 0) {
    if (!p.c) {
      call.refuse_problem(i, "beta is ", call.options.beta,
                          ", but there is no C. To add to D itself, set c to D.");
    }
    if (p.c->rows != p.d.rows || p.c->cols != p.d.cols)
      call.refuse_problem(i, "C is ", shape_of(*p.c), ", but must be ", shape_of(p.d),
                          ", as D is.");
  }
  const auto spreads_to = [](const any_const_view& view, index_t rows, index_t cols) {
    return (view.rows == 1 || view.rows == rows) && (view.cols == 1 || view.cols == cols);
  };
  if (p.bias && !spreads_to(*p.bias, p.d.rows, p.d.cols)) {
    call.refuse_problem(i, "bias is ", shape_of(*p.bias), ", but must be 1 x ", p.d.cols,
                        " for a value for each column of D, or ", p.d.rows, " x 1 for each row.");
  }
  if (p.scale_a && !spreads_to(*p.scale_a, p.a.rows, 1)) {
    call.refuse_problem(i, "scale_a is ", shape_of(*p.scale_a), ", but must be 1 x 1, or ",
                        p.a.rows, " x 1 for each row of A.");
  }
  if (p.scale_b && !spreads_to(*p.scale_b, 1, p.b.cols)) {
    call.refuse_problem(i, "scale_b is ", shape_of(*p.scale_b), ", but must be 1 x 1, or 1 x ",
                        p.b.cols, " for each column of B.");
  }
}

}  // namespace

void check_shapes(const gemm_call& call) {
  check_forms(call);
  for (std::size_t i = 0; i < call.problems.size(); ++i) {
    check_product(call, i);
    check_epilogue(call, i);
  }
}

}  // namespace detail
TENON_END_NAMESPACE
