#include "gemm/job.hpp"

#include <algorithm>
#include <utility>

#include "gemm/orientation.hpp"
#include "gemm/packed_state.hpp"
#include "gemm/small_product.hpp"
#include "tenon/core/exact_sums.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
namespace {

problem_shape shape_in(const gemm_call& call, std::size_t i) {
  // With alpha at 0 there is no product at all, so that no NaN in A reaches D.
  return {call.rows(i), call.problems[i].d.cols, call.uses(role_a) ? call.problems[i].a.cols : 0};
}

/// An operand, with a bias or a scale spread over all of D.
any_view view_in(const gemm_call& call, std::size_t i, role which) {
  any_view view = without_const(call.operand(i, which).value_or(any_const_view{}));
  if (which < role_bias) return view;
  if (view.rows == 1) view.row_stride = 0;
  if (view.cols == 1) view.col_stride = 0;
  if (which != role_bias && call.has_block_scales())
    return which == role_scale_a ? view : view.transposed();
  view.rows = which == role_scale_a ? call.problems[i].a.rows : call.problems[i].d.rows;
  view.cols = call.problems[i].d.cols;
  return view;
}

}  // namespace

gemm_job::gemm_job(const gemm_call& call)
    : name_(call.name),
      packed_(call.packed),
      options_(call.options),
      offsets_(call.offsets),
      cuts_k_(call.cuts_k) {
  check_types(call);
  check_shapes(call);
  check_memory(call);
  if (call.grouped) {
    describe_group(call);
  } else {
    describe_single(call);
  }
  schedule_.splits = options_.splits;
  if (schedule_.m == 0) return;
  for (const role which : all_roles) used_[which] = call.operand(0, which).has_value();
  if (schedule_.k == 0) {
    // So that an infinite alpha or scale does not turn the empty sum into NaN.
    options_.alpha = 0;
    used_[role_scale_a] = used_[role_scale_b] = false;
  }

  has_block_scales_ = schedule_.k != 0 && call.has_block_scales();
  if (packed_ != nullptr) codes_ = packed_->codes;

  if (options_.activation == activation::relu) {
    options_.activation = activation::none;
    options_.clamp_min = std::clamp(0.0, options_.clamp_min, options_.clamp_max);
  }

  if (call.packed == nullptr && !options_.gather_a && !options_.scatter_d && !offsets_ &&
      !has_block_scales_ &&
      prefers_transpose(
          call.q.kind(), multiplied_as(matrices_[role_a].first.type, options_.precision),
          matrices_[role_a].first, matrices_[role_b].first, matrices_[role_d].first, used_[role_c]))
    transpose();
}

void gemm_job::describe_single(const gemm_call& call) {
  if (call.is_empty(0)) return;
  const problem_shape shape = shape_in(call, 0);
  schedule_ = {shape.m, shape.n, shape.k, options_.batch.count};
  for (const role which : all_roles) {
    if (!call.operand(0, which)) continue;
    dynamic_matrix& matrix = matrices_[which];
    matrix.first = view_in(call, 0, which);
    if (call.uses(which) && matrix.first.cols != 0 && matrix.first.rows != 0)
      matrix.batch_bytes =
          call.batch_stride(which) * static_cast<index_t>(size_of(matrix.first.type));
    const auto& list =
        which == role_a || which == role_scale_a ? options_.gather_a : options_.scatter_d;
    if (list && which != role_b && which != role_scale_b &&
        (which < role_bias || matrix.first.row_stride != 0))
      matrix.rows = *list;
  }
  if (call.packed != nullptr) matrices_[role_b] = call.packed->matrix;
}

void gemm_job::describe_group(const gemm_call& call) {
  std::vector<std::size_t> kept;
  std::size_t largest = 0;
  const auto work_of = [](const problem_shape& shape) {
    return static_cast<double>(shape.m * shape.n) * static_cast<double>(shape.k + 1);
  };
  for (std::size_t i = 0; i < call.problems.size(); ++i) {
    if (call.is_empty(i)) continue;
    const problem_shape shape = shapes_.emplace_back(shape_in(call, i));
    schedule_ = {max(schedule_.m, shape.m), max(schedule_.n, shape.n), max(schedule_.k, shape.k),
                 shapes_.size()};
    if (work_of(shape) > work_of(shapes_[largest])) largest = kept.size();
    kept.push_back(i);
  }
  if (kept.empty()) return;

  for (const role which : all_roles) {
    if (!call.operand(0, which)) continue;
    first_member_[which] = static_cast<index_t>(members_.size());
    for (const std::size_t i : kept) members_.push_back(view_in(call, i, which));
    matrices_[which].first = members_[first_member_[which] + largest];
  }
}

void gemm_job::transpose() {
  for (const role which : all_roles) {
    if (used_[which]) matrices_[which] = matrices_[which].transposed();
  }
  std::swap(matrices_[role_a], matrices_[role_b]);
  std::swap(first_member_[role_a], first_member_[role_b]);
  std::swap(schedule_.m, schedule_.n);
  for (problem_shape& shape : shapes_) std::swap(shape.m, shape.n);
}

