// The pipeline for Intel's GPUs with 2D block loads: the generic pipeline's kernel, with operands
// straight from global memory.
#pragma once

#include <cstddef>
#include <utility>

#include "tenon/pipeline/generic/pipeline.hpp"
#include "tenon/pipeline/xe/stages.hpp"

TENON_BEGIN_NAMESPACE
namespace detail {
inline namespace TENON_TARGET {

/// A subtile's sums take half of the large register file. Local memory only stages the results.
template <class Spec>
struct xe_config {
  static constexpr const char* name = "xe";
  template <class Item, class Schedule, class Operands>
  using stages_for = xe_stages<xe_config, Item, Schedule, Operands>;
  /// Adding parts of K would spill these many sums.
  struct spec : Spec {
    static constexpr bool may_split = false;
  };
  using layout = typename Spec::layout;
  using sum = typename Spec::sum;
  static constexpr int element_bytes = sizeof(stored_type<typename Spec::A>);
  struct tiles {
    template <class Item>
    static constexpr bool serves = true;
  };

  static constexpr int subtile_rows = layout::is_row_wise || layout::accumulators > 1 ? 16 : 32;
  static constexpr int subtile_cols = 64, subtiles = 8, resident_groups = 1;
  static constexpr int subtiles_across = subtile_rows / 16;
  static constexpr int rows = subtiles / subtiles_across * subtile_rows;
  static constexpr int cols = subtiles_across * subtile_cols;
  static constexpr int depth = 64 / element_bytes;

  static constexpr int staging_bytes = epilogue_staging<sum>::bytes, spare_offset = 0;
  static constexpr std::size_t local_bytes = std::size_t{subtiles} * staging_bytes;

  template <int Axis>
  static constexpr int extent = tile_size{rows, cols, depth}.extent(Axis);

  /// Only a 16-bit A can be transposed by a block load.
  template <int Input>
  static constexpr bool must_be_k_major = layout::template at<Input>::is_a && element_bytes != 2;

  template <int Input, orientation Known, class Axes = typename layout::template at<Input>>
  using slab = global_slab<stored_type<factor_of<Spec, Input>>, extent<Axes::outer>,
                           round_up(extent<Axes::inner>, 32 / element_bytes), Axes,
                           must_be_k_major<Input> ? orientation::k_major : Known>;

  template <class Item, int Cols>
  using product = tile_product<Item, typename Spec::A, typename Spec::B, subtile_rows,
                               Cols == axis::n ? subtile_cols : extent<Cols>>;
};

/// Whether 2D block loads can read an input, in every problem and at every part of K.
template <class Config, int Input, class Operand>
bool suits_blocks(const Operand& from, const tile_schedule& schedule) {
  using axes = typename Config::layout::template at<Input>;
  if (!is_strided(from.lines) || (Config::template must_be_k_major<Input> && !from.k_major))
    return false;
  const auto view = strided_form(from.lines);
  index_t batch_bytes = 0;
  if constexpr (is_dynamic<typename Operand::lines_type>) {
    if (from.lines.matrix.members != nullptr) return false;
    batch_bytes = from.lines.matrix.batch_bytes;
  } else {
    batch_bytes = from.lines.batch_stride * Config::element_bytes;
  }
  const array_bounds in = bounds_of_lines<axes>(view, from.k_major, schedule.k);
  // A matrix may be larger than its fixed width, and the rest would be summed.
  const bool is_padded =
      ends_at_n(axes::inner) || (axes::inner > 0 && axes::inner * Config::element_bytes % 32 != 0);
  return !is_padded && view.col_stride == 1 && batch_bytes % 64 == 0 &&
         in.suits_blocks(view.data, view.row_stride);
}

template <class Launcher, class Call, int... Inputs>
bool run_xe_pipeline([[maybe_unused]] const queue& q, [[maybe_unused]] const Call& call,
                     std::integer_sequence<int, Inputs...> /*inputs*/) {
  using config = xe_config<typename Call::spec>;
  using Operands = decltype(operands_of(call));
  if constexpr (has_dpas<typename Call::spec::A, 16> &&
                (may_be_strided<typename element_t<Inputs, Operands>::lines_type> && ...)) {
    const Operands operands = operands_of(call);
    if (has_one_shape(call.schedule) &&
        parts_of_k<config, typename Call::spec>(q, call.schedule) == 1 &&
        (suits_blocks<config, Inputs>(get<Inputs>(operands), call.schedule) && ...)) {
      launch_tiles<config, Launcher>(q, call);
      return true;
    }
  }
  return false;
}

/// Returns false, having done nothing, if the inputs' form rules this pipeline out, or K is better
/// split.
template <class Launcher, class Call>
bool run_xe_pipeline(const queue& q, const Call& call) {
  return run_xe_pipeline<Launcher>(q, call,
                                   std::make_integer_sequence<int, Call::spec::layout::count>{});
}

}  // namespace TENON_TARGET
}  // namespace detail
TENON_END_NAMESPACE
