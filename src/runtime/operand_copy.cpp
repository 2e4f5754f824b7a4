#include "tenon/pipeline/common/repack.hpp"

#include "tenon/block/checks.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

dynamic_matrix operand_copy::reserve(const tile_schedule& schedule, const copy_form& form,
                                     matrix_type type) {
  const auto size = static_cast<index_t>(size_of(type));
  const auto view_at = [&](std::byte* data, const problem_shape& shape) {
    const index_t count = extent_of(shape, form.outer), depth = extent_of(shape, form.inner);
    const index_t length = form.k_major ? depth : count;
    // Whole cache lines, unless that would waste much.
    const index_t step = (length * size < 1024 ? chunk_bytes : 128) / size;
    return any_view{data, type, form.k_major ? count : depth, length, round_up(length, step), 1};
  };
  const auto bytes_of = [&](const problem_shape& shape) {
    const any_view view = view_at(nullptr, shape);
    return round_up(checked_bytes(view.rows, checked_bytes(view.row_stride, size)), 128);
  };

  const problem_shape whole = schedule.shape(0);
  const problem_shape* const shapes = form.per_problem ? schedule.shapes_on_host : nullptr;
  dynamic_matrix copy;
  if (shapes == nullptr) {
    const std::size_t total =
        checked_bytes(bytes_of(whole), form.per_problem ? schedule.problems : 1);
    copy.first = view_at(memory_.allocate<std::byte>(total), whole);
    copy.batch_bytes = form.per_problem ? static_cast<index_t>(bytes_of(whole)) : 0;
    return copy;
  }
  std::size_t total = 0;
  for (index_t i = 0; i < schedule.problems; ++i)
    total = checked_bytes(total + bytes_of(shapes[i]), 1);
  std::byte* next = memory_.allocate<std::byte>(total);
  copy.first = view_at(next, whole);
  copy.members = members_.make(schedule.problems, [&](index_t i) {
    return view_at(std::exchange(next, next + bytes_of(shapes[i])), shapes[i]);
  });
  copy.members_on_host = members_.on_host();
  return copy;
}

}  // namespace detail
TENON_END_NAMESPACE
