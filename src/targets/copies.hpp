// The copies that the library makes outside a pipeline.
#pragma once

#include <cstdint>

#include "targets/entries.hpp"
#include "tenon/pipeline/common/repack.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {

/// fp8 of either kind, as f16, which holds both.
struct widened_fp8 {
  using value_type = half;
  dynamic_view<const std::uint8_t> bytes;

  TENON_INLINE half operator()(index_t row, index_t col) const {
    const std::uint8_t bits = element_of(bytes, row, col);
    return bytes.matrix.first.type == matrix_type::fp8_e5m2
               ? half::from_bits(static_cast<std::uint16_t>(bits << 8))
               : half(fp8_e4m3::from_bits(bits));
  }
  TENON_INLINE widened_fp8 of_problem(index_t problem) const { return {bytes.of_problem(problem)}; }
};

template <class Launcher>
dynamic_matrix prepare_for_generic(const queue& q, operand_copy& memory,
                                   const tile_schedule& schedule, const dynamic_matrix& from,
                                   bool is_a) {
  const matrix_type type = from.first.type;
  if (size_of(type) != 1 || schedule.k == 0) return from;
  const dynamic_view<const std::uint8_t> view{from};
  const auto bytes = is_a ? make_operand<true>(view) : make_operand<false>(view);
  const bool integer = is_byte_integer(type);
  if (integer && bytes.k_major) return from;
  const copy_form form{is_a, integer || bytes.k_major, from.differs_by_problem()};
  return as_operand(
      integer ? repack<Launcher, true>(q, memory, schedule, bytes, form, type)
              : repack<Launcher, false>(q, memory, schedule,
                                        operand<widened_fp8>{{bytes.lines}, bytes.k_major}, form,
                                        matrix_type::fp16),
      form);
}

}  // namespace detail
TENON_END_NAMESPACE
