// One pass that copies an operand, for hardware that cannot read it as it is.
#pragma once

#include <cstddef>

#include "tenon/backend/scratch.hpp"
#include "tenon/block/repack_kernels.hpp"

namespace tenon::detail {

/// The way of laying out a copy.
struct copy_form {
  bool is_a, k_major;
  /// Whether each problem has a matrix of its own.
  bool per_problem;
};

/// A copy's lines as A or B again.
inline general_matrix as_operand(const general_matrix& lines, const copy_form& form) {
  return form.is_a == form.k_major ? lines : lines.transposed();
}

/// The scratch memory of a copy.
class TENON_API operand_copy {
 public:
  explicit operand_copy(const queue& q) : memory_(q), members_(q) {}

  /// Room for lines that each start on 16 bytes or more. A schedule with `shapes_on_host` gets a
  /// group. `first` has the schedule's full size.
  general_matrix reserve(const tile_schedule& schedule, const copy_form& form, matrix_type type);

 private:
  scratch memory_;
  scratch_table<any_view> members_;
};

/// Copies `from` to lines of `type`. Only if MayTurn can the form differ from its own orientation.
template <class Launcher, bool MayTurn, class Lines>
general_matrix repack(const queue& q, operand_copy& memory, const tile_schedule& schedule,
                      const operand<Lines>& from, const copy_form& form, matrix_type type) {
  const general_matrix copy = memory.reserve(schedule, form, type);
  const auto launch = [&](const auto& kernel) {
    Launcher::launch(q, kernel.groups(copy.first, form.per_problem ? schedule.problems : 1), kernel,
                     kernel.options());
  };
  if constexpr (MayTurn) {
    if (form.k_major != from.k_major) {
      launch(transpose_kernel<Lines>{from.lines, {copy}});
      return copy;
    }
  }
  launch(repack_kernel<Lines>{from.lines, {copy}});
  return copy;
}

}  // namespace tenon::detail
