#include "gemm/call.hpp"
#include "gemm/packed_state.hpp"
#include "gemm/problem.hpp"
#include "gemm/workspace.hpp"

TENON_BEGIN_NAMESPACE

packed_matrix::packed_matrix(const queue& q, const any_const_view& b, float_precision precision) {
  constexpr const char* name = "tenon::packed_matrix";
  detail::check_input_type(name, "B", b.type);
  detail::check_input_memory(name, q, "B", b);
  const auto packed = std::make_shared<detail::packed_state>();
  packed->device = q.info().id;
  packed->shape = {nullptr, b.type, b.rows, b.cols, 0, 0};
  packed->precision = precision;
  packed->matrix.first = detail::without_const(packed->shape);
  state_ = packed;
  if (b.rows == 0 || b.cols == 0) return;

  // The copy is made as a pipeline would make it, in scratch memory that outlives the call.
  const auto pack = [&](const queue& on) {
    packed->matrix = detail::dispatch_pack(on, {.first = detail::without_const(b)},
                                           detail::multiplied_as(b.type, precision));
  };
  detail::workspace memory(q);
  memory.initialise(packed->memory.emplace(q, memory.measure(pack)).data(), pack);
  memory.run(pack);
  q.wait();
}

index_t packed_matrix::rows() const { return state_->shape.rows; }
index_t packed_matrix::cols() const { return state_->shape.cols; }
matrix_type packed_matrix::type() const { return state_->shape.type; }

TENON_END_NAMESPACE