void gemm_job::check_index_lists(const queue& q) const {
  if (schedule_.m == 0) return;
  if (options_.gather_a)
    check_indices(name_, q, *options_.gather_a, matrices_[role_a].first.rows, false);
  if (options_.scatter_d)
    check_indices(name_, q, *options_.scatter_d, matrices_[role_d].first.rows, true);
}

gemm_problem gemm_job::problem(const any_view* members, const problem_shape* shapes) const {
  const auto matrix = [&](role which) {
    dynamic_matrix found = matrices_[which];
    found.element_bytes = static_cast<int>(size_of(found.first.type));
    if (members != nullptr) {
      found.members = members + first_member_[which];
      found.members_on_host = members_.data() + first_member_[which];
    }
    return found;
  };
  gemm_problem p{.schedule = {{schedule_, shapes}},
                 .type = multiplied_as(matrices_[role_a].first.type, options_.precision),
                 .a = matrix(role_a),
                 .b = matrix(role_b),
                 .d = matrix(role_d),
                 .matrices = {},
                 .scalars = {options_.alpha,
                             {},
                             options_.clamp_min,
                             options_.clamp_max,
                             options_.output_scale},
                 .activation = options_.activation,
                 .zero_point = options_.zero_point};
  p.schedule.shapes_on_host = shapes_.empty() ? nullptr : shapes_.data();
  for (const role which : {role_scale_a, role_scale_b}) {
    if (used_[which] && !has_block_scales_)
      p.matrices.factors[p.matrices.factor_count++] = matrix(which);
  }
  for (const role which : {role_c, role_bias}) {
    if (!used_[which]) continue;
    p.scalars.weights[p.matrices.addend_count] = which == role_c ? options_.beta : 1;
    p.matrices.addends[p.matrices.addend_count++] = matrix(which);
  }
  return p;
}

bool gemm_job::could_wrap() const {
  return matrices_[role_d].first.type != matrix_type::sint32 &&
         schedule_.k >
             longest_exact_sum(matrices_[role_a].first.type, matrices_[role_b].first.type);
}

std::optional<direct_product> gemm_job::as_direct() const {
  const dynamic_matrix &a = matrices_[role_a], &b = matrices_[role_b], &d = matrices_[role_d];
  const auto size = static_cast<index_t>(size_of(d.first.type));
  if (max(max(schedule_.m, schedule_.n), schedule_.k) > longest_direct_side || schedule_.k == 0 ||
      size == 1 || a.first.type != d.first.type || packed_ != nullptr || offsets_ ||
      !shapes_.empty() || !asks_for_products_alone(options_))
    return std::nullopt;
  return direct_product{a.first,
                        b.first,
                        d.first,
                        schedule_.problems,
                        a.batch_bytes / size,
                        b.batch_bytes / size,
                        d.batch_bytes / size};
}

void gemm_job::launch(const queue& q) const {
  if (schedule_.m == 0) return;
  offsets_ ? launch_shares(q, *offsets_) : launch_unshared(q);
  if (packed_ != nullptr) packed_->note_use(q);
}

void gemm_job::launch_unshared(const queue& q) const {
  if (schedule_.m == 0) return;
  if (const auto direct = as_direct(); direct && run_directly(q, *direct)) return;
  could_wrap() ? launch_in_parts(q) : launch_whole(q);
}

void gemm_job::dispatch(const queue& q, const gemm_problem& p) const {
  if (codes_.table != nullptr) return dispatch_quantized_gemm(q, p, codes_, options_.pipeline);
  if (has_block_scales_) {
    const auto scales_of = [&](role which, index_t count) {
      dynamic_matrix matrix = matrices_[which];
      matrix.element_bytes = sizeof(float);
      const bool is_each = matrix.first.row_stride != 0 && matrix.first.rows == count;
      return block_scales{matrix, is_each ? 0 : block_scales::side_bits};
    };
    return dispatch_scaled_gemm(q, p, scales_of(role_scale_a, p.a.first.rows),
                                scales_of(role_scale_b, p.b.first.cols), options_.pipeline);
  }
  if (options_.precision == float_precision::split &&
      options_.pipeline != pipeline_choice::generic && try_split_gemm(q, p))
    return;
  dispatch_gemm(q, p, options_.pipeline);
}

void gemm_job::launch_whole(const queue& q) const {
  if (shapes_.empty()) return dispatch(q, problem(nullptr, nullptr));
  if (q.kind() == device_kind::cpu) return dispatch(q, problem(members_.data(), shapes_.data()));
  scratch_table<any_view> members(q);
  scratch_table<problem_shape> shapes(q);
  const any_view* const views =
      members.make(std::ssize(members_), [&](index_t i) { return members_[i]; });
  dispatch(q,
           problem(views, shapes.make(std::ssize(shapes_), [&](index_t i) { return shapes_[i]; })));
}

}  // namespace detail
TENON_END_NAMESPACE
