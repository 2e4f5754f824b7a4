// Products of 8-bit integers whose K is too long for an int32. Each part of K is summed exactly,
// and the parts are added in f32.
#include <algorithm>
#include <cmath>

#include "gemm/job.hpp"
#include "tenon/core/exact_sums.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

void gemm_job::launch_in_parts(const queue& q) const {
  scratch memory(q);
  auto* const total = memory.allocate<float>(static_cast<std::size_t>(result_count()));
  for (index_t first = 0; first < schedule_.k; first += exact_part_length) {
    gemm_job part = part_from(first);
    // The first part adds C and the bias, and the last does all that follows them.
    if (first != 0) {
      part.place_in(total, role_c);
      part.options_.beta = 1;
      part.used_[role_bias] = false;
    }
    if (first + exact_part_length < schedule_.k) {
      part.place_in(total, role_d);
      part.options_.activation = activation::none;
      part.options_.clamp_min = -INFINITY;
      part.options_.clamp_max = INFINITY;
      part.options_.output_scale = 1;
      part.options_.zero_point = 0;
    }
    part.launch_whole(q);
  }
}

gemm_job gemm_job::part_from(index_t first) const {
  const auto length_of = [&](index_t k) {
    return std::clamp<index_t>(k - first, 0, exact_part_length);
  };
  const auto cut = [&](any_view& view, bool k_along_rows) {
    index_t& k = k_along_rows ? view.cols : view.rows;
    k = length_of(k);
    if (k != 0)
      view.data = static_cast<char*>(view.data) +
                  first * (k_along_rows ? view.col_stride : view.row_stride);
  };
  gemm_job part = *this;
  part.schedule_.k = length_of(schedule_.k);
  for (problem_shape& shape : part.shapes_) shape.k = length_of(shape.k);
  for (const role which : {role_a, role_b}) {
    dynamic_matrix& matrix = part.matrices_[which];
    cut(matrix.first, which == role_a);
    for (std::size_t i = 0; i < shapes_.size(); ++i)
      cut(part.members_[first_member_[which] + i], (which == role_a) != matrix.is_transposed);
  }
  return part;
}

index_t gemm_job::result_count() const {
  if (shapes_.empty()) return schedule_.problems * schedule_.m * schedule_.n;
  index_t count = 0;
  for (const problem_shape& shape : shapes_) count += shape.m * shape.n;
  return count;
}

void gemm_job::place_in(float* memory, role which) {
  const index_t bytes = schedule_.m * schedule_.n * index_t{sizeof(float)};
  used_[which] = true;
  matrices_[which] = {.first = matrix_view<float>{memory, schedule_.m, schedule_.n},
                      .batch_bytes = shapes_.empty() && schedule_.problems > 1 ? bytes : 0};
  first_member_[which] = std::ssize(members_);
  for (const problem_shape& shape : shapes_) {
    members_.emplace_back(matrix_view<float>{memory, shape.m, shape.n});
    memory += shape.m * shape.n;
  }
}

}  // namespace detail
TENON_END_NAMESPACE
